// The policy in force, and why its file did not reload.

import { request } from "./api.js";
import { timeOfDay } from "./clock.js";
import { byId, element, setText } from "./dom.js";

let shownStages;

export async function refreshPolicy() {
  const { file, loaded_at, error, stages, yaml } = await request("policy");
  setText(byId("policy-file"), file);
  setText(byId("policy-loaded"), `loaded ${timeOfDay(loaded_at)}`);
  setText(byId("policy-yaml"), yaml);
  setText(byId("policy-error-text"), error ?? "");
  byId("policy-error").hidden = !error;
  if (shownStages === JSON.stringify(stages)) return;
  shownStages = JSON.stringify(stages);
  byId("stages").replaceChildren(...(stages.length ? stages.map(chipFor) : [element("li", "", "no stages")]));
}

function chipFor({ name, use, mode }) {
  const notes = [name !== use && use, mode === "shadow" && mode].filter(Boolean).join(", ");
  return element("li", "", name, notes && element("span", "muted", ` ${notes}`));
}
