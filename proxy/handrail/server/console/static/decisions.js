// The feed of what the stages did.

import { request } from "./api.js";
import { timeOfDay } from "./clock.js";
import { byId, element, link, setChildren, untrusted } from "./dom.js";
import { actionBadge } from "./format.js";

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
  const subject = element("span", "subject", element("strong", "", stage), mode === "shadow" ? " (shadow)" : "");
  if (tools.length) subject.append(" ", element("code", "", untrusted(tools.join(", "))));
  const source = [key, model, route].filter(Boolean).join(" · ");
  const details = element("span", "source muted", link(`#/requests/${request_id}`, "Why?"), " ", untrusted(source));
  return element("li", "", element("time", "muted", timeOfDay(time)), subject, actionBadge({ action, mode, count }), details);
}
