"""The workbench in Chromium. The simulation's state is read from the runs and scenarios that the page saves."""

import json
import time

import numpy as np
import pytest
from playwright.sync_api import expect
from workbench_driver import Server, Tab, wait_for

import linkwright as lw
from linkwright.trajectory.record import ARRAYS

pytestmark = pytest.mark.slow

PUCK = """<robot name="puck"><link name="{name}">
<inertial><mass value="{mass}"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
<visual><geometry><box size="0.4 0.4 0.4"/></geometry>
<material name="m"><color rgba="0.1 0.3 0.9 1"/></material></visual>
</link></robot>"""
SLIDER = """<robot name="slider"><link name="base"/>
<link name="cart">
<inertial><mass value="{mass}"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="rail" type="prismatic"><parent link="base"/><child link="cart"/><axis xyz="1 0 0"/>
<limit lower="-99" upper="99" effort="99" velocity="99"/></joint></robot>"""
IN_SPACE = ["--set", "world.ground=false", "--set", "world.gravity=[0,0,0]", "--set", "world.base=free"]


def blue(r, g, b):
    return (b > r + 60) & (b > g + 30)


def ghost_green(r, g, b):
    return (g > r + 25) & (g > b + 8)


def target_green(r, g, b):
    return (g > r + 70) & (g > b + 45)


def red(r, g, b):
    return (r > g + 80) & (r > b + 80) & (abs(g - b) < 25)


def orange(r, g, b):
    return (r > g + 25) & (g > b + 60)


def purple(r, g, b):
    return (r > g + 8) & (b > g + 20)


def yellow(r, g, b):
    return (abs(r - g) < 35) & (g > b + 90)


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(*arguments):
        servers.append(Server(tmp_path, *arguments))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


def assert_same_bits(run, other):
    for name in ARRAYS:
        assert np.array_equal(getattr(run, name), getattr(other, name)), name
    assert run.channels.keys() == other.channels.keys()
    for name, values in run.channels.items():
        assert np.array_equal(values, other.channels[name], equal_nan=True), name
    assert run.events == other.events


def test_a_session_that_is_paused_stepped_scrubbed_and_closed_equals_run_to_the_bit(serve, page, tmp_path):
    scenario = lw.load("two-link-snake", {"duration": 12})
    server = serve("two-link-snake", "--set", "duration=12", "--speed", 0.01, "--out", "kept.npz")
    tab = Tab(page, server)
    tab.sees("status", "playing")
    tab.click("Pause")
    tab.sees("status", "paused")
    paused = tab.saved_run().time[-1]
    tab.click("Step")
    assert tab.saved_run().time[-1] == pytest.approx(paused + scenario.settings.engine.time_step)

    tab.click("Reset")
    tab.sees("status", "paused at 0 s")
    assert tab.saved_run().time.tolist() == [0]
    tab.type("Time (s)", 5)  # ahead of the engine
    tab.sees("status", "paused at 5")
    assert tab.saved_run().time[-1] == pytest.approx(5, abs=0.005)
    tab.type("Time (s)", 2)  # in its past, which loses nothing
    tab.sees("status", "paused at 2")
    assert tab.saved_run().time[-1] == pytest.approx(5, abs=0.005)

    page.goto("about:blank")
    tab = Tab(page, server)
    tab.sees("status", "paused at 2")
    tab.choose("Speed", "16×")
    tab.click("Play")
    tab.sees("status", "ended at 12 s")
    expect(tab.field("Time (s)")).to_have_value("12")
    assert set(page.requests) == {server.url}
    assert "two-link-snake after 12 s" in server.interrupt()
    assert_same_bits(lw.load_run(tmp_path / "kept.npz"), lw.simulate(scenario))


