export function fromTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

/** Names and messages are only ever set as text, so they cannot become markup. */
export function write(element, text) {
  // Writing the same text again would have it read aloud again, and undo a selection.
  if (element.textContent !== text) element.textContent = text;
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Returns whether it could. `navigator.clipboard` is missing from a page that came over plain HTTP. */
export function copyText(element) {
  getSelection().selectAllChildren(element);
  return document.execCommand("copy");
}
