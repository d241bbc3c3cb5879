// What was spent in a range of days: in all, by team, key, user or model, and against the budgets.

import { ApiError, queryOf, request, requestText } from "./api.js";
import { budgetNodes } from "./budgets.js";
import { chart } from "./chart.js";
import { today } from "./clock.js";
import { daysApart, daysFrom, isDay, windowStart } from "./days.js";
import { button, byId, element, link, untrusted } from "./dom.js";
import { cost, count } from "./format.js";
import { fill, go, hrefOf, onSubmit } from "./navigation.js";
import { table } from "./table.js";

const MOST_DAYS = 731;
const MOST_ROWS = 200;
const FIGURES = [
  ["Cost", (row) => cost(row.cost), "number"],
  ["Requests", (row) => count(row.requests), "number"],
  ["Input tokens", (row) => count(row.input_tokens), "number"],
  ["Output tokens", (row) => count(row.output_tokens), "number"],
];

onSubmit(byId("spend-filters"), (filters) => go(hrefOf("spend", filters)));

export async function spendScreen({ by = "team", team, key, until = today(), since = windowStart("month", until) }) {
  const query = { by, team, key, since, until };
  fill(byId("spend-filters"), query);
  const days = daysOf(since, until);
  const [{ data: rows }, { data: daily }, budgets] = await Promise.all([
    request(`spend${queryOf(query)}`),
    request(`spend${queryOf({ ...query, by: "day" })}`),
    // Budgets are counted in the store, which may be down while the database is not.
    budgetNodes({ team, key }, days).catch((error) => [element("p", "problem", error.message)]),
  ]);
  return [
    ...(rows.length ? [...totals(daily, days), ...breakdown(rows, query)] : [element("p", "empty", "Nothing was spent on these days.")]),
    element("h3", "", "Budgets"),
    ...budgets,
  ];
}

function daysOf(since, until) {
  const refuse = (problem) => {
    throw new ApiError(problem, 400);
  };
  if (!isDay(since) || !isDay(until)) refuse("'From' and 'To' must be dates, such as 2027-06-30.");
  if (since > until) refuse("'From' is after 'To'.");
  if (daysApart(since, until) >= MOST_DAYS) refuse("Choose at most two years.");
  return daysFrom(since, until < today() || since > today() ? until : today());
}

function totals(daily, days) {
  const sum = (of) => daily.reduce((total, row) => total + of(row), 0);
  const [costOf, tokensOf] = [(row) => row.cost, (row) => row.input_tokens + row.output_tokens];
  // With no prices in the policy, only tokens have anything to show.
  const [noun, of, format] = sum(costOf) ? ["Cost", costOf, cost] : ["Tokens", tokensOf, count];
  const values = new Map(daily.map((row) => [row.name, of(row)]));
  const points = days.map((day) => ({ day, value: values.get(day) ?? 0 }));
  const counts = `${count(sum((row) => row.requests))} requests · ${count(sum(tokensOf))} tokens`;
  return [
    element("div", "heading", element("h3", "", `Total cost ${cost(sum(costOf))}`), element("span", "muted", counts)),
    chart({ label: `${noun} by day`, measure: `${noun} each day`, points, format }),
  ];
}

function breakdown(rows, query) {
  const { by, ...filters } = query;
  const nameOf = ({ name }) =>
    name ? link(hrefOf("requests", { ...filters, ...(by === "day" ? { since: name, until: name } : { [by]: name }) }), untrusted(name))
      : element("span", "muted", `no ${by}`);
  const columns = [[by[0].toUpperCase() + by.slice(1), nameOf, "wide"], ...FIGURES];
  const problem = element("p", "problem");
  const save = () => download(query).then(() => "", (error) => error.message).then((text) => (problem.textContent = text));
  return [
    element("div", "heading", element("h3", "", `By ${by}`), button("quiet", "Download CSV", save)),
    problem,
    table(`Spend by ${by}`, columns, rows.slice(0, MOST_ROWS)),
    element("p", "note", rows.length > MOST_ROWS ? `These are the first ${MOST_ROWS} of ${count(rows.length)}. The CSV has all.` : ""),
  ];
}

async function download(query) {
  const text = await requestText(`spend${queryOf({ ...query, format: "csv" })}`);
  // Without a byte order mark, Excel reads the file in the system's own encoding, and garbles Chinese.
  const url = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(link(url), { download: `spend-by-${query.by}-${query.since}-${query.until}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
