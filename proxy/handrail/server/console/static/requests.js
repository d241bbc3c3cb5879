// The history of requests, a page at a time.

import { queryOf, request } from "./api.js";
import { byId, element, link } from "./dom.js";
import { eraseButton } from "./erase.js";
import { actionBadge, cost, moment, statusBadge, toneOf } from "./format.js";
import { fill, go, hrefOf, onSubmit } from "./navigation.js";
import { named, table } from "./table.js";

const MOST_DECISIONS = 3;
const COLUMNS = [
  ["Time (UTC)", ({ request_id, time }) => link(hrefOf(`requests/${request_id}`), moment(time)), "short"],
  ["Status", statusBadge],
  ["Key", ({ key }) => named(key)],
  ["User", ({ user }) => named(user)],
  ["Model", ({ model }) => named(model)],
  ["Cost", (each) => (each.cost ? cost(each.cost) : ""), "number"],
  ["What happened", whatHappened, "wide"],
];

onSubmit(byId("request-filters"), (filters) => go(hrefOf("requests", filters)));
onSubmit(byId("request-search"), ({ id }) => id && go(hrefOf(`requests/${encodeURIComponent(id)}`)));
// On a phone the filters would fill the first screen.
byId("filters").open = !matchMedia("(max-width: 34rem)").matches;

export async function requestsScreen(query) {
  const { after, ...filters } = query;
  const used = Object.entries(filters).map(([name, value]) => `${name}: ${value}`);
  fill(byId("request-filters"), filters);
  byId("filter-count").replaceChildren(named(used.join(", ")));
  byId("to-requests").href = hrefOf("requests", query);

  const { data, next } = await request(`requests${queryOf(query)}`);
  const nothing = used.length ? "No request matches these filters." : "No request has been recorded yet.";
  const pages = [
    after && link(hrefOf("requests", filters), "Newest"),
    next && link(hrefOf("requests", { ...filters, after: next }), "Older"),
  ];
  return [
    data.length ? table("Requests", COLUMNS, data) : element("p", "empty", nothing),
    element("div", "heading", element("p", "buttons", ...pages.filter(Boolean)), eraseButton(filters.user)),
  ];
}

function whatHappened({ decisions, error }) {
  const isRefusal = (decision) => toneOf(decision) === "bad";
  const ordered = decisions.toSorted((one, other) => isRefusal(other) - isRefusal(one));
  const nodes = ordered
    .slice(0, MOST_DECISIONS)
    .map((each) => element("span", "", `${each.stage}${each.mode === "shadow" ? " (shadow)" : ""} `, actionBadge(each)));
  if (error && !decisions.some(isRefusal)) nodes.unshift(element("code", "", error));
  if (ordered.length > MOST_DECISIONS) nodes.push(element("span", "muted", `and ${ordered.length - MOST_DECISIONS} more`));
  return nodes.length ? element("div", "acted", ...nodes) : "";
}
