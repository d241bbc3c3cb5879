// Shows typed text as one call, with its model and key, would send it.

import { request } from "./api.js";
import { byId, element, untrusted } from "./dom.js";

const TYPING_PAUSE_MS = 200;
const MOST_LISTED = 50;
const NOTHING = { masked: "", spans: [] };

export function watchSample() {
  let pause;
  byId("masking").onsubmit = (event) => event.preventDefault();
  byId("masking").oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(scan, TYPING_PAUSE_MS);
  };
}

const sample = () => Object.fromEntries(new FormData(byId("masking")));

async function scan() {
  const asked = sample();
  const { text, model } = asked;
  let result = NOTHING;
  let note = "";
  try {
    if (text && !model.trim()) {
      note = "Name the model. What is masked depends on where the call goes.";
    } else if (text) {
      result = await request("scan", { ...asked, model: model.trim() });
      note = noteOn(result);
    }
  } catch (error) {
    note = error.message;
  }
  // Replies may arrive out of order.
  if (JSON.stringify(asked) === JSON.stringify(sample())) show(text, result, note);
}

function noteOn({ spans, enforced, denied, left_out, may_reroute }) {
  const lines = [
    !enforced && "No stage masks this call, so the model gets the text unchanged.",
    denied.length && `As a new message this would be refused, for: ${denied.join(", ")}.`,
    enforced && !spans.length && "Nothing to mask was found.",
    ...left_out.map(({ stage, reason }) => `Not applied: ${stage}. ${reason}`),
    ...may_reroute.map((stage) => `The stage ${stage} may send the call to another model. Try that one too.`),
  ];
  return lines.filter(Boolean).join("\n");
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
