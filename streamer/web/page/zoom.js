// Zooms and pans a large picture, by fingers, mouse and keys. stage.css does the geometry.

import { write } from "./dom.js";

const MOST = 16;
const STEP = 2; // of a button or a key
const WHEEL_PIXELS = 300; // that double the size
const DOUBLE_CLICK_MS = 500;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ARROW_PIXELS = 60;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Zoom {
  #stage;
  #scale = 1;
  #pointers = new Map(); // where each was last
  #listening = null;

  /** `onPinch` is called even while it is disabled. */
  constructor(stage, onPinch) {
    this.#stage = stage;
    stage.querySelector(".zoom-in").onclick = () => this.#move(STEP);
    stage.querySelector(".zoom-out").onclick = () => this.#move(1 / STEP);
    stage.onpointerdown = (event) => {
      if (event.isPrimary) this.#pointers.clear();
      if (event.button || event.target.closest("button")) return;
      this.#pointers.set(event.pointerId, event);
      if (this.#pointers.size > 1) onPinch();
    };
    stage.onpointerup = stage.onpointercancel = ({ pointerId }) => this.#pointers.delete(pointerId);
  }

  setEnabled(isEnabled) {
    this.#listening?.abort();
    this.#move(0);
    if (!isEnabled) return;
    this.#listening = new AbortController();
    const options = { signal: this.#listening.signal, passive: false };
    const since = performance.now();
    addEventListener("pointermove", (event) => this.#follow(event), options);
    addEventListener("keydown", (event) => this.#press(event), options);
    this.#stage.addEventListener("wheel", (event) => this.#roll(event), options);
    const toggle = (event) => {
      const isWhatEnlargedIt = event.timeStamp < since + DOUBLE_CLICK_MS;
      if (!isWhatEnlargedIt) this.#move(this.#scale > 1 ? 0 : STEP ** 2, event);
    };
    this.#stage.querySelector(".after").addEventListener("dblclick", toggle, options);
  }

  #follow(now) {
    const last = this.#pointers.get(now.pointerId);
    if (!now.buttons) this.#pointers.delete(now.pointerId); // it was let go outside the stage
    if (!last || !now.buttons) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== last);
    if (!other && last.target.matches(".handle")) return;
    this.#pointers.set(now.pointerId, { x: now.x, y: now.y, target: last.target });
    if (!other) return this.#move(1, last, now);
    const span = ({ x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
    const middle = ({ x, y }) => ({ x: (x + other.x) / 2, y: (y + other.y) / 2 });
    this.#move(span(now) / span(last), middle(last), middle(now));
  }

  #roll(event) {
    event.preventDefault();
    const gain = event.ctrlKey ? 4 : 1; // a pinch on a touchpad comes as a slow wheel with Ctrl
    this.#move(2 ** ((-gain * event.deltaY) / WHEEL_PIXELS), event);
  }

  #press({ key, target, ctrlKey, metaKey, altKey }) {
    if (ctrlKey || metaKey || altKey) return;
    const factor = { "+": STEP, "=": STEP, "-": 1 / STEP, 0: 0 }[key];
    if (factor !== undefined) this.#move(factor);
    if (key in ARROWS && !target.matches("input, select")) {
      const [x, y] = ARROWS[key].map((way) => way * ARROW_PIXELS);
      this.#move(1, { x: 0, y: 0 }, { x, y });
    }
  }

  /** Scales by `factor`, and brings what was at the point `from` to the point `to`, as near as it can. */
  #move(factor, from = this.#middle(), to = from) {
    const box = (selector) => this.#stage.querySelector(selector).getBoundingClientRect();
    const before = box(".after");
    this.#scale = clamp(this.#scale * factor, 1, MOST);
    this.#stage.style.setProperty("--zoom", this.#scale);
    write(this.#stage.querySelector(".level"), `${Number(this.#scale.toFixed(1))}×`);
    const [after, view] = [box(".after"), box(".view")];
    for (const [axis, length] of Object.entries({ x: "width", y: "height" })) {
      const edge = to[axis] - ((from[axis] - before[axis]) / before[length]) * after[length];
      const hidden = after[length] - view[length];
      const pan = hidden > 1 ? clamp((view[axis] - edge) / hidden, 0, 1) : 0.5;
      this.#stage.style.setProperty(`--pan-${axis}`, pan);
    }
  }

  #middle() {
    const { x, y, width, height } = this.#stage.getBoundingClientRect();
    return { x: x + width / 2, y: y + height / 2 };
  }
}
