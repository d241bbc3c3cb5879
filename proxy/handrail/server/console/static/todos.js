// The to-do lists that agents keep.

import { request } from "./api.js";
import { timeOfDay } from "./clock.js";
import { badge, byId, element, setChildren, untrusted } from "./dom.js";

const STATUSES = new Map([
  ["pending", ["to do", ""]],
  ["in_progress", ["doing", "info"]],
  ["completed", ["done", "good"]],
]);

let lists = new Map();

export async function refreshTodos() {
  const { data } = await request("todos");
  const keyed = data.filter(({ todos }) => todos.length).map((list) => [`${list.id} ${list.time}`, list]);
  lists = new Map(keyed.map(([key, list]) => [key, lists.get(key) ?? nodeFor(list)]));
  setChildren(byId("todos"), [...lists.values()]);
  byId("todos-panel").hidden = lists.size === 0;
}

function nodeFor({ session, key, time, todos }) {
  const done = todos.filter(({ status }) => status === "completed").length;
  const about = [key, session, timeOfDay(time)].filter(Boolean).join(" · ");
  const heading = element("p", "", element("strong", "", `${done} of ${todos.length} done `), element("span", "muted", untrusted(about)));
  return element("article", "", heading, element("ul", "", ...todos.map(rowFor)));
}

function rowFor({ content, status }) {
  const [label, tone] = STATUSES.get(status);
  return element("li", "", badge(label, tone), untrusted(content));
}
