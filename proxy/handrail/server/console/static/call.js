// One call that waits for a decision: its context, its editor and its buttons.

import { mayDecide, request } from "./api.js";
import { layOut, summary } from "./arguments.js";
import { countdown, isUrgent } from "./clock.js";
import { button, byId, element, setOptions, setText, terms, untrusted } from "./dom.js";
import { Editor } from "./editor.js";
import { escapeInvisible } from "./invisible.js";
import { describe, statusOf } from "./outcomes.js";

// A click that was meant for whatever stood here before must not land on a decision.
const ARMING_MS = 500;

const FACTS = {
  user: "User",
  key: "Key",
  team: "Team",
  model: "Model",
  stage: "Stage",
  session: "Session",
  request_id: "Request",
};
const CONVERSATION = {
  reason: "Why it waits",
  passage: "The model read",
  user_text: "The user said",
  assistant_text: "The model said",
};

export class Call {
  finishedAt = null;
  #approval;
  #nodes;
  #editor;
  #isSending = false;
  #isArmed = false;
  #arming;
  #sentArguments;

  constructor(approval, { onDecided, onLeave }) {
    this.id = approval.id;
    this.#approval = approval;
    this.node = byId("call").content.firstElementChild.cloneNode(true);
    const named = [...this.node.querySelectorAll("[data-name]")].map((node) => [node.dataset.name, node]);
    this.#nodes = Object.fromEntries(named);
    this.#fill();

    const { approve, reject, respond, leave } = this.#nodes;
    const decide = async (decision) => {
      const status = await this.#decide(decision);
      if (status) onDecided(this, status);
    };
    approve.onclick = () => decide(this.#isEdited ? "edit" : "approve");
    reject.onclick = () => decide("reject");
    respond.onclick = () => decide("respond");
    leave.onclick = onLeave;
  }

  /** Whether taking it off the page would take the focus, or typed text that was never sent. */
  get isInUse() {
    return this.#isEdited || this.#nodes.message.value !== "" || this.node.contains(document.activeElement);
  }

  /** The call as it was decided here, in a few words. */
  get name() {
    return `${(this.#otherTool || this.#approval.tool).slice(0, 40)}(${summary(this.#sentArguments, 30)})`;
  }

  arm() {
    clearTimeout(this.#arming);
    this.#setArmed(false);
    this.#arming = setTimeout(() => this.#setArmed(true), ARMING_MS);
  }

  /** `listed` is the call as the gateway now lists it, if it still does. */
  update({ listed, othersWait }) {
    const { clock, leave, gone, actions, remark, readOnly } = this.#nodes;
    setText(leave, othersWait ? "Next call" : "Close");
    actions.hidden = remark.hidden = !mayDecide();
    readOnly.hidden = mayDecide();
    this.#setSending(this.#isSending);
    if (this.finishedAt) return;
    if (!listed && !this.#isSending) return this.#closeWith("This call no longer waits.");
    gone.hidden = !listed?.agent_gone;
    setText(clock, `${countdown(this.#approval.expires_at)} left`);
    clock.dataset.tone = isUrgent(this.#approval.expires_at) ? "bad" : "warn";
  }

  get #otherTool() {
    return this.#nodes.otherTool.value;
  }

  get #isEdited() {
    return this.#editor.isEdited || this.#otherTool !== "";
  }

  get #canDecide() {
    return this.#isArmed && !this.#isSending && !this.finishedAt;
  }

  #fill() {
    const { tool, facts, conversation, warning, otherTool } = this.#nodes;
    const entries = (labels) => terms(Object.entries(labels).map(([field, label]) => [label, this.#textOf(field), field]));
    tool.append(untrusted(this.#approval.tool));
    facts.append(...entries(FACTS));
    conversation.append(...entries(CONVERSATION));
    otherTool.options[0].append(escapeInvisible(this.#approval.tool.slice(0, 64)));
    setOptions(otherTool, this.#approval.other_tools ?? []);
    otherTool.closest("label").hidden = otherTool.length === 1 || !mayDecide();
    otherTool.onchange = () => this.#showEdits();

    const { text, hasInvisible } = layOut(this.#approval.arguments_text);
    this.#editor = new Editor(text, this.#nodes, () => this.#showEdits());
    if (hasInvisible) warning.append("Invisible characters are shown as \\u escapes.");
    this.#showEdits();
  }

  /** A field as a node. Of a long text the list has only the end, and the rest is fetched when it is asked for. */
  #textOf(field) {
    const text = this.#approval[field];
    if (!text) return null;
    const leftOut = (this.#approval[`${field}_length`] ?? 0) - [...text].length;
    if (leftOut <= 0) return untrusted(text);
    const mark = element("span", "note", `${leftOut.toLocaleString("en")} earlier characters are not shown.`);
    const node = element("div", "", element("p", "cut", mark, button("quiet", "Show all", open)), untrusted(`…${text}`));
    const { id } = this;
    async function open() {
      try {
        const whole = (await request(`approvals/${id}`))[`${field}_full`];
        if (!whole) return setText(mark, "The call no longer waits, so the rest is gone.");
        node.replaceChildren(untrusted(whole, Infinity));
        Object.assign(node.parentNode, { className: "opened", tabIndex: 0 }).focus();
      } catch (error) {
        setText(mark, error.message);
      }
    }
    return node;
  }

  #showEdits() {
    const { approve, undo } = this.#nodes;
    setText(approve, this.#isEdited ? "Approve with edits" : "Approve");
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

  /** Returns the gateway's answer, if it took the decision. */
  async #decide(decision) {
    if (!this.#canDecide) return null;
    const { message, problem } = this.#nodes;
    const body = { decision };
    if (decision === "edit") body.arguments = this.#editor.text;
    if (decision === "edit" && this.#otherTool) body.tool = this.#otherTool;
    if (message.value.trim()) body.message = message.value;
    if (decision === "respond" && !body.message) {
      problem.textContent = "Write the answer first. The model gets it as the tool's result.";
      message.focus();
      return null;
    }
    problem.textContent = "";
    this.#setSending(true);
    try {
      const status = await request(`approvals/${this.id}`, body);
      this.finishedAt = performance.now();
      this.#sentArguments = body.arguments ?? this.#approval.arguments_text;
      return { ...status, new_tool: body.tool };
    } catch (error) {
      const isLate = error.status === 409 || (error.status === 404 && !error.needsSignIn);
      if (isLate) this.#closeWith("Your decision was not applied, as the call no longer waits.");
      else if (error.status >= 400 && error.status < 500) problem.textContent = error.message;
      else problem.textContent = `${error.message} Your decision may not have arrived. It is safe to send it again.`;
      return null;
    } finally {
      this.#setSending(false);
    }
  }

  #setSending(isSending) {
    this.#isSending = isSending;
    const { field, message, otherTool } = this.#nodes;
    field.readOnly = message.readOnly = otherTool.disabled = isSending || this.finishedAt !== null || !mayDecide();
    this.#showButtons();
  }

  /** The call has closed, and not by an answer that this tab has seen. Only the gateway knows how. */
  async #closeWith(words) {
    const { clock, outcome, undo, leave, gone } = this.#nodes;
    this.finishedAt = performance.now();
    [clock.textContent, clock.dataset.tone, outcome.textContent] = ["Closed", "", words];
    gone.hidden = true;
    undo.classList.add("unseen");
    leave.hidden = false;
    this.#setSending(false);
    const status = await statusOf(this.id);
    if (!status?.decision) return;
    const { label, tone, text } = describe(status);
    [clock.textContent, clock.dataset.tone] = [label, tone];
    outcome.replaceChildren(`${words} `, untrusted(text));
  }
}
