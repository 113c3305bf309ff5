import { element } from "./panel.js";

const { paths, components } = await (await fetch("/openapi.json")).json();
const sections = [];
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, route] of Object.entries(methods)) {
    const [[kind, body] = []] = Object.entries(route.requestBody?.content ?? {});
    const { properties = {}, required = [] } = components.schemas[body?.schema.$ref.split("/").pop()] ?? {};
    const [section, table] = [element("section"), element("table")];
    for (const [name, field] of Object.entries(properties)) {
      const choices = (field.items ?? field).enum?.join(", ");
      const usual = required.includes(name) ? "Required." : field.default?.toString() && `Default: ${field.default}.`;
      const about = [field.description, choices && `One of ${choices}.`, usual].filter(Boolean).join(" ");
      table.insertRow().append(element("td", name), element("td", about));
    }
    const text = route.description + (kind ? ` The body is ${kind}.` : "");
    section.append(element("h2", `${method.toUpperCase()} ${path}`), element("p", text), table);
    sections.push(section);
  }
}
document.querySelector("main").prepend(...sections);
