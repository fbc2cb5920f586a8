// What the page knows of the server, and its one connection for statuses and controls.

export const SETUP = JSON.parse(document.body.dataset.setup);
export const SILENT_MS = 5000; // without an answer, after which nothing may pass for live
const POLL_MS = 500;
const RETRY_MS = 1000;
const NO_ANSWER = "The server does not answer";

export function address(path) {
  // Not `location`, which may hold a user name and password that `fetch` refuses.
  const url = new URL(path, location.origin + location.pathname);
  if (SETUP.token) url.searchParams.set("token", SETUP.token);
  return url;
}

export function feedPath(name, suffix) {
  return `feeds/${encodeURIComponent(name)}.${suffix}`;
}

export function openSocket(path) {
  return new WebSocket(address(path).href.replace(/^http/, "ws"));
}

/** One request is on its way at a time, so changes cannot overtake each other or a status. */
export class Server {
  #onStatuses;
  #onTrouble;
  #socket;
  #timer;
  #changes = new Map(); // not sent yet, by feed
  #isIdle = false;
  #hasWorked = false;
  #probe = null;

  constructor(onStatuses, onTrouble) {
    this.#onStatuses = onStatuses;
    this.#onTrouble = onTrouble;
    this.#connect();
  }

  change(feed, controls) {
    this.#changes.set(feed, { ...this.#changes.get(feed), ...controls });
    if (this.#isIdle) this.#ask();
  }

  #after(delay, act) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(act, delay);
  }

  #connect() {
    this.#socket = openSocket("feeds.ws");
    this.#socket.onopen = () => this.#ask();
    this.#socket.onmessage = ({ data }) => this.#hear(JSON.parse(data));
    this.#socket.onclose = () => this.#fail();
    this.#after(2 * SILENT_MS, () => this.#fail());
  }

  #ask() {
    this.#socket.send(JSON.stringify({ changes: Object.fromEntries(this.#changes) }));
    this.#changes.clear();
    this.#isIdle = false;
    this.#after(SILENT_MS, () => this.#fail());
  }

  #hear(statuses) {
    this.#hasWorked = true;
    this.#onStatuses(statuses.map((status) => ({ ...status, ...this.#changes.get(status.name) })));
    if (this.#changes.size) return this.#ask();
    this.#isIdle = true;
    this.#after(POLL_MS, () => this.#ask());
  }

  #fail() {
    this.#socket.onclose = null;
    this.#socket.close();
    this.#isIdle = false;
    if (this.#hasWorked) this.#onTrouble(NO_ANSWER);
    this.#after(RETRY_MS, () => this.#retry());
  }

  /** By HTTP first: a socket does not tell why it failed, and Firefox holds it back after each failure. */
  async #retry() {
    this.#probe ??= isServerUp().finally(() => (this.#probe = null));
    // With no answer, MJPEG tabs may be holding every connection, and a socket would still get through.
    const isUp = await Promise.race([this.#probe, new Promise((wake) => setTimeout(wake, RETRY_MS))]);
    this.#onTrouble(isUp && !this.#hasWorked ? "A proxy may be blocking WebSockets" : NO_ANSWER);
    if (isUp === false) return this.#after(RETRY_MS, () => this.#retry());
    this.#changes.clear(); // they were not seen to work, and must not arrive as a surprise
    this.#connect();
  }
}

/** It has no time limit, which would close the browser's sign-in box. */
async function isServerUp() {
  const response = await fetch(address("feeds.json"), { method: "HEAD" }).catch(() => null);
  if (response?.status === 401) location.reload(); // to the sign-in form
  return Boolean(response?.ok);
}
