// Names and messages are only ever set as `textContent`, so they cannot become markup.

const QUERY = new URL(import.meta.url).search; // the token, if there is one
const POLL_MS = 1000;
const SILENT_MS = 5000; // after which a connection counts as dead
const FIRST_WIPE = 30;
const STATES = {
  starting: "Starting",
  live: "Live",
  overloaded: "Live, overloaded",
  down: "Down",
  ended: "Ended",
  unknown: "Unknown",
};

const cards = new Map();

function address(path) {
  // Not `location`, which may hold a user name and password that `fetch` refuses.
  return new URL(path + QUERY, location.origin + location.pathname);
}

async function ask(url, options) {
  const response = await fetch(url, { signal: AbortSignal.timeout(SILENT_MS), ...options });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

function write(element, text) {
  // Writing the same text again would have it read aloud again, and undo a selection.
  if (element.textContent !== text) element.textContent = text;
}

function draw(canvas, picture) {
  canvas.width = picture.width;
  canvas.height = picture.height;
  canvas.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
}

/** A finger moves a slider as it lands. If it then scrolls the page, that is undone. */
function onSlide(slider, act) {
  let before;
  slider.oninput = act;
  slider.onpointerdown = () => (before = slider.value);
  slider.onpointercancel = () => {
    slider.value = before;
    act();
  };
}

class Card {
  #socket = null;
  #heard = 0; // when the socket last gave a sign of life
  #isInView = false;
  #isSending = false;
  #touched = -Infinity; // when a change of strength was last on its way

  constructor(name, number) {
    this.name = name;
    this.root = document.querySelector("template").content.firstElementChild.cloneNode(true);
    this.part("h2").textContent = name;
    this.part("h2").id = `feed-${number}`;
    this.root.setAttribute("aria-labelledby", `feed-${number}`);
    for (const suffix of ["jpg", "mjpeg"]) this.part(`.${suffix}`).href = this.url(suffix);

    this.wipe = this.part(".wipe");
    this.moveWipe(localStorage.getItem(`wipe ${name}`) ?? FIRST_WIPE);
    onSlide(this.wipe, () => {
      this.moveWipe(this.wipe.value);
      localStorage.setItem(`wipe ${name}`, this.wipe.value);
    });
    this.strength = this.part(".strength");
    onSlide(this.strength, () => this.sendStrength());

    new IntersectionObserver((changes) => {
      this.#isInView = changes.at(-1).isIntersecting;
      this.tendSocket();
    }).observe(this.part(".stage"));
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  url(suffix) {
    return address(`feeds/${encodeURIComponent(this.name)}.${suffix}`);
  }

  moveWipe(percent) {
    this.wipe.value = percent;
    this.wipe.ariaValueText = `${Math.round(percent)}% before`;
    this.root.style.setProperty("--wipe", `${percent}%`);
  }

  /** One request at a time, so that they cannot overtake each other. */
  async sendStrength() {
    write(this.part(".percent"), `${this.strength.value}%`);
    if (this.#isSending) return;
    this.#isSending = true;
    for (let sent; sent !== this.strength.value; ) {
      sent = this.strength.value;
      const body = JSON.stringify({ strength: sent / 100 });
      // After a failure, the next status puts the slider back.
      await ask(this.url("json"), { method: "PATCH", body }).catch(() => {});
    }
    this.#isSending = false;
    this.#touched = performance.now();
  }

  /** `asked` is when the status was asked for. With no status, the server is out of reach. */
  show(status, asked) {
    this.status = status;
    const isLive = status?.state === "live";
    const state = isLive && status.patience > 1 ? "overloaded" : (status?.state ?? "unknown");
    this.root.dataset.state = state;
    write(this.part(".state"), STATES[state]);
    write(this.part(".fps"), isLive ? `${status.fps.toFixed(1)} fps` : "–");
    write(this.part(".delay"), isLive ? `${Math.round(status.delay_ms)} ms` : "–");
    write(this.part(".dropped"), status?.dropped.toLocaleString() ?? "–");
    write(this.part(".problems"), status?.problems.join("\n") ?? "");
    this.strength.disabled = !status;
    if (status && !this.#isSending && asked > this.#touched) {
      this.strength.value = Math.round(100 * status.strength);
      write(this.part(".percent"), `${this.strength.value}%`);
    }
    this.tendSocket();
  }

  /** Only a picture that can be seen is asked for, and one that has stopped must not pass for live. */
  tendSocket() {
    const isLive = this.status?.state === "live";
    const isWanted = isLive && this.#isInView && !document.hidden;
    if (!isWanted || performance.now() > this.#heard + SILENT_MS) {
      this.#socket?.close();
      this.#socket = null;
    }
    if (this.#socket) return;
    const reasons = { down: "No signal", ended: "Ended", starting: "Starting…", live: "Connecting…" };
    write(this.part(".notice"), reasons[this.status?.state] ?? "No connection");
    this.part(".stage").classList.remove("comparable");
    if (isWanted) this.connect();
  }

  connect() {
    const socket = (this.#socket = new WebSocket(this.url("ws").href.replace(/^http/, "ws")));
    const wish = () => {
      const width = Math.ceil(this.root.clientWidth * devicePixelRatio);
      socket.send(JSON.stringify({ width }));
    };
    this.#heard = performance.now();
    socket.binaryType = "arraybuffer";
    socket.onopen = wish;
    socket.onmessage = async ({ data }) => {
      const split = 4 + new DataView(data).getUint32(0);
      const jpegs = [data.slice(4, split), data.slice(split)].filter((jpeg) => jpeg.byteLength);
      const [after, before] = await Promise.all(jpegs.map((jpeg) => createImageBitmap(new Blob([jpeg]))));
      if (socket !== this.#socket) return;
      this.#heard = performance.now();
      wish();
      draw(this.part(".after"), after);
      if (before) draw(this.part(".before canvas"), before);
      this.part(".stage").classList.toggle("comparable", Boolean(before));
      write(this.part(".notice"), "");
    };
  }
}

function showAll(statuses, asked) {
  if (JSON.stringify(statuses.map(({ name }) => name)) !== JSON.stringify([...cards.keys()])) {
    if (cards.size) return location.reload(); // the server was started again, with other feeds
    statuses.forEach(({ name }, number) => cards.set(name, new Card(name, number)));
    document.querySelector("main").append(...[...cards.values()].map(({ root }) => root));
  }
  for (const status of statuses) cards.get(status.name).show(status, asked);
  const live = statuses.filter(({ state }) => state === "live").length;
  write(document.querySelector("#overall"), `${live} of ${statuses.length} live`);
}

async function poll() {
  const asked = performance.now();
  const statuses = await ask(address("feeds.json")).catch(() => null);
  setTimeout(poll, POLL_MS);
  if (statuses) return showAll(statuses, asked);
  for (const card of cards.values()) card.show(null);
  write(document.querySelector("#overall"), "The server does not answer");
}

document.onvisibilitychange = () => cards.forEach((card) => card.tendSocket());
poll();
