// Live captions: the microphone's samples go up a WebSocket, and captions come down.
import { apiKey, element } from "./panel.js";

const MOST_LINES = 500;

export function setUpLive(panel) {
  const [button, text, log, draft] = ["button", ".text", "[role=log]", ".draft"].map((one) => panel.find(one));
  let stop;

  function show(message) {
    if (message.error || message.warning) return panel.say(message.error?.message ?? message.warning, true);
    draft.textContent = message.final ? "" : message.text;
    if (message.final) log.append(element("p", message.text));
    if (log.childElementCount > MOST_LINES) log.firstChild.remove();
    text.hidden = false;
    text.scrollTop = text.scrollHeight;
  }

  async function start() {
    if (!navigator.mediaDevices) throw new Error("Browsers give a microphone only to pages on localhost or HTTPS.");
    const context = new AudioContext();
    await context.audioWorklet.addModule("/page/capture.js");
    const microphone = await navigator.mediaDevices.getUserMedia({ audio: { noiseSuppression: false } });
    const query = new URLSearchParams({
      sample_rate: context.sampleRate,
      language: panel.find("[name=language]").value,
      translate: panel.find("[name=translate]").checked,
    });
    const key = [...new TextEncoder().encode(apiKey())].map((byte) => byte.toString(16).padStart(2, "0")).join("");
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}/v1/listen?${query}`, ["hearsee", `key.${key}`]);
    const capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 });
    const unsent = []; // the first words may come before the socket is open
    capture.port.onmessage = ({ data }) => {
      unsent.push(data);
      if (socket.readyState === WebSocket.OPEN) unsent.splice(0).forEach((block) => socket.send(block));
    };
    context.createMediaStreamSource(microphone).connect(capture);

    const end = () => {
      microphone.getTracks().forEach((track) => track.stop());
      if (context.state !== "closed") context.close();
      if (socket.readyState === WebSocket.OPEN) socket.send("end");
      else socket.close();
      if (stop === end) [stop, button.textContent] = [null, "Start the microphone"];
    };
    socket.onopen = () => panel.say("Listening…");
    socket.onmessage = ({ data }) => show(JSON.parse(data));
    socket.onclose = ({ code }) => {
      if (code !== 1008) panel.say(code === 1000 ? "" : "The server is busy, or has gone away.", code !== 1000);
      end();
    };
    [stop, button.textContent] = [end, "Stop"];
  }

  button.onclick = async () => {
    if (stop) return stop();
    button.disabled = true;
    await start().catch((error) => panel.say(error.message, true));
    button.disabled = false;
  };
}
