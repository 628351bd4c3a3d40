"""The gait optimiser at sizes, masses, turns and starting shapes where a fixed tolerance or margin would mislead it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linkwright as lw
from linkwright.analysis.gaits import search

FREE = {"world.ground": False, "world.gravity": [0, 0, 0]}


def swimmer(folder, length=1.0, axes=("0 0 1", "0 0 -1"), mass=1e-3, keys=None):
    """A chain of equal rods, with a cross-bar on the first."""
    mass *= length
    moment = mass * length**2 / 12
    inertia = f'ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"'
    segments = [(0, f"0 {-length / 5} 0", f"0 {length / 5} 0")]
    body = ""
    for link in range(len(axes) + 1):
        body += f'<link name="l{link}"><inertial><mass value="{mass}"/><inertia {inertia}/></inertial></link>'
        segments.append((link, "0 0 0", f"{length} 0 0"))
    for link, axis in enumerate(axes):
        body += f"""<joint name="j{link}" type="revolute"><parent link="l{link}"/><child link="l{link + 1}"/>
            <origin xyz="{length} 0 0"/><axis xyz="{axis}"/><limit lower="-1.3" upper="1.3" effort="1e3" velocity="99"/>
            </joint>"""
    drag = "".join(f'<drag link="l{n}" law="linear" along="1" across="2" from="{a}" to="{b}"/>' for n, a, b in segments)
    (folder / "rods.urdf").write_text(f'<robot name="rods">{body}<linkwright>{drag}</linkwright></robot>')
    return lw.load(folder / "rods.urdf", FREE | (keys or {}))


def without_inertia(best):
    return lw.predict(lw.load(best.scenario, {"theory.inertia": False, "engine.time_step": 0.002}))


def test_a_tiny_swimmer_goes_sideways_and_nowhere_else(tmp_path):
    large, tiny = (lw.optimize(swimmer(tmp_path, length), "sideways", 2) for length in (1, 1e-8))
    assert tiny.objective == pytest.approx(1e-8 * large.objective, rel=1e-3)
    assert_allclose(
        np.abs(without_inertia(tiny).planar[-1]) / [tiny.objective, tiny.objective, 1], [0, 1, 0], atol=1e-5
    )


def test_a_manoeuvre_can_start_at_a_joints_limit(tmp_path):
    best = lw.optimize(swimmer(tmp_path, keys={"start.joints": {"j0": 1.3}}), "attitude", 3, attitude=[0, 0, 0.03])
    run = without_inertia(best)
    assert run.planar[-1, 2] == pytest.approx(0.03, rel=1e-6)
    assert run.positions[0, 0] == pytest.approx(1.3, abs=1e-9)
    assert run.positions.max() < 1.3 + 1e-8


def test_a_heavy_satellite_turns_as_a_light_one_does():
    heavy = {"parameters.bus_mass": 1e10, "parameters.arm_mass": 6e8}
    best = lw.optimize(lw.load("satellite", heavy), "attitude", 2, attitude=[0, 0, 0.2])
    assert best.objective < 1e-9
    assert lw.predict(best.scenario).planar[-1, 2] == pytest.approx(0.2, rel=1e-6)


def test_the_energy_of_a_tiny_turn_is_in_proportion_to_it():
    """The turn is the area of the loop, and the least energy is that of a loop of one form, at any size."""
    snake = lw.load("floating-snake")
    small, tiny = (lw.optimize(snake, "attitude", 2, attitude=[0, 0, turn]).objective / turn for turn in (1e-2, 2e-4))
    assert tiny == pytest.approx(small, rel=0.1)


def test_a_search_that_runs_out_of_iterations_still_ends_within_the_constraints(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_SMOOTH", search._SMOOTH._replace(iterations=8))
    best = lw.optimize(swimmer(tmp_path), "sideways", 2)
    assert_allclose(np.abs(without_inertia(best).planar[-1]), [0, best.objective, 0], atol=1e-4)
    assert best.objective > 0.04  # 0.046 with all the iterations


def test_gravity_along_the_plane_of_a_falling_robot_changes_nothing():
    floating, falling = (
        lw.optimize(lw.load("floating-snake", {"world.gravity": [0, -g, 0]}), "attitude", 2, attitude=[0, 0, 0.2])
        for g in (0, 9.8)
    )
    assert falling.objective == pytest.approx(floating.objective, rel=1e-6)
    assert lw.predict(falling.scenario).planar[-1, 2] == pytest.approx(0.2, rel=1e-6)


@pytest.mark.slow
def test_a_robot_that_coasts_past_the_attitude_is_not_confirmed():
    bent = {"controller.offset": [0.4], "engine.time_step": 0.004, "controller.omega": 2.5}
    summary = lw.optimize(lw.load("two-link-snake", bent), "attitude", 2, attitude=[0, 0, 0.3]).as_dict()
    assert summary["attitude_error"] < 0.006
    assert not summary["confirmed"]
    assert "coasts on" in summary["reason"]


def test_the_reason_says_when_inertia_spoils_the_objective(tmp_path):
    summary = lw.optimize(swimmer(tmp_path, mass=5, keys={"engine.time_step": 0.005}), "distance", 1).as_dict()
    assert f"{abs(summary['theory'] / summary['objective'] - 1):.0%}" in summary["reason"]
    assert "leaves out inertia" in summary["reason"]
