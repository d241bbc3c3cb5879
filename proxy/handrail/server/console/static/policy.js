// The policy in force, and why its file did not reload. Its names also fill the other screens' lists.

import { request } from "./api.js";
import { timeOfDay } from "./clock.js";
import { byId, element, setOptions, setText } from "./dom.js";

let shownStages;

export async function refreshPolicy() {
  const { file, loaded_at, error, stages, yaml, teams, models, keys, keeps_history } = await request("policy");
  setText(byId("policy-file"), file);
  setText(byId("policy-loaded"), `loaded ${timeOfDay(loaded_at)}`);
  setText(byId("policy-yaml"), yaml);
  setText(byId("policy-error-text"), error ?? "");
  byId("policy-error").hidden = !error;
  byId("no-history").hidden = keeps_history;
  const stageNames = [...new Set(stages.map(({ name }) => name))];
  for (const [name, values] of Object.entries({ teams, models, keys, stages: stageNames })) {
    for (const list of document.querySelectorAll(`[data-lists="${name}"]`)) setOptions(list, values);
  }
  byId("sample-key").closest("label").hidden = keys.length === 0;
  if (shownStages === JSON.stringify(stages)) return;
  shownStages = JSON.stringify(stages);
  byId("stages").replaceChildren(...(stages.length ? stages.map(chipFor) : [element("li", "", "no stages")]));
}

function chipFor({ name, use, mode, team }) {
  const notes = [name !== use && use, mode === "shadow" && mode, team && `team ${team}`].filter(Boolean).join(", ");
  return element("li", "", name, notes && element("span", "muted", ` ${notes}`));
}
