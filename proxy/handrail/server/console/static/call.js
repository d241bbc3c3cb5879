// One call that waits for a decision: its context, its editor and its buttons.

import { request } from "./api.js";
import { layOut } from "./arguments.js";
import { countdown, secondsUntil } from "./clock.js";
import { byId, element, setText, untrusted } from "./dom.js";
import { Editor } from "./editor.js";

// A click that was meant for whatever stood here before must not land on a decision.
const ARMING_MS = 500;
const URGENT_SECONDS = 30;

const FACTS = { key: "Key", user: "User", model: "Model", stage: "Stage", session: "Session", request_id: "Request" };
const CONVERSATION = {
  reason: "Why it waits",
  passage: "The model read",
  user_text: "The user said",
  assistant_text: "The model said",
};
const OUTCOMES = {
  approve: ["Approved", "good", "Approved. The agent goes on."],
  edit: ["Edited", "good", "Approved with your edits. The policy's rules judge them before the call runs."],
  reject: ["Rejected", "bad", "Rejected. The call does not run, and the model is told."],
  respond: ["Answered", "good", "Answered. The call does not run, and the model gets your message as its result."],
  expired: ["Expired", "bad", "Time ran out, so the call was rejected."],
  gone: ["Closed", "", "This call no longer waits. It was decided elsewhere or withdrawn."],
  late: ["Too late", "bad", "Your decision was not applied: the call was already decided, or had expired."],
};

export class Call {
  finishedAt = null;
  #approval;
  #nodes;
  #editor;
  #isSending = false;
  #isDecidedHere = false;
  #isArmed = false;
  #arming;

  constructor(approval, { onDecided, onLeave }) {
    this.id = approval.id;
    this.#approval = approval;
    this.node = byId("call").content.firstElementChild.cloneNode(true);
    const named = [...this.node.querySelectorAll("[data-name]")].map((node) => [node.dataset.name, node]);
    this.#nodes = Object.fromEntries(named);
    this.#fill();

    const { approve, reject, respond, leave } = this.#nodes;
    const decide = async (decision) => (await this.#decide(decision)) && onDecided(this);
    approve.onclick = () => decide(this.#editor.isEdited ? "edit" : "approve");
    reject.onclick = () => decide("reject");
    respond.onclick = () => decide("respond");
    leave.onclick = onLeave;
  }

  /** Whether taking it off the page would take the focus, or typed text that was never sent. */
  get isInUse() {
    const hasDraft = !this.#isDecidedHere && (this.#editor.isEdited || this.#nodes.message.value !== "");
    return hasDraft || this.node.contains(document.activeElement);
  }

  arm() {
    clearTimeout(this.#arming);
    this.#setArmed(false);
    this.#arming = setTimeout(() => this.#setArmed(true), ARMING_MS);
  }

  update({ isListed, othersWait }) {
    const { clock, leave } = this.#nodes;
    const seconds = secondsUntil(this.#approval.expires_at);
    setText(leave, othersWait ? "Next call" : "Close");
    if (this.finishedAt) return;
    if (!isListed && !this.#isSending) return this.#finish(seconds > 1 ? "gone" : "expired");
    setText(clock, `${countdown(this.#approval.expires_at)} left`);
    clock.dataset.tone = seconds <= URGENT_SECONDS ? "bad" : "warn";
  }

  get #canDecide() {
    return this.#isArmed && !this.#isSending && !this.finishedAt;
  }

  #fill() {
    const { tool, facts, conversation, warning } = this.#nodes;
    const entries = (labels) =>
      Object.entries(labels)
        .filter(([field]) => this.#approval[field])
        .map(([field, label]) =>
          element("div", field, element("dt", "", label), element("dd", "", untrusted(`${this.#approval[field]}`))),
        );
    tool.append(untrusted(this.#approval.tool));
    facts.append(...entries(FACTS));
    conversation.append(...entries(CONVERSATION));

    const { text, hasInvisible } = layOut(this.#approval.arguments_text);
    this.#editor = new Editor(text, this.#nodes, () => this.#showEdits());
    if (hasInvisible) warning.append("Invisible characters are shown as \\u escapes.");
    this.#showEdits();
  }

  #showEdits() {
    const { approve, undo } = this.#nodes;
    setText(approve, this.#editor.isEdited ? "Approve with edits" : "Approve");
    undo.classList.toggle("unseen", !this.#editor.isEdited);
  }

  #setArmed(isArmed) {
    this.#isArmed = isArmed;
    this.#showButtons();
  }

  #showButtons() {
    const { approve, reject, respond } = this.#nodes;
    // Not `disabled`, which would drop the focus.
    for (const button of [approve, reject, respond]) button.setAttribute("aria-disabled", !this.#canDecide);
  }

  /** Returns whether the gateway took the decision. */
  async #decide(decision) {
    if (!this.#canDecide) return false;
    const { message, problem } = this.#nodes;
    const body = { decision };
    if (decision === "edit") body.arguments = this.#editor.text;
    if ((decision === "reject" || decision === "respond") && message.value.trim()) body.message = message.value;
    if (decision === "respond" && !body.message) {
      problem.textContent = "Write the answer first. The model gets it as the tool's result.";
      message.focus();
      return false;
    }
    problem.textContent = "";
    this.#setSending(true);
    try {
      await request(`approvals/${this.id}`, body);
      this.#isDecidedHere = true;
      this.#finish(decision);
    } catch (error) {
      if (error.status === 409 || (error.status === 404 && !error.needsSignIn)) this.#finish("late");
      else if (error.status >= 400 && error.status < 500) problem.textContent = error.message;
      else problem.textContent = `${error.message} Your decision may not have arrived. It is safe to send it again.`;
    }
    this.#setSending(false);
    return this.#isDecidedHere;
  }

  #setSending(isSending) {
    this.#isSending = isSending;
    this.#nodes.field.readOnly = this.#nodes.message.readOnly = isSending || this.finishedAt !== null;
    this.#showButtons();
  }

  #finish(kind) {
    const { clock, outcome, undo, leave } = this.#nodes;
    this.finishedAt = performance.now();
    [clock.textContent, clock.dataset.tone, outcome.textContent] = OUTCOMES[kind];
    undo.classList.add("unseen");
    leave.hidden = false;
    this.#setSending(false);
  }
}
