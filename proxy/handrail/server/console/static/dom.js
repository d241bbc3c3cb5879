// Builds nodes from text. Nothing in the console parses markup.

import { splitAtInvisible } from "./invisible.js";

const LONGEST_SHOWN = 20_000;

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** Text that others wrote: its invisible characters are spelled out, and its direction cannot affect its neighbours. */
export function untrusted(text, longest = LONGEST_SHOWN) {
  const node = element("bdi");
  for (const [index, piece] of splitAtInvisible(text.slice(0, longest)).entries()) {
    node.append(index % 2 ? element("mark", "invisible", piece) : piece);
  }
  if (text.length > longest) node.append(element("mark", "invisible", "… the rest is not shown"));
  return node;
}

export function badge(text, tone = "") {
  const node = element("span", "badge", text);
  node.dataset.tone = tone;
  return node;
}

export const link = (href, ...children) => Object.assign(element("a", "", ...children), { href });

export const button = (className, text, onclick) =>
  Object.assign(element("button", className, text), { type: "button", onclick });

/** The entries of a `dl`, from pairs of a label and a node or text. Those with no value are left out. */
export const terms = (pairs) =>
  pairs
    .filter(([, value]) => value)
    .map(([label, value, className]) => element("div", className, element("dt", "", label), element("dd", "", value)));

/** Gives a `select` or a `datalist` these values, after the options that the page has. The choice is kept. */
export function setOptions(list, values) {
  const added = [...list.querySelectorAll(".added")];
  if (added.length === values.length && added.every((option, index) => option.value === values[index])) return;
  const chosen = list.value;
  for (const option of added) option.remove();
  list.append(...values.map((value) => Object.assign(element("option", "added", value), { value })));
  if (values.includes(chosen)) list.value = chosen;
}

/** Writing the same text again would drop the selection, and make a screen reader repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Makes `nodes` the children of `parent`. Those that stay are not touched, so they keep focus and selection. */
export function setChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}