def test_a_builtin_is_picked_tuned_plotted_and_run_in_the_other_engine(serve, page, tmp_path):
    tab = Tab(page, server := serve("--speed", 16, "--tuned", "tuned.toml"))
    tab.sees("status", "purcell-swimmer")
    page.evaluate(
        """new MutationObserver(() => window.sawProgress ||= !!document.querySelector("progress"))
        .observe(document.body, {subtree: true, childList: true})"""
    )
    tab.choose("Open", "two-link-snake")
    tab.sees("status", "two-link-snake · ended")
    tab.choose("Engine", "mujoco")
    wait_for(lambda: tab.saved_scenario().settings.engine.backend == "mujoco")
    assert page.evaluate("window.sawProgress")

    tab.go_to("Tune")
    tab.drag(tab.centre_of(page.locator(".multi-slider-thumb").first), (-25, 0))
    tab.sees("edits", "controller.amplitude")
    assert 0 < tab.saved_scenario().settings.controller["amplitude"][0] < 0.6
    tab.type("amplitude.0 (alpha)", "4e-1")
    tab.field("length2").click()
    page.keyboard.press("Control+A")
    page.keyboard.type("0.25", delay=900)  # so slowly that it is first tried as 0
    tab.sees("edits", "parameters.length2 = 0.25")
    tab.sees("status", "ended")
    changes = {"engine.backend": "mujoco", "controller.amplitude": [0.4], "parameters.length2": 0.25}
    expected = lw.simulate(lw.load("two-link-snake", changes))
    assert_same_bits(tab.saved_run(), expected)

    tab.type("Duration (s)", -1)
    tab.sees("error", "duration")
    expect(tab.field("⚠ Duration (s) is still 6.28319")).to_have_value("-1")

    tab.go_to("Plot")
    tab.choose("Channel", "wheel_force")
    expect(page.locator(".u-title")).to_have_text("wheel_force (N)")
    link = expected.robot.tags[1].link
    tab.choose("Column", f"1 {link} y")
    expect(page.locator(".u-label")).to_have_text(["time (s)", f"1 {link} y"])
    expect(page.locator(".u-title")).to_have_text("wheel_force (N), in units of 0.001")
    plotted = "Object.values(window.__viserTestpoints.uplots)[0].chart.data.map(column => Array.from(column))"
    times, forces = wait_for(lambda: len(data := page.evaluate(plotted)) == 2 and data)
    truth = expected.channels["wheel_force"][:, 1, 1] / 0.001
    assert forces == pytest.approx(np.interp(times, expected.time, truth))
    assert (min(forces), max(forces)) == (truth.min(), truth.max())

    server.interrupt()
    assert_same_bits(lw.simulate(lw.load(tmp_path / "tuned.toml")), expected)


def test_a_robot_that_replaces_another_looks_as_it_does_in_a_new_tab(serve, page):
    tab = Tab(page, server := serve("pendulum", "--speed", 16))
    tab.sees("status", "ended")
    tab.choose("Open", "purcell-swimmer")
    tab.sees("status", "purcell-swimmer · ended")

    def middle_link():
        wait_for(lambda: len(tab.spots(blue, 300)) == 2)
        return tab.spots(orange, 300)[0]

    after_the_pendulum = middle_link()
    tab = Tab(page, server)
    wait_for(lambda: np.linalg.norm(middle_link() - after_the_pendulum) < 60)


def test_the_ghost_trail_contacts_and_forces_are_drawn_and_can_be_hidden(serve, page):
    tab = Tab(page, serve("two-link-snake", "--set", "duration=20", "--speed", 16))
    tab.sees("status", "ended")
    wait_for(lambda: tab.spots(blue, 500))
    overlays = {"Theory's ghost": ghost_green, "Contacts": orange, "Forces": red, "Trail": purple}
    for label, colour in overlays.items():
        shown = wait_for(lambda: len(tab.spots(colour)))  # noqa: B023
        page.get_by_label(label).click()
        wait_for(lambda: len(tab.spots(colour)) < shown)  # noqa: B023


def test_dragging_a_link_pushes_it_toward_the_pointer(serve, page, tmp_path):
    (tmp_path / "puck.urdf").write_text(PUCK.format(name="puck", mass=2))
    tab = Tab(page, serve("puck.urdf", *IN_SPACE, "--set", "duration=600"))
    tab.sees("status", "playing")
    tab.type("Pull (N)", "2e-4")
    (start,) = wait_for(lambda: tab.spots(blue, 3000))
    assert not tab.saved_run().velocity.any()
    tab.drag(start, (0, -330), release=False)
    tab.sees("status", "pulling 'puck' with 0.0002 N")
    time.sleep(1)
    page.mouse.up()
    expect(tab.part("status")).not_to_contain_text("pulling")
    time.sleep(0.5)

    run = tab.saved_run()
    assert "link 'puck' was first pushed" in [event.name for event in run.events]
    accelerations = np.diff(run.velocity, axis=0) / np.diff(run.time)[:, None]
    assert np.linalg.norm(accelerations, axis=1).max() == pytest.approx(0.0002 / 2)
    assert run.velocity[-1, 2] > 0.8 * np.linalg.norm(run.velocity[-1]) > 0  # up the screen is nearly up
    assert np.linalg.norm(accelerations[-1]) < 1e-9
    tab.sees("remark", "the ghost is hidden")


