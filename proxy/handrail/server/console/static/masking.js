// Shows typed text as a model would get it.

import { request } from "./api.js";
import { byId, element, untrusted } from "./dom.js";

const TYPING_PAUSE_MS = 200;
const MOST_LISTED = 50;
const NOTHING = { masked: "", spans: [] };

export function watchSample() {
  let pause;
  byId("sample").oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(scan, TYPING_PAUSE_MS);
  };
}

async function scan() {
  const text = byId("sample").value;
  let result = NOTHING;
  let note = "";
  try {
    if (text) {
      result = await request("scan", { text });
      note = noteOn(result);
    }
  } catch (error) {
    note = error.message;
  }
  // Replies may arrive out of order.
  if (text === byId("sample").value) show(text, result, note);
}

function noteOn({ spans, enforced, denied }) {
  if (!enforced) return "The policy enforces no pii stage on input, so a model gets this text unchanged.";
  if (denied.length) return `As a new message this would be refused, for: ${denied.join(", ")}.`;
  return spans.length ? "" : "Nothing to mask was found.";
}

function show(text, { masked, spans }, note) {
  const codePoints = [...text];
  const chipFor = ({ start, end, type }) =>
    element("li", "", element("span", "muted", `${type} `), untrusted(codePoints.slice(start, end).join("")));
  byId("masked").replaceChildren(untrusted(masked));
  byId("masked").hidden = !masked;
  byId("found").replaceChildren(...spans.slice(0, MOST_LISTED).map(chipFor));
  if (spans.length > MOST_LISTED) byId("found").append(element("li", "", `and ${spans.length - MOST_LISTED} more`));
  byId("masking-note").textContent = note;
}
