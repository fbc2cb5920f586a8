// Fetches a feed's frames one by one, each with its original, and draws them.

import { SILENT_MS, feedPath, openSocket } from "./server.js";

const DEAD_MS = 3 * SILENT_MS; // a large frame on a slow link is late, and must still get through

export class Picture {
  isFullSize = false;
  isMoving = false;
  shown = null; // the JPEG on the screen, and its time
  #name;
  #stage;
  #onFrame;
  #socket = null;
  #heard = 0;
  #snapshot = null; // one that is wanted: how to save it, and whether the server has been asked

  constructor(name, stage, onFrame) {
    this.#name = name;
    this.#stage = stage;
    this.#onFrame = onFrame;
  }

  /** Call often. */
  tend(isWanted) {
    const silence = performance.now() - this.#heard;
    if (silence > SILENT_MS) this.isMoving = false;
    if (!isWanted || silence > DEAD_MS) this.#disconnect();
    if (isWanted && !this.#socket) this.#connect();
  }

  /** The frame on the screen: at full size, unless the server can no longer give that. */
  snapshot(save) {
    if (this.isMoving) this.#snapshot ??= { save };
    else save(this.shown.jpeg);
  }

  #connect() {
    const socket = (this.#socket = openSocket(feedPath(this.#name, "ws")));
    this.#heard = performance.now();
    socket.binaryType = "arraybuffer";
    socket.onopen = () => this.#askForNext();
    socket.onmessage = ({ data }) => this.#receive(socket, data);
    socket.onclose = () => socket === this.#socket && this.#disconnect();
  }

  #disconnect() {
    this.#socket?.close();
    this.#socket = null;
    this.isMoving = false;
    this.#giveSnapshot();
  }

  #askForNext() {
    const width = this.isFullSize ? null : Math.ceil(this.#stage.clientWidth * devicePixelRatio);
    this.#socket.send(JSON.stringify({ width }));
  }

  async #receive(socket, data) {
    const split = 4 + new DataView(data).getUint32(0);
    const jpegs = [data.slice(4, split), data.slice(split)]
      .filter((bytes) => bytes.byteLength)
      .map((bytes) => new Blob([bytes], { type: "image/jpeg" }));
    const bitmaps = await Promise.all(jpegs.map((jpeg) => createImageBitmap(jpeg)));
    if (socket === this.#socket) this.#take(jpegs[0], bitmaps);
    for (const bitmap of bitmaps) bitmap.close();
  }

  #take(jpeg, [after, before]) {
    this.#heard = performance.now();
    if (this.#snapshot && !this.#snapshot.isAsked) {
      this.#snapshot.isAsked = true;
      return this.#socket.send(JSON.stringify({ step_back: true }));
    }
    this.#askForNext();
    draw(this.#stage.querySelector(".after"), after);
    if (before) draw(this.#stage.querySelector(".before canvas"), before);
    this.#stage.style.setProperty("--aspect", after.width / after.height);
    this.#stage.dataset.shows = before ? "pair" : "result";
    this.shown = { jpeg, time: new Date() };
    this.isMoving = true;
    this.#giveSnapshot();
    this.#onFrame();
  }

  #giveSnapshot() {
    this.#snapshot?.save(this.shown.jpeg);
    this.#snapshot = null;
  }
}

function draw(canvas, bitmap) {
  const { width, height } = bitmap;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
}
