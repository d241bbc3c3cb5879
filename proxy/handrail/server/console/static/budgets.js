// Each budget of a team or a key: how much of it is used now, and its owner's spend by day against it.

import { queryOf, request } from "./api.js";
import { chart } from "./chart.js";
import { windowStart } from "./days.js";
import { badge, button, element, untrusted } from "./dom.js";
import { cost, count, moment } from "./format.js";

const SHOWN_AT_ONCE = 6;
const NEARLY_USED = 0.8;
const DAY_SECONDS = 86_400;
const MEASURES = {
  cost: { noun: "Cost", format: cost, of: (row) => row.cost },
  tokens: { noun: "Tokens", format: count, of: (row) => row.input_tokens + row.output_tokens },
};

export async function budgetNodes(owner, days) {
  const { data, has_more } = await request(`budgets${queryOf(owner)}`);
  const limits = data.flatMap(limitsOf).sort((one, other) => other.share - one.share);
  if (!limits.length) return [element("p", "muted", "No team or key here has a budget.")];
  const grid = element("div", "budgets");
  const problem = element("p", "problem");
  const more = button("quiet", "Show more budgets", () => showMore().catch((error) => (problem.textContent = error.message)));
  async function showMore() {
    const shown = grid.children.length;
    const cards = await Promise.all(limits.slice(shown, shown + SHOWN_AT_ONCE).map((each) => card(each, days)));
    if (shown !== grid.children.length) return; // Another click came first.
    grid.append(...cards);
    if (shown) Object.assign(cards[0], { tabIndex: -1 }).focus();
    problem.textContent = "";
    more.hidden = grid.children.length === limits.length;
  }
  await showMore();
  const note = element("p", "note", has_more ? "There are more budgets than can be listed. Name a team or a key." : "");
  return [grid, problem, element("p", "", more), note];
}

function limitsOf(budget) {
  const limited = Object.keys(MEASURES).filter((name) => budget[name] !== null);
  return limited.map((name) => {
    const [limit, used] = [budget[name], budget[`used_${name}`]];
    return { budget, measure: MEASURES[name], limit, used, share: limit ? used / limit : 1 };
  });
}

async function card({ budget, measure, limit, used, share }, days) {
  const { key, team, stage, mode, window, resets } = budget;
  const range = { since: windowStart(window, days[0]), until: days.at(-1) };
  const { data } = await request(`spend${queryOf({ by: "day", ...range, ...(key ? { key } : { team }) })}`);
  const totalOn = (day) => {
    const first = windowStart(window, day);
    return data.reduce((sum, row) => sum + (row.name >= first && row.name <= day ? measure.of(row) : 0), 0);
  };
  const owner = key ? `Key ${key}` : `Team ${team}`;
  const isCalendar = typeof window === "string";
  const span = isCalendar ? `this ${window}` : `in the last ${duration(window)}`;
  const addsUp = isCalendar ? window !== "day" : window > DAY_SECONDS;
  const state = badge(`${Math.floor(share * 100)}% used`, share >= 1 ? "bad" : share >= NEARLY_USED ? "warn" : "good");
  const about = [stage, mode === "shadow" && "in shadow", resets && `resets ${moment(resets).slice(0, 10)}`];
  return element(
    "article",
    "",
    element("div", "heading", element("h4", "", untrusted(owner)), state),
    element("p", "", `${measure.noun}: ${measure.format(used)} of ${measure.format(limit)} ${span}`),
    element("p", "muted acted", ...about.filter(Boolean).map((each) => element("span", "", each))),
    chart({
      label: `${owner}, ${stage}: ${measure.noun.toLowerCase()} by day`,
      measure: addsUp ? (isCalendar ? `The ${window} so far` : `The last ${duration(window)}`) : "Each day",
      points: days.map((day) => ({ day, value: totalOn(day) })),
      format: measure.format,
      limit: isCalendar || window >= DAY_SECONDS ? limit : 0, // A day's total says nothing about an hour's limit.
    }),
  );
}

function duration(seconds) {
  const units = [["day", DAY_SECONDS], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return seconds === size ? unit : `${seconds / size} ${unit}s`;
}
