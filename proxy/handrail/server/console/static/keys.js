// Clients' keys: the list, making one and revoking one.

import { isAdmin, request } from "./api.js";
import { confirmThen } from "./confirm.js";
import { badge, button, byId, element, link, untrusted } from "./dom.js";
import { moment } from "./format.js";
import { hrefOf, onSubmit, reload } from "./navigation.js";
import { named, table } from "./table.js";

const WARNING = "Every request with this key will be refused, on all replicas, within 5 seconds. This cannot be undone.";
const TONES = { active: "good", expired: "warn", revoked: "bad" };
const COLUMNS = [
  ["Name", ({ name }) => link(hrefOf("requests", { key: name }), untrusted(name))],
  ["Status", ({ status, revoked, revoked_by }) => [badge(status, TONES[status]), revoked && signed(revoked, revoked_by)]],
  ["Team", ({ team }) => named(team)],
  ["Models", ({ models, team }) => (models ? named(models.join(", ")) : element("span", "muted", team ? "its team's" : "any"))],
  ["Expires (UTC)", ({ expires }) => (expires ? moment(expires).slice(0, 16) : element("span", "muted", "never")), "short"],
  ["Made", ({ created, created_by }) => (created ? signed(created, created_by) : element("span", "muted", "in the policy"))],
];

const form = byId("new-key");
const made = byId("made-key");
let isMaking = false;

onSubmit(form, make);

export async function keysScreen() {
  form.hidden = !isAdmin();
  const { data } = await request("keys");
  const columns = isAdmin() ? [...COLUMNS, ["", revokeButton]] : COLUMNS;
  data.sort((one, other) => (other.status === "active") - (one.status === "active"));
  return [data.length ? table("Keys", columns, data) : element("p", "empty", "There are no keys yet.")];
}

export function forgetMadeKey() {
  made.replaceChildren();
  made.hidden = true;
}

function signed(time, admin) {
  return element("p", "muted", `${time.slice(0, 10)}${admin ? ` by ${admin}` : ""}`);
}

async function make({ name, team, models, expires }) {
  if (isMaking) return;
  isMaking = true;
  const globs = models.split(/[\s,，、]+/).filter(Boolean);
  try {
    showKey(await request("keys", { name, team: team || null, models: globs.length ? globs : null, expires: expires || null }));
    form.reset();
    reload();
  } catch (error) {
    byId("keys-screen").querySelector(".problem").textContent = error.message;
  }
  isMaking = false;
}

function showKey({ name, key }) {
  const value = element("p", "text", key);
  const copy = button("", "Copy", async () => {
    getSelection().selectAllChildren(value);
    // A page that is served without TLS has no clipboard.
    const isCopied = await navigator.clipboard?.writeText(key).then(() => true, () => false);
    copy.textContent = isCopied ? "Copied" : "Selected: now copy it";
  });
  const done = button("", "Done", () => {
    forgetMadeKey();
    byId("keys-title").focus();
  });
  const heading = element("p", "", "The key for ", element("strong", "", untrusted(name)), ". Copy it now: it is not shown again.");
  made.replaceChildren(heading, value, element("p", "buttons", copy, done));
  made.hidden = false;
  made.focus();
}

function revokeButton({ name, status }) {
  if (status !== "active") return "";
  const revoke = () => request(`keys/${encodeURIComponent(name)}`, undefined, "DELETE");
  const question = () => ({ title: ["Revoke ", untrusted(name), "?"], text: WARNING, verb: "Revoke" });
  const node = button("quiet danger", "Revoke…", () => confirmThen(question(), revoke, reload));
  node.setAttribute("aria-label", `Revoke ${name}`);
  return node;
}
