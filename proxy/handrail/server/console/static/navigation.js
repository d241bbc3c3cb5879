// A screen's link, `#/NAME/ID?FILTERS`, and the forms that write it. After the `#`, it reaches no server's log.

import { queryOf } from "./api.js";

export const hrefOf = (path, filters = {}) => `#/${path}${queryOf(filters)}`;

/** Shows the screen again, with fresh data. */
export const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));

export function go(href) {
  if (new URL(href, location).hash === location.hash) reload();
  else location.hash = href;
}

export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));

export function onSubmit(form, act) {
  form.onsubmit = (event) => {
    event.preventDefault();
    act(valuesOf(form));
  };
}

export function fill(form, values) {
  for (const field of form.querySelectorAll("[name]")) field.value = values[field.name] ?? "";
}
