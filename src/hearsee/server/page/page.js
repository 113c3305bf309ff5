import { setUpLive } from "./live.js";
import { call, element, form, Panel, stem } from "./panel.js";

const panels = Object.fromEntries(["stt", "live", "tts", "pose"].map((task) => [task, new Panel(task)]));
const { stt, tts, pose } = panels;
const keyForm = document.getElementById("key");
const languageNames = new Intl.DisplayNames(["en"], { type: "language" });

async function showModels() {
  let models;
  try {
    models = (await (await call("/v1/models")).json()).data;
  } catch (error) {
    keyForm.hidden = error.status !== 401;
    Object.values(panels).forEach((panel) => panel.say(error.message, true));
    return;
  }
  keyForm.hidden = true;
  for (const [task, panel] of Object.entries(panels)) {
    if (panel.find("fieldset").disabled) showModel(panel, models.find((model) => model.task === task));
  }
  if (models.some((model) => model.state === "loading")) setTimeout(showModels, 700);
}

function showModel(panel, { id, state, reason, languages = [], voices = [] }) {
  const messages = { loading: "The model is loading…", missing: `The model is missing: ${reason}`, ready: "" };
  panel.find("small").textContent = id;
  panel.say(messages[state], state === "missing");
  if (state !== "ready") return;
  panel.find("fieldset").disabled = false;
  const named = languages.map((code) => new Option(languageNames.of(code), code));
  panel.find("[name=language]")?.append(...named.sort((a, b) => a.text.localeCompare(b.text)));
  if (panel !== tts) return;
  const own = [navigator.language.split("-")[0], "en", languages[0]].find((code) => languages.includes(code));
  panel.find("[name=language]").value = own;
  panel.find("[name=voice]").append(...voices.map((name) => new Option(name)));
  panel.find("[name=voice]").parentElement.hidden = !voices.length;
}

keyForm.onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", keyForm.querySelector("input").value);
  showModels();
};

stt.onFile((file) =>
  stt.run(`Transcribing ${file.name}…`, async (signal) => {
    const [player, text] = [stt.find("video"), stt.find(".text")];
    player.hidden = text.hidden = true;
    player.pause();
    const route = stt.find("[name=translate]").checked ? "translations" : "transcriptions";
    const body = form({ file, language: stt.find("[name=language]").value, response_format: "verbose_json", subtitles: true });
    const result = await (await call(`/v1/audio/${route}`, { method: "POST", body, signal })).json();
    if (!result.segments.length) return "Nobody speaks in this file.";
    for (const [ending, content] of Object.entries({ ...result.subtitles, txt: `${result.text}\n` })) {
      stt.offer(`${stem(file)}.${ending}`, new Blob([content]));
    }
    const captions = stt.address(new Blob([result.subtitles.vtt], { type: "text/vtt" }));
    player.replaceChildren(element("track", "", { src: captions, default: true }));
    player.src = stt.address(file);
    showTranscript(result.segments, player, text);
  }),
);

function showTranscript(segments, player, text) {
  const lines = segments.map(({ start, text }) => {
    const line = element("p", text.trim(), { tabIndex: 0 });
    line.prepend(element("time", `${Math.floor(start / 60)}:${String(Math.floor(start % 60)).padStart(2, "0")}`));
    line.onclick = () => {
      player.currentTime = start;
      if (!player.hidden) player.play();
    };
    line.onkeydown = (event) => event.key === "Enter" && line.click();
    return line;
  });
  text.replaceChildren(...lines);
  text.hidden = false;
  player.onerror = () => stt.say("This browser cannot play the file.");
  player.onloadedmetadata = () => Object.assign(player, { hidden: false, className: player.videoWidth ? "" : "sound" });
  player.ontimeupdate = () => {
    const [before, line] = [text.querySelector(".now"), lines[segments.findLastIndex((one) => one.start <= player.currentTime + 0.05)]];
    if (line === before) return;
    before?.classList.remove("now");
    line?.classList.add("now");
    if (line) text.scrollTo({ top: line.offsetTop - text.clientHeight / 3, behavior: "smooth" });
  };
}

tts.find("button").onclick = () =>
  tts.run("Speaking…", async (signal) => {
    const [input, language, voice] = [...tts.root.querySelectorAll("textarea, select")].map((field) => field.value);
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, signal };
    const player = tts.find("audio");
    player.pause();
    const response = await call("/v1/audio/speech", { ...request, body: JSON.stringify({ input, language, voice }) });
    const [heard, kept] = response.body.tee();
    const whole = new Response(kept, { headers: { "Content-Type": "audio/mpeg" } }).blob();
    const canStream = window.MediaSource?.isTypeSupported("audio/mpeg");
    player.src = tts.address(canStream ? arriving(heard) : await whole);
    player.hidden = false;
    player.play().catch(() => {}); // if the browser refuses, its button is there
    tts.offer("speech.mp3", await whole);
  });

// Sound that plays while the rest is still being made.
function arriving(stream) {
  const source = new MediaSource();
  source.onsourceopen = async () => {
    source.onsourceopen = null;
    const [buffer, reader] = [source.addSourceBuffer("audio/mpeg"), stream.getReader()];
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      buffer.appendBuffer(part.value);
      await new Promise((done) => (buffer.onupdateend = done));
    }
    source.endOfStream();
  };
  return source;
}

pose.onFile((file) =>
  pose.run(`Looking at ${file.name}…`, async (signal) => {
    pose.find("img").hidden = true;
    const ask = (format) => call("/v1/pose", { method: "POST", body: form({ file, response_format: format }), signal });
    const drawing = await ask("jpeg");
    Object.assign(pose.find("img"), { src: pose.address(await drawing.blob()), hidden: false });
    for (const format of ["csv", "json"]) pose.offer(`${stem(file)}.${format}`, await (await ask(format)).blob());
    const count = Number(drawing.headers.get("X-People"));
    return count === 1 ? "1 person" : `${count} people`;
  }),
);

for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault()); // or it is opened
setUpLive(panels.live);
showModels();
