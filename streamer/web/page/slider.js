const SLOP = 8; // pixels that a finger may stray before it counts as dragging

/**
 * Dragging `grip` moves the range `input`, which spans the box of `track` less `inset` at each end.
 *
 * A browser's own slider moves as a finger lands, even if that is to scroll or pinch. So the input takes
 * only keys, and a finger counts once it is alone and goes sideways.
 */
export function makeDraggable(input, grip, track, inset = 0) {
  function moveTo(x) {
    const { left, width } = track.getBoundingClientRect();
    const share = (x - left - inset) / (width - 2 * inset);
    input.value = Number(input.min) + share * (input.max - input.min);
    input.dispatchEvent(new Event("input"));
  }

  grip.onmousedown = (event) => {
    event.preventDefault();
    input.focus({ preventScroll: true, focusVisible: false });
  };
  grip.onpointerdown = (start) => {
    if (start.button || !start.isPrimary) return;
    let isDrag = start.pointerType === "mouse";
    if (isDrag) moveTo(start.x);

    function follow({ x, y }) {
      isDrag ||= Math.abs(x - start.x) > Math.max(SLOP, 2 * Math.abs(y - start.y));
      if (isDrag) moveTo(x);
    }
    const gesture = new AbortController();
    const options = { capture: true, signal: gesture.signal };
    addEventListener("pointermove", follow, options);
    for (const end of ["pointerup", "pointercancel", "pointerdown"]) {
      addEventListener(end, () => gesture.abort(), options);
    }
  };
}
