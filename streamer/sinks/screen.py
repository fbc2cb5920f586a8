"""The window's child process. It must not import PyAV, beside which OpenCV's windows hang on Linux."""

import cv2
import numpy as np

WINDOW = "streamer"
LARGEST = 1280, 720  # at first; the user may resize it
FONT = cv2.FONT_HERSHEY_SIMPLEX


class Screen:
    def open(self, title: str, width: int, height: int) -> None:
        cv2.namedWindow(WINDOW, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO | cv2.WINDOW_GUI_NORMAL)
        cv2.setWindowTitle(WINDOW, title)
        scale = min(LARGEST[0] / width, LARGEST[1] / height, 1)
        cv2.resizeWindow(WINDOW, round(width * scale), round(height * scale))
        self._was_visible = False

    def show(self, rgb: np.ndarray, caption: str) -> list[str]:
        """Returns the keys pressed since the last call. Closing the window counts as Q."""
        is_visible = _is_visible()
        if self._was_visible and not is_visible:
            return ["q"]
        self._was_visible = is_visible
        pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        if caption:
            _draw_caption(pixels, caption)
        cv2.imshow(WINDOW, pixels)
        # Plain `waitKey` reports the left arrow as Q. The upper half holds modifiers.
        codes = [code & 0xFFFF for code in iter(lambda: cv2.waitKeyEx(1), -1)]
        return [chr(code).lower() for code in codes if code < 128]


def _is_visible() -> bool:
    try:
        return cv2.getWindowProperty(WINDOW, cv2.WND_PROP_VISIBLE) >= 1
    except cv2.error:  # as Qt's backend answers once the last window is closed
        return False


def _draw_caption(pixels: np.ndarray, caption: str) -> None:
    scale, lines = pixels.shape[1] / 1400, caption.splitlines()
    thickness = max(round(1.5 * scale), 1)
    (_, height), _ = cv2.getTextSize(lines[0], FONT, scale, thickness)
    pixels[-2 * height * len(lines) :] //= 3
    for row, line in enumerate(reversed(lines)):
        corner = height // 2, len(pixels) - height * 2 // 3 - 2 * height * row
        cv2.putText(pixels, line, corner, FONT, scale, (255, 255, 255), thickness, cv2.LINE_AA)
