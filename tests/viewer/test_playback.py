"""`render --out FILE.html`: what the file holds, and that a browser plays it with no network."""

import base64
import re
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import zstandard
from workbench_driver import wait_for

import linkwright as lw
from linkwright.viewer.playback import playback_html


def recording_in(html):
    """viser's recording: a length, then compressed: a length, the messages with their times, and arrays."""
    packed = base64.b64decode(re.search(r'__VISER_EMBED_DATA__="([^"]*)"', html)[1])
    content = zstandard.decompress(packed[8:])
    return msgspec.msgpack.decode(content[8 : 8 + int.from_bytes(content[:8], "little")])


def test_the_playback_turns_a_link_as_the_run_does(shop, command, tmp_path):
    gait = {"kind": "sine", "amplitude": [1.2], "omega": 2.0}
    lw.simulate(shop.rotor({"controller": gait, "duration": 2.0})).save(tmp_path / "run.npz")
    assert command("render", tmp_path / "run.npz", "--out", tmp_path / "run.html", "--speed", 0.5, "--fps", 10)[0] == 0
    html = (tmp_path / "run.html").read_text()
    turns = [
        (time, 2 * np.arctan2(message["wxyz"][3], message["wxyz"][0]))
        for time, message in recording_in(html)["messages"]
        if message["type"] == "SetOrientationMessage" and message["name"] == "/view/robot/1" and time
    ]
    times, angles = np.transpose(turns)
    assert times == pytest.approx(np.arange(1, 41) / 10)
    assert angles == pytest.approx(1.2 * np.sin(2.0 * 0.5 * times), abs=1e-4)
    assert "each second here is 0.5 s" in html


def test_the_caption_gives_a_changed_speed_and_sparse_frames_and_keeps_a_name_as_text():
    run = lw.simulate(replace(lw.load("pendulum", {"duration": 0.5}), name="</title><script>x</script>"))
    html = playback_html(run, max_poses=10)
    assert "each second here is 0.1 s" in html and "a frame every" in html
    assert "<script>x" not in html and html.count("&lt;script&gt;x") == 2
    assert "a frame every" not in playback_html(run)


@pytest.mark.slow
def test_a_browser_plays_it_with_no_network(page, tmp_path):
    path = tmp_path / "snake.html"
    lw.render(lw.simulate(lw.load("two-link-snake")), path)
    page.set_viewport_size({"width": 400, "height": 300})  # drawing in software is slow
    page.context.set_offline(True)
    page.goto(path.as_uri())
    page.locator("canvas").first.wait_for()
    middle = {"x": 0, "y": 150, "width": 400, "height": 50}
    pictures = set()
    wait_for(lambda: pictures.add(page.screenshot(clip=middle)) or len(pictures) > 4)
    assert page.requests == [path.as_uri()]
