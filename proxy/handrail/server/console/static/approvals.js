// The queue of waiting calls, and the one that is open.
//
// Only the open call has buttons, and a poll never puts another in its place. So the queue may change at any
// moment, and a click still decides the call that the person was reading.

import { request, ticketedId } from "./api.js";
import { Call } from "./call.js";
import { countdown, setNow } from "./clock.js";
import { byId, element, setChildren, setText, untrusted } from "./dom.js";

const OUTCOME_SHOWN_MS = 4000;
const TITLE = document.title;
const pane = byId("pane");
const placeholder = byId("no-call");

// By id, oldest first: {approval, tab, call}. A call is built when first opened, and keeps its draft from then on.
let waiting = new Map();
let open = null;
let linkedId = location.hash.slice(1) || ticketedId();

export async function refreshApprovals() {
  const { now, data } = await request("approvals");
  setNow(now);
  waiting = new Map(data.map((approval) => [approval.id, waiting.get(approval.id) ?? entryFor(approval)]));

  const isStale = open?.finishedAt && performance.now() - open.finishedAt > OUTCOME_SHOWN_MS;
  if (isStale && !open.isInUse && !undecided().length) show(null);
  // Whoever follows a link expects that call, and might approve another in its place.
  if (!open) show(linkedId ? waiting.get(linkedId) : undecided()[0]);
  render();
}

addEventListener("hashchange", () => {
  linkedId = location.hash.slice(1);
  if (linkedId) choose(waiting.get(linkedId));
});

// The clocks go on while the gateway cannot be reached.
setInterval(render, 1000);

function entryFor(approval) {
  const tab = element("button", "", untrusted(approval.tool), element("span", "muted"));
  const entry = { approval, tab, call: null };
  tab.onclick = () => choose(entry);
  return entry;
}

function undecided() {
  return [...waiting.values()].filter(({ call }) => !call?.finishedAt);
}

function choose(entry) {
  show(entry);
  render();
  pane.focus();
}

function show(entry) {
  if (entry) {
    entry.call ??= new Call(entry.approval, { onDecided, onLeave: () => choose(undecided()[0]) });
    entry.call.arm();
    linkedId = "";
    // Left in the address, the link would name a finished call after a reload.
    if (location.hash) history.replaceState(null, "", location.pathname);
  }
  open = entry?.call ?? null;
  setChildren(pane, [open?.node ?? placeholder]);
}

function onDecided(call) {
  render();
  // Off the buttons, so that the finished call is free to go.
  if (call.node.contains(document.activeElement)) pane.focus({ preventScroll: true });
}

function render() {
  const entries = undecided();
  open?.update({ isListed: waiting.has(open.id), othersWait: entries.some(({ call }) => call !== open) });
  for (const { approval, tab } of entries) {
    setText(tab.lastChild, countdown(approval.expires_at));
    tab.setAttribute("aria-current", approval.id === open?.id);
  }
  const queue = byId("queue");
  const hadFocus = queue.contains(document.activeElement);
  setChildren(queue, entries.map(({ tab }) => tab));
  if (hadFocus && !queue.contains(document.activeElement)) pane.focus({ preventScroll: true });

  setText(byId("waiting"), `${entries.length || "none"} waiting`);
  setText(
    placeholder,
    linkedId
      ? "The call in this link no longer waits. It was decided, or it expired."
      : "Nothing waits for you. A call that an approval stage holds appears here.",
  );
  document.title = entries.length ? `(${entries.length}) ${TITLE}` : TITLE;
}
