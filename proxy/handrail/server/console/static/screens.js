// Shows the screen that the address names.

import { ticketedId } from "./api.js";
import { button, byId, element } from "./dom.js";
import { forgetMadeKey, keysScreen } from "./keys.js";
import { reload } from "./navigation.js";
import { requestScreen } from "./request.js";
import { requestsScreen } from "./requests.js";
import { spendScreen } from "./spend.js";

// Each takes the link's filters and id, and gives the nodes of its result.
const SCREENS = new Map(
  Object.entries({ requests: requestsScreen, request: requestScreen, spend: spendScreen, keys: keysScreen }),
);

let shown = "";
let loads = 0;

export const isOnApprovals = () => parseLink().name === "approvals";

function parseLink() {
  const [, tab, id, query] = /^#\/(requests|spend|keys)(?:\/([^?]+))?\/?(?:\?(.*))?$/.exec(location.hash) ?? [];
  if (!tab || ticketedId()) return { tab: "approvals", name: "approvals" };
  const filters = Object.fromEntries(new URLSearchParams(query));
  return { tab, name: tab === "requests" && id ? "request" : tab, id, filters };
}

export async function showScreen() {
  const { tab, name, id, filters } = parseLink();
  const section = byId(`${name}-screen`);
  const isNew = shown !== name;
  shown = name;
  for (const each of document.querySelectorAll(".screen")) each.hidden = each !== section;
  for (const each of byId("screens").children) each.setAttribute("aria-current", each.hash === `#/${tab}` && "page");
  byId("confirm").close();
  if (name !== "keys") forgetMadeKey();
  if (name === "approvals") return byId("pane").focus({ preventScroll: true });

  const [heading, problem, result] = ["h2", ".problem", ".result"].map((each) => section.querySelector(each));
  // The control that has the focus is about to go.
  if (isNew || result.contains(document.activeElement)) heading.focus();
  if (isNew) result.replaceChildren(element("p", "empty", "Loading…"));
  const load = ++loads;
  result.setAttribute("aria-busy", true);
  const { nodes, error } = await SCREENS.get(name)(filters, id).then(
    (nodes) => ({ nodes }),
    (error) => ({ error }),
  );
  if (load !== loads) return;
  const mayPass = error && !(error.status >= 400 && error.status < 500);
  problem.textContent = error?.message ?? "";
  result.replaceChildren(...(nodes ?? (mayPass ? [element("p", "", button("", "Try again", reload))] : [])));
  result.setAttribute("aria-busy", false);
}
