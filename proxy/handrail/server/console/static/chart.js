// A bar for each day, perhaps against a limit, with the same figures as a table.

import { element } from "./dom.js";
import { table } from "./table.js";

const HEIGHT = 100;
const BAR = 0.8;
const FEWEST_PLACES = 7; // So that one day's bar does not fill the chart.

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** `points` are {day, value}, and `format` writes a value. */
export function chart({ label, measure, points, format, limit = 0 }) {
  const highest = Math.max(...points.map(({ value }) => value));
  const top = Math.max(highest, limit) * 1.06 || 1;
  const width = Math.max(points.length, FEWEST_PLACES);
  const step = width / points.length;
  const yOf = (value) => HEIGHT * (1 - value / top);
  const bars = points.map(({ day, value }, index) => {
    const box = { x: (index + 0.5) * step - BAR / 2, y: yOf(value), width: BAR, height: HEIGHT - yOf(value) };
    return shape("rect", { ...box, class: limit && value >= limit ? "over" : "" }, shape("title", {}, `${day}: ${format(value)}`));
  });
  const line = limit ? [shape("line", { x1: 0, x2: width, y1: yOf(limit), y2: yOf(limit) })] : [];
  const described = `${label}. Highest: ${format(highest)}.${limit ? ` Limit: ${format(limit)}.` : ""} A table follows.`;
  const frame = { viewBox: `0 0 ${width} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": described };

  const columns = [["Day", ({ day }) => day], [measure, ({ value }) => format(value), "number"]];
  const axis = (...labels) => element("p", "axis", ...labels);
  const ends = new Set([points[0].day, points.at(-1).day]);
  return element(
    "figure",
    "chart",
    axis(
      element("span", "", `${measure}, up to ${format(highest)}`),
      limit ? element("span", "limit short", `limit ${format(limit)}`) : "",
    ),
    shape("svg", frame, ...bars, ...line),
    axis(...[...ends].map((day) => element("span", "", day))),
    element("details", "", element("summary", "", "As a table"), table(label, columns, points, "")),
  );
}
