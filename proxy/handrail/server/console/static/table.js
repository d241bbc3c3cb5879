// Tables, and the names in them.

import { element, untrusted } from "./dom.js";

/** A name that others chose, or nothing. */
export const named = (name) => (name ? untrusted(name) : "");

/** Each column is a heading, a function that gives a row's cell, and perhaps a class. */
export function table(label, columns, rows, className = "cards") {
  const heading = ([title, , kind]) => Object.assign(element("th", kind, title), { scope: "col" });
  const cell = (row, [title, contentOf, kind]) => {
    const node = element("td", kind, ...[contentOf(row)].flat().filter(Boolean));
    node.dataset.label = title;
    return node;
  };
  const body = rows.map((row) => element("tr", "", ...columns.map((column) => cell(row, column))));
  const head = element("thead", "", element("tr", "", ...columns.map(heading)));
  const node = element("table", className, head, element("tbody", "", ...body));
  node.setAttribute("aria-label", label);
  return node;
}
