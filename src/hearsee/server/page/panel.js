// What the four panels share: calls to the server, messages, dropped files and downloads.

export const apiKey = () => sessionStorage.getItem("key") ?? "";

export function element(name, text = "", properties = {}) {
  return Object.assign(document.createElement(name), { textContent: text }, properties);
}

export async function call(path, options = {}) {
  const response = await fetch(path, { ...options, headers: { Authorization: `Bearer ${apiKey()}`, ...options.headers } });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).error.message), { status: response.status });
}

export class Panel {
  #running;
  #addresses = [];

  constructor(task) {
    this.root = document.getElementById(task);
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  say(text, isWrong = false) {
    Object.assign(this.find("[role=status]"), { textContent: text, className: isWrong ? "wrong" : "" });
  }

  // A new job ends the one before it, on the server too.
  async run(message, job) {
    this.#running?.abort();
    const { signal } = (this.#running = new AbortController());
    this.#addresses.splice(0).forEach(URL.revokeObjectURL);
    this.find(".downloads").replaceChildren();
    this.say(message);
    try {
      this.say((await job(signal)) ?? "");
    } catch (error) {
      if (!signal.aborted) this.say(error.message, true);
    }
  }

  address(content) {
    this.#addresses.push(URL.createObjectURL(content));
    return this.#addresses.at(-1);
  }

  offer(name, blob) {
    const label = `Download ${name.split(".").pop().toUpperCase()}`;
    this.find(".downloads").append(element("a", label, { download: name, href: this.address(blob) }));
  }

  onFile(take) {
    const input = this.find("input[type=file]");
    input.onchange = () => {
      if (input.files[0]) take(input.files[0]);
      input.value = "";
    };
    for (const name of ["dragover", "dragleave", "drop"]) {
      this.root.addEventListener(name, (event) => {
        event.preventDefault();
        this.root.classList.toggle("over", name === "dragover");
        const file = name === "drop" && event.dataTransfer.files[0];
        if (file && !this.find("fieldset").disabled) take(file);
      });
    }
  }
}

export function form(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return body;
}

export const stem = (file) => file.name.replace(/\.[^.]*$/, "");
