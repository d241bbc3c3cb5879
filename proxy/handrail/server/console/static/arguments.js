// Lays out a call's arguments for the editor. It works on tokens: parsing would round big numbers and reorder keys.

import { escapeInvisible, hasInvisible } from "./invisible.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;
const DEEPEST_INDENT = 16;

/** Where the arguments are JSON, `text` is JSON of the same meaning. */
export function layOut(source) {
  const isJson = parses(source);
  const text = isJson ? indented(source) : source;
  return { text: escapeInvisible(text), isJson, hasInvisible: hasInvisible(text) };
}

function parses(source) {
  try {
    JSON.parse(source);
    return true;
  } catch {
    return false;
  }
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
