// One request: what each stage did and why, who decided, where it went and what it cost.

import { request } from "./api.js";
import { element, link, terms, untrusted } from "./dom.js";
import { eraseButton } from "./erase.js";
import { actionBadge, cost, count, moment, statusBadge, toneOf } from "./format.js";
import { hrefOf } from "./navigation.js";
import { named, table } from "./table.js";

// For requests that ended before any stage had a say.
const ERRORS = new Map([
  ["invalid_api_key", "Its key was missing, unknown, expired or revoked."],
  ["model_not_allowed", "Its key or team may not use this model."],
  ["client_left", "The client left before the reply was done."],
]);
const DECISIONS = [
  ["Stage", ({ stage, mode }) => [named(stage), mode === "shadow" && element("span", "muted", " (shadow)")]],
  ["Action", actionBadge],
  ["Why", ({ reason, tools }) => [named(reason), tools.length && element("p", "muted", named(`Tools: ${tools.join(", ")}`))], "wide"],
];
const APPROVALS = [
  ["Tool", ({ tool, new_tool }) => named(new_tool ? `${tool}, changed to ${new_tool}` : tool)],
  ["Stage", ({ stage }) => named(stage)],
  ["Decision", ({ decision }) => actionBadge({ action: decision })],
  ["By", ({ by }) => named(by)],
];
const ATTEMPTS = [
  ["Upstream", ({ upstream }) => named(upstream)],
  ["Outcome", ({ outcome }) => named(outcome)],
];
const SPEND = [
  ["Model", ({ model }) => named(model)],
  ["Input tokens", (each) => count(each.input_tokens), "number"],
  ["Output tokens", (each) => count(each.output_tokens), "number"],
  ["Cost", (each) => cost(each.cost), "number"],
];

export async function requestScreen(_, id) {
  const found = await request(`requests/${encodeURIComponent(id)}`);
  const section = (title, columns, rows, nothing) =>
    rows.length || nothing
      ? [element("h3", "", title), rows.length ? table(title, columns, rows) : element("p", "muted", nothing)]
      : [];
  return [
    verdict(found),
    facts(found),
    ...section("Stages", DECISIONS, found.decisions, "No stage acted."),
    ...section("Approvals", APPROVALS, found.approvals),
    ...section("Attempts", ATTEMPTS, found.attempts, "It reached no upstream."),
    ...section("Spend", SPEND, found.spend, "Nothing was spent."),
    element("p", "", eraseButton(found.user)),
  ];
}

function verdict(found) {
  const { status, error, decisions } = found;
  const hasFailed = status >= 400 || error;
  const refusals = decisions.filter((each) => toneOf(each) === "bad");
  const cause = hasFailed ? refusals.findLast(({ action }) => action === "deny" || action === "error") : refusals.at(-1);
  const ending = hasFailed ? (ERRORS.get(error) ?? `It failed${error ? ` with ${error}` : ""}.`) : "It was answered.";
  const words = cause ? `${hasFailed ? "Refused by" : "It was answered, but held back by"} ${cause.stage}: ${cause.reason}` : ending;
  const node = element("p", "verdict", statusBadge(found), " ", untrusted(words));
  node.dataset.tone = hasFailed ? "bad" : cause ? "warn" : "good";
  return node;
}

function facts(found) {
  const others = (name) => found[name] && link(hrefOf("requests", { [name]: found[name] }), untrusted(found[name]));
  const pairs = [
    ["Request", element("code", "", found.request_id), "request_id"],
    ["Time (UTC)", moment(found.time)],
    ["Duration", `${count(Math.round(found.duration_ms))} ms`],
    ["Route", `${found.route}${found.stream ? ", streamed" : ""}`],
    ["Model", others("model")],
    ["Key", others("key")],
    ["Team", others("team")],
    ["User", others("user")],
    ["Session", others("session"), "long"],
    ["Error", found.error],
    ["Hidden turns", found.hidden_turns && count(found.hidden_turns)],
    ["Trace", found.trace_id, "long"],
  ];
  return element("dl", "facts", ...terms(pairs));
}
