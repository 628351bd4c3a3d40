"""Drives `linkwright gui --web` as its user does: the command in a process of its own, and the page in Chromium."""

import io
import re
import signal
import subprocess
import sys
import time

import numpy as np
from PIL import Image
from scipy import ndimage

import linkwright as lw

PATIENCE = 90  # s
CHROMIUM_FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"]
PANEL_WIDTH = 400  # pixels


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


class Server:
    """The command, with `folder` as its working folder."""

    def __init__(self, folder, *arguments):
        self.folder = folder
        self._log = folder / "errors.log"
        with self._log.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "linkwright", "gui", "--web", "--port", "0", *map(str, arguments)],
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        wait_for(lambda: "is at http" in self.errors or self.process.poll() is not None)
        assert "is at http" in self.errors, self.errors
        self.url, port = re.search(r"(http://\S+:(\d+)/)", self.errors).groups()
        self.port = int(port)

    @property
    def errors(self):
        return self._log.read_text()

    def interrupt(self):
        """Press Ctrl-C, see that it ends cleanly, and return its output."""
        self.process.send_signal(signal.SIGINT)
        output, _ = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0 and "Traceback" not in self.errors, self.errors
        return output

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Tab:
    """The page of a server."""

    def __init__(self, page, server):
        self.page = page
        self.server = server
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(server.url)
        page.add_style_tag(content=".mantine-Notifications-root { display: none }")  # it warns of software rendering

    def part(self, name):
        return self.page.locator(f'[data-part="{name}"]')

    def sees(self, part, text):
        self.part(part).filter(has_text=re.compile(re.escape(text))).first.wait_for(state="attached")

    def lacks(self, part):
        self.part(part).first.wait_for(state="detached")

    def click(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def go_to(self, tab):
        self.page.get_by_role("tab", name=tab).click()

    def field(self, label):
        """The input in the row with that label."""
        row = self.page.locator("label", has_text=re.compile(f"^{re.escape(label)}$")).first
        return row.locator("xpath=following::input[not(@type='hidden')][1]")

    def type(self, label, value):
        self.field(label).fill(str(value))
        self.field(label).blur()

    def choose(self, label, option):
        self.field(label).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def _saved(self, button, suffix):
        before = set(self.server.folder.glob(f"*{suffix}"))
        self.click(button)
        (path,) = wait_for(lambda: set(self.server.folder.glob(f"*-[0-9]*{suffix}")) - before)
        return path

    def saved_run(self):
        """The simulation's state, as the page saves it."""
        return lw.load_run(self._saved("Save run", ".npz"))

    def saved_scenario(self):
        return lw.load(self._saved("Save scenario", ".toml"))

    def spots(self, is_wanted, least_pixels=12):
        """Return the (x, y) of a pixel deep in each patch of the view for which `is_wanted(r, g, b)`, largest first."""
        image = np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), dtype=int)
        wanted = is_wanted(*np.moveaxis(image[:, :-PANEL_WIDTH], -1, 0))
        labels, count = ndimage.label(wanted)
        sizes = ndimage.sum_labels(wanted, labels, range(1, count + 1))
        large = [1 + index for index in np.argsort(-sizes) if sizes[index] >= least_pixels]
        depth = ndimage.distance_transform_edt(wanted)
        return [np.array(ndimage.maximum_position(depth, labels, label)[::-1], dtype=float) for label in large]

    @staticmethod
    def centre_of(locator):
        locator.scroll_into_view_if_needed()
        box = locator.bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def drag(self, start, shift, release=True):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*(start + shift), steps=4)
        if release:
            mouse.up()
