// Lays out a call's arguments for the editor. It works on tokens: parsing would round big numbers and reorder keys.

import { escapeInvisible, hasInvisible } from "./invisible.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;
const DEEPEST_INDENT = 16;

/** `text` is JSON of the same meaning. Arguments that are not JSON are never offered for approval. */
export function layOut(source) {
  const text = indented(source);
  return { text: escapeInvisible(text), hasInvisible: hasInvisible(text) };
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
