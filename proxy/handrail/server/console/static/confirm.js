// Asks before a step that cannot be undone.

import { byId } from "./dom.js";

/** Runs `act` if the person agrees, and then `done` with its result. If it fails, the dialog shows the cause. */
export function confirmThen({ title, text, verb }, act, done) {
  const [dialog, yes, problem] = ["confirm", "confirm-yes", "confirm-problem"].map(byId);
  byId("confirm-title").replaceChildren(...title);
  byId("confirm-text").textContent = text;
  problem.textContent = "";
  yes.textContent = verb;
  yes.setAttribute("aria-disabled", false);
  byId("confirm-no").onclick = () => dialog.close();
  yes.onclick = async () => {
    if (yes.getAttribute("aria-disabled") === "true") return;
    yes.setAttribute("aria-disabled", true);
    try {
      const result = await act();
      dialog.close();
      done(result);
    } catch (error) {
      problem.textContent = error.message;
    }
    yes.setAttribute("aria-disabled", false);
  };
  dialog.showModal();
}
