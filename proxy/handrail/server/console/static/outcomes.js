// What became of calls that were decided: by whom, and whether they ran.

import { request } from "./api.js";
import { badge, byId, element, untrusted } from "./dom.js";

const MOST_LISTED = 20;
const DECISIONS = {
  approve: ["Approved", "good"],
  edit: ["Edited", "good"],
  reject: ["Rejected", "bad", "The call does not run, and the model is told."],
  respond: ["Answered", "good", "The model gets the message as the call's result."],
  timeout: ["Expired", "bad", "Time ran out, so the call was rejected."],
  withdrawn: ["Withdrawn", "", "Its request ended before anyone decided."],
};

// This tab's decisions, by id: {node, name, status}.
const receipts = new Map();

export const statusOf = (id) => request(`approvals/${id}`).catch(() => null);

export function describe({ decision, by, new_tool, outcome, outcome_reason, agent_gone }) {
  const [label, tone, effect] = DECISIONS[decision] ?? ["Closed", "", "It no longer waits."];
  const who = by ? `${label} by ${by}${new_tool ? `, into a call to ${new_tool}` : ""}. ` : "";
  const say = (label, tone, text) => ({ label, tone, text: who + text });
  if (outcome === "withheld") return say("Withheld", "bad", `The call was then withheld: ${outcome_reason}`);
  if (outcome === "asked_again") return say(label, "warn", "It needs another approval before it runs.");
  if (outcome) return say(label, tone, "The agent goes on.");
  if (agent_gone && by) {
    return say("Agent gone", "warn", "The agent has gone. This holds only if it sends the same request again.");
  }
  return effect ? say(label, tone, effect) : say(label, "info", "It has not been released yet.");
}

/** Lists a decision that was taken here. `name` says which call it was. */
export function addReceipt(name, status) {
  const receipt = { node: element("li"), name, status };
  receipts.set(status.id, receipt);
  show(receipt);
  for (const [id, { node }] of [...receipts].slice(0, -MOST_LISTED)) {
    node.remove();
    receipts.delete(id);
  }
}

/** Follows each call that was let through until the gateway says what became of it. */
export async function refreshReceipts() {
  const isOpen = ({ status, isForgotten }) => !isForgotten && !status.outcome && !DECISIONS[status.decision][2];
  await Promise.all([...receipts.values()].filter(isOpen).map(refresh));
}

async function refresh(receipt) {
  try {
    const status = await request(`approvals/${receipt.status.id}`);
    const hasChanged = describe(status).text !== describe(receipt.status).text;
    receipt.status = status;
    if (hasChanged) show(receipt);
  } catch (error) {
    receipt.isForgotten = error.status === 404;
  }
}

function show({ node, name, status }) {
  const { label, tone, text } = describe(status);
  node.replaceChildren(badge(label, tone), element("span", "", element("code", "", untrusted(name)), " ", untrusted(text)));
  // The box has room for few, so bad news goes to the top.
  if (!node.isConnected || tone !== "good") byId("receipts").prepend(node);
  byId("receipts").hidden = false;
  byId("receipts").scrollTop = 0;
}
