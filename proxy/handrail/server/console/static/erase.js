// Erases what is stored about one user.

import { isAdmin, request } from "./api.js";
import { confirmThen } from "./confirm.js";
import { button, element, untrusted } from "./dom.js";
import { count } from "./format.js";

const WARNING = "Their requests leave the history, and their sessions' stored values are deleted. Totals stay. This cannot be undone.";

/** The button, for an admin. Afterwards a message takes the place of the screen's result, which is out of date. */
export function eraseButton(user) {
  if (!user || !isAdmin()) return "";
  const erase = () => request(`users/${encodeURIComponent(user.toWellFormed())}`, undefined, "DELETE");
  const done = ({ erased }) => {
    const counts = `. Requests: ${count(erased.requests)}. Sessions: ${count(erased.sessions)}.`;
    const message = Object.assign(element("p", "empty", "Erased ", untrusted(user), counts), { tabIndex: -1 });
    node.closest(".result")?.replaceChildren(message);
    message.focus();
  };
  const question = () => ({ title: ["Erase ", untrusted(user), "?"], text: WARNING, verb: "Erase" });
  const node = button("danger", "Erase this user…", () => confirmThen(question(), erase, done));
  return node;
}
