"""What `analyze` and `compare` say of falls, contacts, terrain, pushes and wind."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from pytest import approx

import linkwright as lw
from linkwright.analysis.topics.drag import drag
from linkwright.analysis.topics.energy import energy
from linkwright.analysis.topics.motion import motion
from linkwright.analysis.topics.stance import stance

G = 9.81
BOX = '<box size="0.3 0.2 0.1"/>'


def names(panel):
    return [text.get_text() for text in panel.get_legend().texts]


def figure_of(topic):
    return next(part for part in topic.parts if hasattr(part, "draw")).draw()


def test_a_dropped_box_falls_lands_and_then_carries_its_weight(shop):
    drop, duration = 0.2, 0.5
    keys = {"duration": duration, "start.xyz": [1, 2, 0.05 + drop], "start.rpy": [0, 0, 0.7]}
    topic = stance(lw.simulate(shop.load([shop.link("box", 2.0, shape=BOX)], keys)))
    landing = np.sqrt(2 * drop / G)
    assert (topic.values["max_height"], topic.values["min_height"]) == approx((0.05 + drop, 0.05), abs=2e-3)
    assert topic.values["contacts"]["box"] == approx(
        {"duty_factor": 1 - landing / duration, "mean_load": 2 * G}, rel=0.01
    )
    height, footfalls = figure_of(topic).axes
    assert (height.get_title("left"), names(footfalls)) == ("Height", ["on the ground"])
    assert footfalls.collections[0].get_paths()[0].vertices[:, 0].min() == approx(landing, abs=3e-3)


def test_a_box_that_slides_down_a_slope_keeps_its_height_above_it_and_its_slip_is_counted(shop):
    angle, friction, duration = 0.5, 0.3, 0.4
    terrain = {"kind": "slope", "angle": angle, "heading": 2.0}
    keys = {"duration": duration, "world.terrain": terrain, "links.box.friction": friction}
    run = lw.simulate(shop.load([shop.link("box", 2.0, shape=BOX)], keys))
    slide = G * (np.sin(angle) - friction * np.cos(angle)) * duration**2 / 2
    assert motion(run).values["slip"] == approx(slide, rel=0.01)
    topic = stance(run)
    assert topic.arrays["height"] == approx(0.05 / np.cos(angle), abs=1e-3)
    assert "ground below it" in names(figure_of(topic).axes[0])


def test_a_ball_that_rolls_does_not_slip_and_a_box_on_a_moving_board_does_not_either(shop):
    ball = shop.link("ball", 1.0, (0.004,) * 3, shape='<sphere radius="0.1"/>')
    rolling = {"duration": 0.3, "start.velocity": [0.6, 0.8, 0], "start.angular_velocity": [-8, 6, 0]}
    board = {"name": "board", "box": [1, 1, 0.1], "mass": 5, "velocity": [1, 0, 0]}
    riding = {"duration": 0.3, "world.objects": [board], "world.friction": 0, "start.velocity": [1, 0, 0]}
    for link, keys in ((ball, rolling), (shop.link("box", shape=BOX), riding | {"start.xyz": [0, 0, 0.15]})):
        run = lw.simulate(shop.load([link], keys))
        values = motion(run).values
        assert values["displacement"] == approx(0.3, rel=0.01) and values["slip"] < 1e-3
    assert names(figure_of(stance(run)).axes[-1]) == ["on an object"]


def test_a_level_robot_that_stays_on_its_wheels_has_no_stance():
    assert stance(lw.simulate(lw.load("two-link-snake", {"duration": 0.1}))) is None


def test_a_disc_does_not_tilt_by_rolling():
    run = lw.simulate(lw.load("rolling-disc", {"duration": 0.5}))
    assert stance(run).values["max_tilt"] < 0.1 < 1 < np.ptp(run.rpy[:, 1])


def test_a_fall_is_said_first(command, tmp_path):
    keys = {"controller": None, "start.velocity": [0, 0, 0], "duration": 0.7, "engine.time_step": 0.005}
    upright, fallen = (lw.simulate(lw.load("balancer", keys | {"start.rpy": [0, lean, 1]})) for lean in (0, 0.3))
    (time,) = [event.time for event in fallen.events if event.kind == "fall"]
    assert lw.compare({"a": upright, "b": fallen}).values["falls"] == {"b": time}
    analysis = lw.analyze(fallen)
    assert analysis.values["motion"]["fall"] == time and motion(upright).values["fall"] is None
    assert names(analysis.figures["stance"].axes[1]) == ["roll", "pitch", "tilt", "fall"]
    fallen.save(tmp_path / "run.npz")
    assert "The robot fell at" in command("analyze", tmp_path / "run.npz", "--out", tmp_path / "a.html")[1]
    assert "the robot fell at" in (tmp_path / "a.html").read_text().partition("<h2")[0]


def slider(shop, keys, more=()):
    """1 kg on a rail along x, whose drive gives 0.5 N."""
    controller = {"kind": "python", "function": lambda state: 0.5}
    rail = '<limit lower="-9" upper="9" effort="9" velocity="99"/>'
    return shop.rotor({"controller": controller} | keys, rail, "prismatic", more, axis=(1, 0, 0))


@pytest.mark.parametrize("length", [1e-4, 1e-3, 1e-2])
def test_a_short_push_does_the_work_of_its_impulse(shop, length):
    push = {"link": "rotor", "force": [2 / length, 0, 0], "start": 0.01, "stop": 0.01 + length}
    keys = {"loads": [push], "duration": 0.03, "controller": {"kind": "python", "function": lambda state: 0.0}}
    assert energy(lw.simulate(slider(shop, keys))).values["push_work"] == approx(2**2 / 2)


def test_energies_from_sparse_samples_come_with_a_caveat(shop):
    for every in (1, 10):
        parts = energy(lw.simulate(slider(shop, {"duration": 0.02, "engine.record_every": every}))).parts
        assert any("set engine.record_every = 1" in str(part) for part in parts) == (every > 1)


def test_a_pitch_past_a_right_angle_is_drawn_as_a_pitch(shop):
    keys = {
        "world.ground": False,
        "duration": 0.3,
        "start.rpy": [0, 0, np.pi / 2],
        "start.angular_velocity": [-9, 0, 0],
    }
    roll, pitch, _ = figure_of(stance(lw.simulate(shop.load([shop.link("body")], keys)))).axes[-1].lines
    assert roll.get_ydata() == approx(0, abs=1e-6)
    assert pitch.get_ydata() == approx(np.degrees(9 * pitch.get_xdata()), abs=0.01)


@pytest.mark.parametrize("drags", [True, False])
def test_a_chassis_that_drags_slips_and_its_casters_do_not(shop, drags):
    """The box rests on its front edge, or on a third caster just clear of it."""
    places = [(-0.1, 0.1), (-0.1, -0.1)] + [(0.1, 0)] * (not drags)
    casters = [shop.tag("caster", "box", (x, y, -0.042), radius=0.01) for x, y in places]
    keys = {"duration": 0.3, "start.rpy": [0, 0, 1], "start.velocity": [np.cos(1), np.sin(1), 0]}
    run = lw.simulate(
        shop.load([shop.link("box", 2.0, (0.01,) * 3, shape=BOX), *casters], keys | {"links.box.friction": 0.1})
    )
    values = motion(run).values
    assert values.get("slip", 0) == approx(values["displacement"] * drags, rel=0.15)


def test_the_work_of_a_push_closes_the_balance(shop):
    push = {"link": "rotor", "force": [3, 0, 0], "start": 0.2, "stop": 0.6}
    values = energy(lw.simulate(slider(shop, {"loads": [push]}))).values
    assert values["push_work"] == approx(3 * (0.5 * 0.2 * 0.4 + 3.5 * 0.4**2 / 2), rel=0.01)
    assert values["signed_work"] + values["push_work"] == approx(values["energy_gained"], rel=0.01)


def test_the_work_of_the_wind_closes_the_balance_and_its_drag_is_drawn(shop):
    sail = '<linkwright><drag link="rotor" law="linear" from="0 0 0" to="0 1 0" along="0" across="2"/></linkwright>'
    run = lw.simulate(slider(shop, {"world.wind": [3, 0, 0]}, [sail]))
    values, topic = energy(run).values, drag(run)
    speed = 3.25 * (1 - np.exp(-2))
    assert values["wind_work"] == approx(3 * (speed - 0.5), rel=0.01)  # the wind times the impulse of the drag
    supplied = values["signed_work"] + values["wind_work"]
    assert supplied - topic.values["mean_power"] == approx(values["energy_gained"], rel=0.01)
    largest = float(figure_of(topic).get_suptitle().split()[-2])
    assert largest == approx(2 * (3 - 3.25 * (1 - np.exp(-2 / 16))), rel=0.01)


def test_a_motor_that_spins_up_takes_its_voltage_times_the_charge(shop):
    motor = {"voltage": 12, "resistance": 2, "torque_constant": 0.8}
    run = lw.simulate(
        shop.rotor({"actuators.j": motor, "controller": {"kind": "python", "function": lambda state: 99}})
    )
    speed = 12 / 0.8 * (1 - np.exp(-(0.8**2) / (2 * 0.1)))
    values = energy(run).values
    assert values["electrical_energy"] == values["electrical_energy_drawn"] == approx(12 * 0.1 * speed / 0.8, rel=0.01)
    assert values["peak_electrical_power"] == approx(12**2 / 2, rel=0.01)


@pytest.mark.parametrize("links", [13, 40])
def test_many_curves_have_a_legend_that_tells_them_apart(shop, links):
    parts = [shop.link(f"link{number}", xyz=(0.1, 0, 0)) for number in range(links)]
    parts += [shop.joint(f"joint{number}", f"link{number}", f"link{number + 1}") for number in range(links - 1)]
    run = lw.simulate(shop.load(parts, {"duration": 0.002, "world.ground": False}))
    for panel, count in zip(figure_of(motion(run)).axes, (links, links - 1), strict=True):
        looks = {(to_hex(line.get_color()), line.get_linestyle()) for line in panel.get_legend().get_lines()}
        assert len(looks) == len(names(panel)) == (count if links == 13 else 20)
