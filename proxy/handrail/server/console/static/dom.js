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
export function untrusted(text) {
  const node = element("bdi");
  for (const [index, piece] of splitAtInvisible(text.slice(0, LONGEST_SHOWN)).entries()) {
    node.append(index % 2 ? element("mark", "invisible", piece) : piece);
  }
  if (text.length > LONGEST_SHOWN) node.append(element("mark", "invisible", "… the rest is not shown"));
  return node;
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
