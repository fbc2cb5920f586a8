// What the page knows of the server, and its one connection for statuses and controls.

export const SETUP = JSON.parse(document.body.dataset.setup);
export const SILENT_MS = 5000; // without an answer, after which nothing may pass for live
const POLL_MS = 500;
const RETRY_MS = 1000;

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
  #isProbing = false;
  #failures = 0; // in a row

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
    // Longer, as Firefox holds a socket back after failures, and for longer each time that one is given up.
    this.#after(4 * SILENT_MS, () => this.#fail());
  }

  #ask() {
    this.#socket.send(JSON.stringify({ changes: Object.fromEntries(this.#changes) }));
    this.#changes.clear();
    this.#isIdle = false;
    this.#after(SILENT_MS, () => this.#fail());
  }

  #hear(statuses) {
    this.#failures = 0;
    this.#onStatuses(statuses.map((status) => ({ ...status, ...this.#changes.get(status.name) })));
    if (this.#changes.size) return this.#ask();
    this.#isIdle = true;
    this.#after(POLL_MS, () => this.#ask());
  }

  #fail() {
    this.#socket.onclose = null;
    this.#socket.close();
    this.#isIdle = false;
    if (!this.#failures++) this.#onTrouble("The server does not answer");
    this.#after(RETRY_MS, () => {
      this.#changes.clear(); // they were not seen to work, and must not arrive as a surprise
      this.#probe();
      this.#connect();
    });
  }

  /** A socket does not tell why it failed. No time limit here, which would close a sign-in box. */
  async #probe() {
    if (this.#isProbing) return;
    this.#isProbing = true;
    const response = await fetch(address("feeds.json"), { method: "HEAD" }).catch(() => null);
    this.#isProbing = false;
    if (response?.status === 401) return location.reload(); // to the sign-in form
    if (this.#failures < 3) return;
    this.#onTrouble(response?.ok ? "A proxy may be blocking WebSockets" : "The server does not answer");
  }
}
