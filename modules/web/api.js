// Calls to the JSON API, and the token that goes with them.

const TOKEN_KEY = "retryd-token";

export class ApiError extends Error {
  /** @param {number} status 0 when there was no answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Fires "unauthorized" when the service wants a token, or no longer takes this one. */
export const access = new EventTarget();

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** Keeps the token for this tab only. @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN_KEY);
  else sessionStorage.setItem(TOKEN_KEY, token);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : 0);

/** @typedef {{query?: Filter, body?: object, signal?: AbortSignal}} Options */

/** @param {string} method @param {string} path @param {Options} options */
export async function request(method, path, { query = {}, body, signal }) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = new Headers(
    token ? { Authorization: `Bearer ${token}` } : { "X-Retryd-User": "dashboard" },
  );
  if (body) headers.set("Content-Type", "application/json");
  const search = new URLSearchParams(query).toString();
  // A relative address, so that the page also works under a proxy's path.
  const response = await fetch(`api/v1/${path}${search && `?${search}`}`, {
    method,
    headers,
    body: body && JSON.stringify(body),
    signal,
    cache: "no-store",
  }).catch(() => {
    throw new ApiError(0, "The service does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) access.dispatchEvent(new Event("unauthorized"));
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(response.status, answer.error ?? `The answer was HTTP ${response.status}.`);
}

/**
 * @template Answer
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Answer>}
 */
export async function call(method, path, options = {}) {
  return (await request(method, path, options)).json();
}

/** How a bulk change names its records. @param {Filter} filter */
export const selection = (filter) => (Object.keys(filter).length ? { filter } : { all: true });
