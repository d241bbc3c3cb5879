// Signs in, then keeps the approvals and their panels fresh.

import { forgetKey, hasKey, identify, keepKey, ticketedId } from "./api.js";
import { refreshApprovals } from "./approvals.js";
import { refreshDecisions } from "./decisions.js";
import { byId, setText } from "./dom.js";
import { watchSample } from "./masking.js";
import { refreshPolicy } from "./policy.js";
import { isOnApprovals, showScreen } from "./screens.js";
import { refreshTodos } from "./todos.js";

const POLL_MS = 1000;
let polling = false;

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepKey(byId("key").value.trim());
  byId("sign-in-problem").textContent = "";
  poll();
};

byId("sign-out").onclick = () => {
  forgetKey();
  location.reload(); // Leaves no data in the page.
};

addEventListener("hashchange", () => byId("console").hidden || showScreen());

watchSample();
if (hasKey()) poll();
else askForKey("");

async function poll() {
  if (polling) return;
  polling = true;
  while (true) {
    // Settled apart: with the store down, the policy can still be read.
    const panels = [refreshApprovals];
    if (!ticketedId()) panels.push(refreshPolicy, ...(isOnApprovals() ? [refreshDecisions, refreshTodos] : []));
    const results = await Promise.allSettled([refreshAdmin()]); // First, as the role says which controls there are.
    if (results[0].status === "fulfilled") results.push(...(await Promise.allSettled(panels.map((each) => each()))));
    const errors = results.filter(({ status }) => status === "rejected").map(({ reason }) => reason);
    const refusal = errors.find((error) => error.needsSignIn);
    const isKeyUntried = !byId("sign-in").hidden && errors.length === results.length;
    if (refusal || isKeyUntried) {
      askForKey((refusal ?? errors[0]).message);
      break;
    }
    showConsole(errors[0]);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
  polling = false;
}

async function refreshAdmin() {
  const { name, role } = await identify();
  setText(byId("admin"), ticketedId() ? "" : name === role ? name : `${name} · ${role}`);
}

function askForKey(problem) {
  forgetKey();
  setSignedIn(false);
  byId("outage").textContent = "";
  byId("sign-in-problem").textContent = problem;
  byId("key").focus();
  byId("key").select();
}

function showConsole(error) {
  if (byId("console").hidden) {
    setSignedIn(true);
    byId("key").value = "";
    showScreen();
  }
  setText(byId("connection"), error ? "Stale" : "Live");
  byId("connection").dataset.tone = error ? "bad" : "good";
  setText(byId("outage"), error ? `${error.message} What you see may be out of date. Trying again…` : "");
}

// The console is hidden, not emptied, so that drafts outlive a change of key.
function setSignedIn(isSignedIn) {
  byId("sign-in").hidden = isSignedIn;
  for (const name of ["decisions", "masking", "policy"]) byId(`${name}-title`).closest("section").hidden = !!ticketedId();
  for (const id of ["console", "admin", "connection", "sign-out"]) byId(id).hidden = !isSignedIn;
  byId("screens").hidden = !isSignedIn || !!ticketedId();
}
