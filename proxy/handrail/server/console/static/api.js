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