def test_dragging_a_target_moves_the_hand_after_it(serve, page):
    tab = Tab(page, serve("simian-reach", "--set", "duration=60", "--speed", 0.001))
    tab.sees("status", "playing")
    tab.click("Pause")
    page.get_by_label("Theory's ghost").click()
    tab.drag(wait_for(lambda: tab.spots(target_green, 100))[0], (0, 25))
    tab.sees("events", "controller.reach.targets.0 was first changed")
    tab.type("Time (s)", 9)
    tab.sees("status", "paused at 9")
    (target,) = tab.saved_scenario().settings.controller["reach"]["targets"]
    assert 0.03 < 0.7 - target[2] < 0.2
    assert np.linalg.norm(tab.saved_run().point("fl_tip")[-1] - target) < 0.01


def test_dragging_a_waypoint_starts_a_run_to_it(serve, page):
    follower = "controller={kind='path', speed=0.2, waypoints=[[0.2, 0.0]]}"
    tab = Tab(page, serve("differential-drive", "--set", follower, "--set", "duration=6", "--speed", 0.001))
    tab.sees("status", "playing")
    page.get_by_label("Theory's ghost").click()
    tab.drag(wait_for(lambda: tab.spots(target_green, 100))[0], (15, 0))
    tab.go_to("Tune")
    tab.sees("edits", "controller.waypoints")
    tab.type("Time (s)", 6)
    tab.sees("status", "ended")
    scenario = tab.saved_scenario()
    (waypoint,) = scenario.settings.controller["waypoints"]
    assert 0.005 < np.linalg.norm(np.subtract(waypoint, (0.2, 0))) < 0.05
    assert_same_bits(tab.saved_run(), lw.simulate(scenario))


def test_a_gait_is_dragged_optimised_checked_saved_and_run(serve, page):
    tab = Tab(page, serve("purcell-swimmer", "--speed", 16))
    tab.go_to("Gait")
    tab.click("Design by hand")
    tab.sees("status", "designing")

    def figures():
        cells = tab.part("figures").locator("td").all_inner_texts()
        return {label: float(text.split()[0]) for label, text in zip(cells[::2], cells[1::2], strict=True)}

    def shape_at(scenario, phase):
        return scenario.drive.gait.at(np.array([phase]))[0]

    circle = figures()
    handles = wait_for(lambda: len(spots := tab.spots(yellow, 30)) == 8 and spots)
    top, bottom = min(handles, key=lambda spot: spot[1]), max(handles, key=lambda spot: spot[1])
    pixels_per_radian = (bottom - top)[1] / (2 * np.sin(4 * np.pi / 9))
    tab.drag(top, (30, -20))
    wait_for(lambda: figures() != circle)
    dragged = tab.saved_scenario()
    wanted = np.array([np.cos(4 * np.pi / 9), np.sin(4 * np.pi / 9)]) + np.array([30, 20]) / pixels_per_radian
    assert shape_at(dragged, 4 * np.pi / 9) == pytest.approx(wanted, abs=0.05)
    assert shape_at(dragged, 0.0) == pytest.approx([1, 0], abs=1e-9)
    by_hand = figures()
    assert [by_hand["x"], by_hand["y"]] == pytest.approx(lw.simulate(dragged).planar[-1, :2], rel=0.01)

    tab.click("Optimise")
    tab.sees("gait-note", "best for efficiency")
    best = figures()
    assert best["Efficiency"] > 1.1 * max(circle["Efficiency"], by_hand["Efficiency"])
    tab.click("Cross-check")
    tab.sees("verdict", "Agree")
    assert "Agree" in tab._saved("Save report", ".html").read_text()
    optimum = tab.saved_scenario()

    tab.click("Run in the engine")
    tab.sees("status", "ended")
    run = tab.saved_run()
    assert_same_bits(run, lw.simulate(optimum))
    assert np.hypot(*run.planar[-1, :2]) == pytest.approx(best["Distance in a cycle"], rel=0.01)


