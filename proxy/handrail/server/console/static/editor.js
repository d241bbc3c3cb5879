// The argument editor. Long text is shown a part at a time: a megabyte in one textarea freezes the page.

import { setText } from "./dom.js";

// By code point, so that no character is cut in two.
const PART = /[^]{1,20000}/gu;

export class Editor {
  #nodes;
  #original;
  #parts;
  #index = 0;

  constructor(text, nodes, onChange) {
    const { field, undo, pager, previous, next } = (this.#nodes = nodes);
    // A textarea would drop the \r, and that would look like an edit.
    this.#original = text.replaceAll("\r\n", "\n").match(PART) ?? [""];
    this.#parts = [...this.#original];
    field.rows = text.split("\n", 16).length;
    pager.hidden = this.#parts.length === 1;
    this.#turnTo(0);

    field.oninput = () => {
      this.#parts[this.#index] = field.value;
      this.#showOverflow();
      onChange();
    };
    undo.onclick = () => {
      this.#parts = [...this.#original];
      this.#turnTo(this.#index);
      field.focus();
      onChange();
    };
    previous.onclick = () => this.#turnTo(this.#index - 1);
    next.onclick = () => this.#turnTo(this.#index + 1);
    new ResizeObserver(() => this.#showOverflow()).observe(field);
  }

  get text() {
    return this.#parts.join("");
  }

  get isEdited() {
    return this.#parts.some((part, index) => part !== this.#original[index]);
  }

  #turnTo(index) {
    const { field, position } = this.#nodes;
    this.#index = (index + this.#parts.length) % this.#parts.length;
    field.value = this.#parts[this.#index];
    field.scrollTop = 0;
    setText(position, `Part ${this.#index + 1} of ${this.#parts.length}`);
  }

  #showOverflow() {
    const { field, overflow } = this.#nodes;
    setText(overflow, field.scrollHeight > field.clientHeight + 1 ? "scroll for more" : "");
  }
}
