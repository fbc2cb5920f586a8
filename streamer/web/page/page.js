// Keeps a card for each of the server's feeds, and shows them all or one large.

import { Card } from "./card.js";
import { write } from "./dom.js";
import { Server } from "./server.js";

const main = document.querySelector("main");
const overall = document.querySelector("#overall");
const cards = new Map();
const server = new Server(showStatuses, showTrouble);

function showStatuses(statuses) {
  for (const [name, card] of cards) {
    if (statuses.some((status) => status.name === name)) continue;
    card.remove();
    cards.delete(name);
  }
  statuses.forEach((status, place) => {
    const { name } = status;
    if (!cards.has(name)) cards.set(name, new Card(name, (controls) => server.change(name, controls)));
    const card = cards.get(name);
    // Only if it must move, which takes its focus away.
    if (main.children[place] !== card.root) main.insertBefore(card.root, main.children[place]);
    card.show(status);
  });
  const live = statuses.filter(({ state }) => state === "live").length;
  write(overall, `${live} of ${statuses.length} live`);
  document.body.classList.remove("in-trouble");
  arrange();
}

function showTrouble(message) {
  for (const card of cards.values()) card.show(null);
  write(overall, message);
  document.body.classList.add("in-trouble");
}

/** The large feed is named in the address, so that Back leaves it and a bookmark keeps it. */
function arrange() {
  const isAlone = cards.size === 1;
  const large = [...cards.values()].find((card) => isAlone || card.hash === location.hash);
  document.body.classList.toggle("has-large", Boolean(large));
  document.title = large ? `${large.name} – streamer` : "streamer";
  for (const card of cards.values()) card.setLarge(card === large);
}

addEventListener("hashchange", arrange);
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && location.hash) location.hash = "";
});
document.onvisibilitychange = () => cards.forEach((card) => card.tend());