def test_changed_files_are_loaded_again_and_errors_end_nothing(serve, page, tmp_path):
    """A force F on a mass m gives the speed F/m after a second."""
    robot, controller = tmp_path / "slider.urdf", tmp_path / "law.py"
    robot.write_text("<robot")
    controller.write_text("def push(state):\n    return [3.0]\n")
    (tmp_path / "mine.toml").write_text(
        'robot = "slider.urdf"\nduration = 1.0\nworld = { base = "fixed", ground = false }\n'
        'controller = { kind = "python", function = "law.py:push", drive = "torque", rate = 100 }\n'
    )
    tab = Tab(page, server := serve("mine.toml", "--speed", 16))
    tab.sees("error", "slider.urdf")

    def reaches(speed):
        tab.lacks("error")
        wait_for(lambda: tab.saved_run().speeds[-1, 0] == pytest.approx(speed))

    robot.write_text(SLIDER.format(mass=2))
    reaches(3 / 2)
    controller.write_text("def push(state):\n    return [1 / 0 if state.time > 0.5 else 3.0]\n")
    tab.sees("error", "ZeroDivisionError")
    controller.write_text("def push(state:\n")
    tab.sees("error", "not valid Python")
    controller.write_text("def push(state):\n    return [5.0]\n")
    reaches(5 / 2)
    robot.write_text(SLIDER.format(mass=4))
    reaches(5 / 4)
    server.interrupt()


def test_a_run_and_a_sweep_s_points_open_and_execute_none_of_their_code(serve, page, tmp_path):
    (tmp_path / "law.py").write_text(
        f"open({str(tmp_path / 'executed')!r}, 'w').close()\ndef hold(state, torque):\n    return [torque]\n"
    )
    (tmp_path / "held.toml").write_text(
        'robot = "pendulum"\nduration = 0.5\nworld = { base = "fixed", ground = false }\n'
        'controller = { kind = "python", function = "law.py:hold", drive = "torque", parameters = { torque = 0.1 } }\n'
    )
    vary = {"controller.parameters.torque": [0.1, 0.2, 0.3]}
    sweep = lw.sweep(lw.load(tmp_path / "held.toml"), tmp_path / "study", vary=vary, trajectories=True, workers=1)
    (tmp_path / "executed").unlink()

    tab = Tab(page, server := serve("study", "--point", 1, "--speed", 16))
    tab.sees("remark", "point 1, with controller.parameters.torque = 0.2")
    assert_same_bits(tab.saved_run(), sweep.trajectory(sweep.rows[1]))
    tab.type("Point", 2)
    tab.sees("remark", "point 2")
    assert_same_bits(tab.saved_run(), sweep.trajectory(sweep.rows[2]))
    tab.type("Time (s)", 0.2)
    tab.sees("status", "paused at 0.2 s")
    expect(page.get_by_role("button", name="Cross-check")).to_be_disabled()
    server.interrupt()
    assert not (tmp_path / "executed").exists()


def test_names_stay_text_and_no_other_page_can_drive_it(serve, page, tmp_path):
    name = "<img src=x onerror='window.ran=1'>{window.ran=1}"
    escaped = name.replace("<", "&lt;").replace(">", "&gt;")
    robot = tmp_path / "<b>robot.urdf"
    robot.write_text(SLIDER.format(mass=1).replace('"rail"', f'"{escaped}"').replace('"cart"', f'"{escaped}"'))
    server = serve(robot.name, "--set", f"description={json.dumps(name)}", "--set", "duration=0.1")
    tab = Tab(page, server)
    tab.sees("status", "<b>robot.urdf")
    expect(page.locator(".u-label").last).to_have_text(name)
    expect(page.locator("p", has_text=name).first).to_be_visible()
    assert not page.evaluate("window.ran") and set(page.requests) == {server.url}

    other = serve("pendulum")  # its page is of another origin, since its port differs
    connect = """([url, version]) => new Promise(resolve => {
        const socket = new WebSocket(url.replace("http", "ws"), [`viser-v${version}`]);
        socket.onopen = () => resolve("open");
        socket.onerror = () => resolve("refused");
    })"""
    from viser import __version__

    assert page.evaluate(connect, [server.url, __version__]) == "open"
    assert page.evaluate(connect, [other.url, __version__]) == "refused"  # by the page's own policy
    page.goto(other.url + "no-page-and-so-no-policy")
    assert page.evaluate(connect, [other.url, __version__]) == "open"
    assert page.evaluate(connect, [server.url, __version__]) == "refused"  # by the server


def test_slow_work_can_be_cancelled_and_interrupted(serve, page):
    tab = Tab(
        page,
        server := serve(
            "n-link-snake-scales", "--set", "duration=600", "--set", "check.tolerance=1e-12", "--speed", 0.001
        ),
    )
    tab.sees("status", "playing")
    tab.click("Cross-check")
    tab.sees("progress", "Cross-checking")
    tab.click("Cancel")
    tab.sees("message", "Cancelled")
    tab.lacks("verdict")
    tab.click("Cross-check")
    tab.sees("progress", "Cross-checking")
    assert "n-link-snake-scales after" in server.interrupt()
