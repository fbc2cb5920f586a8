// A feed's controls. Their names, ranges and help are the server's JSON Schema of them.

import { copyText, fromTemplate, write } from "./dom.js";
import { SETUP } from "./server.js";
import { makeDraggable } from "./slider.js";

const HALF_THUMB = 8; // pixels
const COPIED_MS = 1500;

const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export class Controls {
  #panel;
  #rows;
  #status = null; // the last that was heard

  constructor(panel, change) {
    this.#panel = panel;
    this.#rows = Object.entries(SETUP.controls).map(([name, schema]) => makeRow(name, schema, change));
    panel.querySelector(".controls").append(...this.#rows.map(({ root }) => root));
    panel.querySelector(".reset").onclick = () => change(this.#status.first_controls);

    const copy = panel.querySelector(".copy");
    const label = copy.textContent;
    copy.onclick = () => {
      write(copy, copyText(panel.querySelector(".command")) ? "Copied" : "Copy it by hand");
      setTimeout(() => write(copy, label), COPIED_MS);
    };
  }

  /** With no status they look disabled, but are not, which would take their focus away. */
  show(status) {
    this.#panel.ariaDisabled = !status;
    if (!status) return;
    this.#status = status;
    for (const { name, show } of this.#rows) show(status[name]);
    write(this.#panel.querySelector(".command"), `streamer INPUT OUTPUT ${status.flags}`.trim());
  }
}

function makeRow(name, schema, change) {
  const root = fromTemplate(schema.enum ? "choice" : "number");
  const input = root.querySelector("input, select");
  input.name = name;
  input.ariaLabel = sentence(name.replaceAll("_", " "));
  input.ariaDescription = sentence(schema.description);
  write(root.querySelector(".name"), input.ariaLabel);
  write(root.querySelector(".help"), input.ariaDescription);

  if (schema.enum) {
    input.append(...schema.enum.map((choice) => new Option(sentence(choice), choice)));
  } else {
    Object.assign(input, { min: schema.minimum, max: schema.maximum });
    makeDraggable(input, input.parentElement, input, HALF_THUMB);
  }

  let shown;
  function show(value) {
    if (value === shown) return; // or an open list would lose its place
    input.value = shown = value;
    const sign = schema.minimum < 0 && value > 0 ? "+" : "";
    if (!schema.enum) write(root.querySelector(".value"), sign + value.toFixed(2));
  }
  input[schema.enum ? "onchange" : "oninput"] = () => {
    const value = schema.enum ? input.value : input.valueAsNumber;
    if (value !== shown) change({ [name]: value });
    show(value);
  };
  return { name, root, show };
}
