// One feed: its picture, state, figures and buttons.

import { Controls } from "./controls.js";
import { download, fromTemplate, write } from "./dom.js";
import { Picture } from "./picture.js";
import { address, feedPath } from "./server.js";
import { addWipe } from "./wipe.js";
import { Zoom } from "./zoom.js";

const STATES = {
  starting: { label: "Starting", notice: "Starting…" },
  live: { label: "Live", notice: "Connecting…" },
  overloaded: { label: "Overloaded", notice: "Connecting…" },
  down: { label: "Down", notice: "No signal" },
  ended: { label: "Ended", notice: "Ended" },
  unknown: { label: "Unknown", notice: "No connection" },
};
const ROOM_FOR_CONTROLS = matchMedia("(min-height: 36rem)");

export class Card {
  root = fromTemplate("feed");
  #picture;
  #zoom;
  #controls;
  #observer;
  #isLarge;
  #isLive = false;
  #isInView = false;

  constructor(name, change) {
    this.name = name;
    this.hash = `#${encodeURIComponent(name)}`;
    this.root.ariaLabel = name;
    this.root.dataset.state = "unknown";
    write(this.#part("h2"), name);
    this.#part(".mjpeg").href = address(feedPath(name, "mjpeg"));

    const stage = this.#part(".stage");
    const enlarge = () => this.#isLarge || (location.hash = this.hash);
    this.#picture = new Picture(name, stage, () => this.#showNotice());
    this.#zoom = new Zoom(stage, enlarge);
    this.#controls = new Controls(this.#part(".panel"), change);
    addWipe(name, stage);
    this.#part(".after").onclick = enlarge;
    this.#part(".snapshot").onclick = () => this.#saveSnapshot();
    this.#part(".adjust").onclick = () => this.#openPanel(this.#part(".panel").hidden);

    this.#observer = new IntersectionObserver((changes) => {
      this.#isInView = changes.at(-1).isIntersecting;
      this.tend();
    });
    this.#observer.observe(stage);
  }

  /** With no status, the server is out of reach. */
  show(status) {
    const isLive = (this.#isLive = status?.state === "live");
    const state = isLive && status.patience > 1 ? "overloaded" : (status?.state ?? "unknown");
    this.root.dataset.state = state;
    write(this.#part(".state"), STATES[state].label);
    write(this.#part(".fps"), isLive ? `${status.fps.toFixed(1)} fps` : "–");
    write(this.#part(".delay"), isLive ? `${Math.round(status.delay_ms)} ms` : "–");
    write(this.#part(".dropped"), status?.dropped.toLocaleString() ?? "–");
    write(this.#part(".problems"), status?.problems.join("\n") ?? "");
    this.#controls.show(status);
    this.tend();
  }

  setLarge(isLarge) {
    if (isLarge === this.#isLarge) return;
    const wasLarge = this.#isLarge;
    this.#isLarge = this.#picture.isFullSize = isLarge;
    this.#zoom.setEnabled(isLarge);
    this.root.classList.toggle("large", isLarge);
    this.#openPanel(isLarge && ROOM_FOR_CONTROLS.matches);
    const link = this.#part(".enlarge");
    link.href = isLarge ? "#" : this.hash;
    write(link, isLarge ? "All feeds" : "Enlarge");
    if (!wasLarge || location.hash) return;
    requestAnimationFrame(() => {
      const focused = document.activeElement;
      if (focused === document.body || !focused.offsetParent) link.focus(); // for one that is now hidden
      this.root.scrollIntoView({ block: "nearest" });
    });
  }

  /** Only a picture that can be seen is asked for. */
  tend() {
    this.#picture.tend(this.#isLive && this.#isInView && !document.hidden);
    this.#showNotice();
  }

  remove() {
    this.#observer.disconnect();
    this.#zoom.setEnabled(false);
    this.#picture.tend(false);
    this.root.remove();
  }

  #part(selector) {
    return this.root.querySelector(selector);
  }

  #showNotice() {
    write(this.#part(".notice"), this.#picture.isMoving ? "" : STATES[this.root.dataset.state].notice);
    this.#part(".snapshot").ariaDisabled = !this.#picture.shown;
  }

  #openPanel(isOpen) {
    this.#part(".panel").hidden = !isOpen;
    this.#part(".adjust").ariaExpanded = isOpen;
  }

  #saveSnapshot() {
    if (!this.#picture.shown) return;
    const { time } = this.#picture.shown;
    const local = time.toLocaleString("sv").replaceAll(":", "-"); // Swedish puts the year first
    this.#picture.snapshot((jpeg) => download(jpeg, `${this.name} ${local}.jpg`));
  }
}
