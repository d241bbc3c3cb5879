// Time by the gateway's clock, in Unix seconds. The browser's own may be wrong.

const URGENT_SECONDS = 30;

let offset = 0;

export function setNow(seconds) {
  offset = seconds - Date.now() / 1000;
}

export const today = () => new Date(Date.now() + offset * 1000).toISOString().slice(0, 10);

const secondsUntil = (time) => Math.max(0, Math.ceil(time - offset - Date.now() / 1000));

export const isUrgent = (time) => secondsUntil(time) <= URGENT_SECONDS;

export function countdown(time) {
  const seconds = secondsUntil(time);
  const minutes = Math.floor(seconds / 60);
  const padded = (number) => String(number % 60).padStart(2, "0");
  return `${minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${padded(minutes)}`}:${padded(seconds)}`;
}

export function timeOfDay(time) {
  const date = new Date(time * 1000);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
}
