// Numbers, times and verdicts, as every screen writes them.

import { badge } from "./dom.js";

const TONES = new Map([
  ...["approve", "edit"].map((action) => [action, "good"]),
  ...["deny", "end", "skip", "reject", "timeout", "error"].map((action) => [action, "bad"]),
]);

export const count = (number) => number.toLocaleString("en");

/** Two decimals, or two digits of an amount that those would hide. */
export function cost(amount) {
  const isSmall = amount > 0 && amount < 0.1;
  const digits = isSmall ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return amount.toLocaleString("en", digits);
}

/** A time from the admin API, which are all in UTC. */
export const moment = (time) => time.slice(0, 19).replace("T", " ");

export const toneOf = ({ action, mode }) => (mode === "shadow" ? "" : (TONES.get(action) ?? "info"));

export const actionBadge = (decision) =>
  badge(decision.count > 1 ? `${decision.action} ×${decision.count}` : decision.action, toneOf(decision));

export const statusBadge = ({ status, error }) =>
  badge(`${status}`, status >= 500 ? "warn" : status >= 400 || error ? "bad" : "good");
