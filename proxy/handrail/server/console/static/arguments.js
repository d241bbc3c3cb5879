// Lays out a call's arguments for the editor. It works on tokens: parsing would round big numbers and reorder keys.

import { escapeInvisible, hasInvisible } from "./invisible.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;
const DEEPEST_INDENT = 16;
const TELLING = /^(command|cmd|(file_?)?path|url|to|recipients?|amount|query|sql)$/i;

/** `text` is JSON of the same meaning. Arguments that are not JSON are never offered for approval. */
export function layOut(source) {
  const text = indented(source);
  return { text: escapeInvisible(text), hasInvisible: hasInvisible(text) };
}

/** The arguments in one line, with the most telling first. */
export function summary(source, longest = 120) {
  const tokens = source.match(TOKEN) ?? [];
  const pairs = [];
  let depth = 0;
  for (const [index, token] of tokens.entries()) {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === ":" && depth === 1) pairs.push([JSON.parse(tokens[index - 1]), valueAt(tokens, index + 1)]);
  }
  pairs.sort(([one], [other]) => TELLING.test(other) - TELLING.test(one));
  const line = pairs.slice(0, 5).map(([name, value]) => `${name}: ${value}`).join(", ");
  const start = [...line.slice(0, 2 * longest)].slice(0, longest).join("");
  return start === line ? line : `${start}…`;
}

function valueAt(tokens, index) {
  const plain = (token) => (token[0] === '"' ? JSON.parse(token) : token);
  if (tokens[index] === "{") return "{…}";
  if (tokens[index] !== "[") return plain(tokens[index]);
  const items = tokens.slice(index + 1, index + 40);
  const end = items.findIndex((token) => /^[{[\]]/.test(token));
  const scalars = items.slice(0, end < 0 ? undefined : end).filter((token) => token !== ",");
  return `[${[...scalars.map(plain), ...(items[end] === "]" ? [] : ["…"])].join(" ")}]`;
}

function indented(source) {
  let depth = 0;
  const newLine = (step) => `\n${"  ".repeat(Math.min((depth += step), DEEPEST_INDENT))}`;
  const spell = (token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    if (token === ":") return ": ";
    // Respelled, since a model may write Chinese, or a word that it would rather hide, as escapes.
    return token[0] === '"' ? JSON.stringify(JSON.parse(token)) : token.replace(/\s/g, "");
  };
  return source.match(TOKEN).map(spell).join("");
}
