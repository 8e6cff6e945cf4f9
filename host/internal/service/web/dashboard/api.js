// The daemon's API. Addresses are relative, so that a proxy may add a prefix.

const tokenKey = "maintd-token";
const timeoutMillis = 60_000;

// Kept for this tab only. Where storage is forbidden, it lasts until a reload.
let token = withStorage((storage) => storage.getItem(tokenKey)) ?? "";

function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export const hasToken = () => token !== "";

export function setToken(value) {
  // No token holds such a character, and fetch would refuse to send it.
  token = value.trim().replace(/[^ -~]/g, "?");
  withStorage((storage) => storage.setItem(tokenKey, token));
}

// Failure has the HTTP status, or 0 if the daemon did not answer.
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function query(parameters) {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export const get = (path, parameters = {}, timeout = timeoutMillis) => call(path + query(parameters), {}, timeout);

export const post = (path, body = {}) =>
  call(path, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }, timeoutMillis);

async function call(path, options, timeout) {
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  let response, body;
  try {
    response = await fetch(`api/v1/${path}`, { ...options, headers, signal: AbortSignal.timeout(timeout) });
    body = await response.json();
  } catch {
    throw new Failure(0, "The daemon did not answer.");
  }
  if (!response.ok) throw new Failure(response.status, body.error?.message ?? `HTTP status ${response.status}`);
  return body;
}
