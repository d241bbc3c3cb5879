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
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return false;
  sessionStorage.setItem(STORED_KEY, key);
  history.replaceState(null, "", location.pathname);
  return true;
}

takeLinkedKey();
addEventListener("hashchange", () => takeLinkedKey() && location.reload());

/** The id of the one approval that the key can decide, or "" for the admin key. */
export const ticketedId = () => /^([0-9a-f]{16})\.[0-9a-f]{20}$/.exec(sessionStorage.getItem(STORED_KEY))?.[1] ?? "";
export const hasKey = () => sessionStorage.getItem(STORED_KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(STORED_KEY, key);
export const forgetKey = () => sessionStorage.removeItem(STORED_KEY);

/** GET, or POST when there is a body. */
export async function request(path, body) {
  // A header holds bytes, and `fetch` throws on a character past U+00FF.
  const key = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(STORED_KEY) ?? ""));
  let response;
  try {
    response = await fetch(`admin/${path}`, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${key}`, ...(body && { "content-type": "application/json" }) },
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  } catch {
    throw new ApiError("Handrail cannot be reached.");
  }
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  throw failure(response.status, reply?.error);
}

function failure(status, error) {
  if (status === 401) return new ApiError("Handrail does not accept this admin key.", status, true);
  if (error?.code === "admin_disabled") {
    return new ApiError("The admin API is off. Set admin_key in the policy to turn it on.", status, true);
  }
  return new ApiError(error?.message ?? `Handrail cannot be reached (HTTP ${status}).`, status);
}
