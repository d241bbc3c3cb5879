// The queue of waiting calls, and the one that is open.
//
// Only the open call has buttons, and a poll never puts another in its place. So the queue may change at any
// moment, and a click still decides the call that the person was reading.

import { request, ticketedId } from "./api.js";
import { summary } from "./arguments.js";
import { Call } from "./call.js";
import { countdown, isUrgent, setNow } from "./clock.js";
import { badge, byId, element, setChildren, setText, untrusted } from "./dom.js";
import { addReceipt, describe, refreshReceipts, statusOf } from "./outcomes.js";

const OUTCOME_SHOWN_MS = 4000;
const TITLE = document.title;
const pane = byId("pane");
const placeholder = byId("no-call");

// By id, the most urgent first: {approval, tab, call}. A call is built when first opened, and keeps its draft.
let waiting = new Map();
let open = null;
let linkedId = idInLink() || ticketedId();
let linkedFate = { id: "", text: "" };

export async function refreshApprovals() {
  const [{ now, data }] = await Promise.all([request("approvals"), refreshReceipts()]);
  setNow(now);
  data.sort((one, other) => one.agent_gone - other.agent_gone || one.expires_at - other.expires_at);
  const updated = (approval) => Object.assign(waiting.get(approval.id) ?? entryFor(approval), { approval });
  waiting = new Map(data.map((approval) => [approval.id, updated(approval)]));

  const isStale = open?.finishedAt && performance.now() - open.finishedAt > OUTCOME_SHOWN_MS;
  if (isStale && !open.isInUse && !undecided().length) show(null);
  // Whoever follows a link expects that call, and might approve another in its place.
  if (!open) show(linkedId ? waiting.get(linkedId) : undecided()[0]);
  if (linkedId && linkedFate.id !== linkedId) await askAboutLink(linkedId);
  render();
}

addEventListener("hashchange", () => {
  linkedId = idInLink();
  if (linkedId) choose(waiting.get(linkedId));
});

// The clocks go on while the gateway cannot be reached.
setInterval(render, 1000);

function idInLink() {
  return /^#([0-9a-f]+)$/.exec(location.hash)?.[1] ?? "";
}

async function askAboutLink(id) {
  const status = await statusOf(id);
  linkedFate = { id, text: status?.decision ? describe(status).text : "It was decided, or it expired." };
}

function entryFor(approval) {
  const caller = [approval.user, approval.key].filter(Boolean).join(" · ") || approval.session;
  const heading = element("span", "line", element("strong", "", untrusted(approval.tool)), " ");
  heading.append(element("span", "muted", untrusted(caller)));
  const tab = element("button", "", heading, element("code", "line", untrusted(summary(approval.arguments_text))), badge(""));
  const entry = { approval, tab, call: null };
  tab.onclick = () => {
    choose(entry);
    history.replaceState(null, "", `#${approval.id}`);
  };
  return entry;
}

function undecided() {
  return [...waiting.values()].filter(({ call }) => !call?.finishedAt);
}

function choose(entry) {
  show(entry);
  render();
  // The focus goes to the call and not to a button, so that a second Enter decides nothing.
  pane.focus({ preventScroll: true });
  const panel = pane.parentNode;
  if (panel.getBoundingClientRect().top < 0) panel.scrollIntoView();
}

function show(entry) {
  if (entry) {
    entry.call ??= new Call(entry.approval, { onDecided, onLeave: () => choose(undecided()[0]) });
    entry.call.arm();
    linkedId = "";
  }
  // A link stays in the address while its call is open, so that a reload comes back to it.
  if (!linkedId && idInLink() && idInLink() !== entry?.approval.id) history.replaceState(null, "", location.pathname);
  open = entry?.call ?? null;
  setChildren(pane, [open?.node ?? placeholder]);
}

function onDecided(call, status) {
  addReceipt(call.name, status);
  if (call === open) choose(undecided()[0]);
}

function render() {
  const entries = undecided();
  open?.update({ listed: waiting.get(open.id)?.approval, othersWait: entries.some(({ call }) => call !== open) });
  for (const { approval, tab } of entries) {
    setText(tab.lastChild, approval.agent_gone ? "agent gone" : countdown(approval.expires_at));
    tab.lastChild.dataset.tone = isUrgent(approval.expires_at) && !approval.agent_gone ? "bad" : "";
    tab.setAttribute("aria-current", approval.id === open?.id);
  }
  const queue = byId("queue");
  const hadFocus = queue.contains(document.activeElement);
  setChildren(queue, entries.map(({ tab }) => tab));
  if (hadFocus && !queue.contains(document.activeElement)) pane.focus({ preventScroll: true });
  byId("queue-panel").hidden = !entries.length || !!ticketedId();

  setText(byId("waiting"), `${entries.length || "none"} waiting`);
  setText(byId("waiting-count"), entries.length ? `${entries.length}` : "");
  setText(
    placeholder,
    linkedId
      ? `The call in this link no longer waits. ${linkedFate.id === linkedId ? linkedFate.text : ""}`
      : "Nothing waits for you. A call that an approval stage holds appears here.",
  );
  document.title = entries.length ? `(${entries.length}) ${TITLE}` : TITLE;
}
