"""The reports of `check`, `audit` and `analyze` open with the robot moving."""

import io
import re
from html import unescape

import numpy as np
import pytest
from PIL import Image

import linkwright as lw
from linkwright.analysis import playback

SWING = {"duration": 0.1}


def report(result, folder):
    result.save(folder / "report.html")
    return (folder / "report.html").read_text()


@pytest.mark.parametrize("study", [lw.check, lw.audit, lw.analyze])
def test_the_playback_stands_under_the_verdict_and_above_every_plot(study, tmp_path):
    html = report(study(lw.load("pendulum", SWING)), tmp_path)
    above, below = html.partition("</head>")[2].split("<iframe")
    assert "<h1>" in above and not re.search("<h2|<img|<table", above)
    assert study is lw.analyze or 'class="banner"' in above
    played = unescape(re.search(r'srcdoc="([^"]*)"', below)[1])
    assert "0.1 s in the engine" in played and ("ghost is the theory" in played) == (study is lw.check)


def test_a_robot_that_cannot_be_drawn_costs_only_the_playback(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise ValueError("<mesh> has no faces")

    monkeypatch.setattr("linkwright.viewer.playback.playback_html", refuse)
    html = report(lw.check(lw.load("pendulum", SWING)), tmp_path)
    assert "The robot could not be drawn: &lt;mesh&gt; has no faces" in html
    assert "<iframe" not in html and "What was compared" in html


def test_a_playback_that_is_too_large_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "_MAX_BYTES", 1000)
    html = report(lw.check(lw.load("pendulum", SWING)), tmp_path)
    assert "The playback is left out" in html and "<iframe" not in html and "What was compared" in html


@pytest.mark.slow
def test_a_saved_report_moves_and_asks_for_nothing_outside_its_file(page, tmp_path):
    path = tmp_path / "report.html"
    lw.check(lw.load("two-link-snake")).save(path)
    errors = []
    page.on("websocket", lambda socket: page.requests.append(socket.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())
    box = page.locator("iframe").bounding_box()
    # Clear of the slider below, and of the notice about software WebGL at the left, both of which are coloured too.
    middle = {"x": box["x"] + 340, "y": box["y"] + 40, "width": 400, "height": box["height"] - 100}

    def robot_pixels():
        """The floor and the sky are grey, and the robot is coloured."""
        picture = Image.open(io.BytesIO(page.screenshot(clip=middle))).convert("RGB")
        return np.ptp(np.asarray(picture), axis=2) > 60

    seen = []
    for _ in range(60):
        if (pixels := robot_pixels()).sum() > 500:
            seen.append(pixels)
            # A scene that only fades in gains pixels. One that moves also leaves some.
            if (seen[0] & ~pixels).sum() > 0.2 * seen[0].sum():
                break
        page.wait_for_timeout(300)
    else:
        pytest.fail(f"the robot was seen in {len(seen)} screenshots, and did not move")
    assert page.requests == [path.as_uri()]
    assert not errors
