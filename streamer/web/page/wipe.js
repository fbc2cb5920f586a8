// The line between the original and the result. Each browser remembers its own.

import { makeDraggable } from "./slider.js";

const FIRST_PERCENT = 30;

export function addWipe(name, stage) {
  const input = stage.querySelector(".wipe");
  const key = `wipe ${name}`;

  function show() {
    input.ariaValueText = `${Math.round(input.value)}% before`;
    stage.style.setProperty("--wipe", `${input.value}%`);
  }

  input.value = ifStorageIsAllowed(() => localStorage.getItem(key)) ?? FIRST_PERCENT;
  show();
  input.oninput = () => {
    show();
    ifStorageIsAllowed(() => localStorage.setItem(key, input.value));
  };
  makeDraggable(input, stage.querySelector(".handle"), stage.querySelector(".view"));
}

function ifStorageIsAllowed(act) {
  try {
    return act();
  } catch {
    return null;
  }
}
