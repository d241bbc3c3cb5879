// Days of the UTC calendar, written as 2027-06-30.

const DAY_MS = 86_400_000;

export const addDays = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);

export const isDay = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text)) && addDays(text, 0) === text;

export const daysApart = (first, last) => (Date.parse(last) - Date.parse(first)) / DAY_MS;

export const daysFrom = (first, last) => Array.from({ length: daysApart(first, last) + 1 }, (_, at) => addDays(first, at));

/** The first day that a budget counts on `day`. Its window is the calendar's, or a number of seconds. */
export function windowStart(window, day) {
  if (window === "month") return `${day.slice(0, 8)}01`;
  if (window === "week") return addDays(day, -((new Date(day).getUTCDay() + 6) % 7));
  return window === "day" ? day : addDays(day, 1 - Math.ceil((window * 1000) / DAY_MS));
}
