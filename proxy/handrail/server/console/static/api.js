// The admin API, and the key that opens it.

const STORED_KEY = "handrail-admin-key";
const TIMEOUT_MS = 15_000;

export class ApiError extends Error {
  constructor(message, status = 0, needsSignIn = false) {
    super(message);
    this.status = status;
    this.needsSignIn = needsSignIn;
  }
}

// A link can bring its key: the admin key, or a ticket, which is an approval's id and a signature.
function takeLinkedKey() {
  // Only at the start: a screen's link may have a filter of this name.
  const key = location.hash.startsWith("#key=") && new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return false;
  sessionStorage.setItem(STORED_KEY, key);
  history.replaceState(null, "", location.pathname + (ticketedId() && `#${ticketedId()}`));
  return true;
}

/** The id of the one approval that the key can decide, or "" for the admin key. */
export const ticketedId = () => /^([0-9a-f]{16})\.[0-9a-f]{20}$/.exec(sessionStorage.getItem(STORED_KEY))?.[1] ?? "";
export const hasKey = () => sessionStorage.getItem(STORED_KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(STORED_KEY, key);
export const forgetKey = () => sessionStorage.removeItem(STORED_KEY);

takeLinkedKey();
addEventListener("hashchange", () => takeLinkedKey() && location.reload());

let role = "viewer";

/** Asks whose the key is. The gateway checks the role on every route; the page only leaves out what would fail. */
export async function identify() {
  const admin = await request("me");
  role = admin.role;
  return admin;
}

export const mayDecide = () => role !== "viewer";
export const isAdmin = () => role === "admin";

/** The query for the fields that have a value, with its `?`. */
export function queryOf(fields) {
  const query = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return query && `?${query}`;
}

/** The reply's JSON. By default a GET, or a POST when there is a body. */
export async function request(path, body, method = body ? "POST" : "GET") {
  const response = await send(path, body, method);
  return response.json().catch(() => Promise.reject(failure(response.status)));
}

export const requestText = async (path) => (await send(path, undefined, "GET")).text();

async function send(path, body, method) {
  // A header holds bytes, and `fetch` throws on a character past U+00FF.
  const key = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(STORED_KEY) ?? ""));
  let response;
  try {
    response = await fetch(`admin/${path}`, {
      method,
      headers: { authorization: `Bearer ${key}`, ...(body && { "content-type": "application/json" }) },
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  } catch {
    throw new ApiError("Handrail cannot be reached.");
  }
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  throw failure(response.status, reply?.error);
}

function failure(status, error) {
  if (status === 401) return new ApiError("Handrail does not accept this admin key.", status, true);
  if (error?.code === "admin_disabled") {
    return new ApiError("The admin API is off. Set admin_key in the policy to turn it on.", status, true);
  }
  if (error?.code === "database_unavailable") {
    const served = "Requests with known keys are still served.";
    return new ApiError(`Handrail cannot use its database. ${served} ${error.message}`, status);
  }
  return new ApiError(error?.message ?? `Handrail cannot be reached (HTTP ${status}).`, status);
}
