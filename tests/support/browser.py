"""A real Chromium, for the tests of the page."""

import os

from selenium import webdriver

from tests.support.rig import program

FLAGS = [
    "headless",
    "disable-gpu",
    "disable-quic",
    "disable-dev-shm-usage",
    "disable-background-networking",
    "disable-component-update",
    "disable-sync",
    "no-first-run",
    # Two names for this machine, as a browser would see a box on the LAN and another site. No others.
    "host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium", "CHROMIUM")
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in FLAGS + ["no-sandbox"] * is_root:
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(options, webdriver.ChromeService(program("chromedriver", "CHROMEDRIVER")))

    def resize(self, width, height, is_phone=False):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1 + is_phone, "mobile": is_phone}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": is_phone})

    def swipe(self, element, across, down):
        """With a finger, from the element's middle."""
        box = self.execute_script("return arguments[0].getBoundingClientRect()", element)
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        steps = [("touchMove" if step else "touchStart", step / 8) for step in range(9)]
        for kind, share in steps:
            points = [{"x": x + across * share, "y": y + down * share}]
            self.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        self.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def all(self, selector):
        return self.find_elements("css selector", selector)

    def texts(self, selector):
        return [element.text for element in self.all(selector)]

    def kill(self):
        self.quit()
