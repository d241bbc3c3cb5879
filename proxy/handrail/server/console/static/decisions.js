// The feed of what the stages did.

import { request } from "./api.js";
import { timeOfDay } from "./clock.js";
import { byId, element, setChildren, untrusted } from "./dom.js";

const TONES = new Map([
  ...["approve", "edit"].map((action) => [action, "good"]),
  ...["deny", "end", "skip", "reject", "timeout", "error"].map((action) => [action, "bad"]),
]);

let rows = new Map();

export async function refreshDecisions() {
  const { data } = await request("decisions");
  const keyed = data.map((decision) => [JSON.stringify(decision), decision]);
  rows = new Map(keyed.map(([key, decision]) => [key, rows.get(key) ?? rowFor(decision)]));
  setChildren(byId("decisions"), [...rows.values()]);
  byId("decisions").hidden = rows.size === 0;
  byId("no-decisions").hidden = rows.size > 0;
}

function rowFor({ time, request_id, route, model, key, stage, action, mode, count, tools }) {
  const badge = element("span", "badge", count > 1 ? `${action} ×${count}` : action);
  badge.dataset.tone = mode === "shadow" ? "" : (TONES.get(action) ?? "info");
  const subject = element("span", "subject", element("strong", "", stage), mode === "shadow" ? " (shadow)" : "");
  if (tools.length) subject.append(" ", element("code", "", untrusted(tools.join(", "))));
  const source = [key, model, route, request_id].filter(Boolean).join(" · ");
  const details = element("span", "source muted", untrusted(source));
  return element("li", "", element("time", "muted", timeOfDay(time)), subject, badge, details);
}
