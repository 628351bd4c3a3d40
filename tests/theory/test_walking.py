"""The quasi-static model of walking, against closed forms and against the engines."""

from itertools import pairwise

import numpy as np
import pytest
import walking_robots as robots
from scipy.optimize import minimize
from walking_robots import crawl, foot, pairs, quadruped, ramp, scuffle, shuffler

import linkwright as lw
from linkwright.theory.formulation import formulation_of
from linkwright.theory.scope import switches_contacts
from linkwright.theory.walking.resting import share_load, tangent_plane
from linkwright.theory.walking.sliding import SlidingProblem, balance_friction

RATCHET = {"forward": 0.1, "backward": 0.8}
QUADRUPED_MASS = robots.BODY_MASS + robots.RIDER_MASS + 9 * robots.LEG_MASS


def doubts(run):
    return [event for event in run.events if event.kind == "doubt"]


def stride_error(run, backend="mujoco"):
    """How far a prediction ends from the engine, as a share of the engine's displacement."""
    engine = lw.simulate(lw.load(run.scenario, {"engine.backend": backend}))
    return np.linalg.norm((run.xyz[-1] - engine.xyz[-1])[:2]) / np.linalg.norm((engine.xyz[-1] - engine.xyz[0])[:2])


def at_period(name, period, keys=None):
    timing = {"duration": period, "controller.omega": 2 * np.pi / period, "engine.time_step": period / 1500}
    return lw.load(name, timing | (keys or {}))


def test_only_a_free_robot_on_feet_without_inertia_switches_contacts():
    assert switches_contacts(lw.load("hexapod"))
    assert not switches_contacts(lw.load("hexapod", {"theory.inertia": True}))
    assert not switches_contacts(lw.load("hexapod", {"world.base": "fixed"}))
    assert not switches_contacts(lw.load("n-link-snake-scales"))
    assert not switches_contacts(lw.load("purcell-swimmer", {"theory.inertia": False}))


def test_a_plane_touches_spheres_of_different_radii():
    up = np.array([0.3, -0.4, np.sqrt(0.75)])
    radii = np.array([0.05, 0.2, 0.11])
    centres = np.array([[1.0, 0.2, 0.0], [-0.6, 0.9, 0.0], [-0.3, -0.8, 0.0]])
    centres += np.outer(radii - 0.7 - centres @ up, up)
    (normal,), (height,) = tangent_plane(centres[None], radii, np.ones((1, 3), dtype=bool))
    assert (*normal, height) == pytest.approx((*up, 0.7), abs=1e-12)


def test_four_feet_share_a_load_as_springs_that_cannot_pull():
    square = np.tile([[1.0, 1], [-1, 1], [-1, -1], [1, -1]], (2, 1, 1))
    near_middle, near_corner = share_load(square, np.ones((2, 4)), np.array([[0.2, 0.1], [0.8, 0.6]]))
    assert near_middle == pytest.approx((1 + square[0] @ [0.2, 0.1]) / 4)
    assert near_corner == pytest.approx([0.7, 0.1, 0.0, 0.2])  # the far foot is unloaded, which leaves a tripod


def test_friction_balances_where_a_general_minimiser_dissipates_least():
    random = np.random.default_rng(0)
    jacobian, drift = random.normal(size=(6, 5, 2, 3)), random.normal(size=(6, 5, 2))
    loads, push = random.dirichlet(np.ones(5), 6), 0.03 * random.normal(size=(6, 3))
    coefficients = random.uniform(0.2, 1, (5, 3))
    problem = SlidingProblem(jacobian, drift, loads, push, np.zeros((6, 3, 3)))
    velocities, forces = balance_friction(problem, coefficients)
    assert np.einsum("rfak,rfa->rk", jacobian, forces) == pytest.approx(-push, abs=1e-7)

    def power(velocity, row):
        ahead, left = (jacobian[row] @ velocity + drift[row]).T
        along = np.where(ahead > 0, coefficients[:, 0], coefficients[:, 1])
        return loads[row] @ np.hypot(along * ahead, coefficients[:, 2] * left) - push[row] @ velocity

    for row, velocity in enumerate(velocities):
        best = minimize(power, np.zeros(3), (row,), "Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-10})
        assert power(velocity, row) < best.fun + 1e-5


def test_a_crawl_without_slip_goes_one_step_along_its_heading(tmp_path):
    keys = crawl(step=0.04) | {"start.rpy": [0, 0, 2.0], "start.xyz": [1, -2], "engine.time_step": 0.01}
    run = lw.predict(quadruped(tmp_path, keys))
    assert run.planar[-1] == pytest.approx([1 + 0.04 * np.cos(2), -2 + 0.04 * np.sin(2), 2], abs=1e-7)
    assert run.channels["foot_slip"].max() < 1e-6
    loads = run.channels["foot_force"][..., 2]
    assert loads.sum(axis=1) == pytest.approx(9.81 * QUADRUPED_MASS)
    points = np.stack([run.point(name, (0, 0, -robots.HEIGHT)) for name in robots.CORNERS], axis=1)
    pressure = (loads[..., None] * points).sum(axis=1) / loads.sum(axis=1, keepdims=True)
    assert pressure[:, :2] == pytest.approx(run.centre_of_mass[:, :2], abs=1e-9)
    assert not loads[points[..., 2] > robots.RADIUS + 1e-8].any()
    lifts = [run.robot.joint_index(f"{name}_lift") for name in robots.CORNERS]
    assert run.efforts[:, lifts] == pytest.approx(9.81 * robots.LEG_MASS - loads, abs=1e-9)
    assert [event.kind for event in run.events] == ["remark"]
    assert "other efforts would give the same motion" in run.events[0].name


def test_a_walker_on_turning_legs_rolls_on_its_round_feet(tmp_path):
    run = lw.predict(robots.spoked(tmp_path, spoke=0.03))
    assert run.planar[-1] == pytest.approx([4 * 0.03 + 2 * np.pi * robots.RADIUS, 0, 0], abs=1e-6)
    assert np.ptp(run.xyz[:, 2]) == pytest.approx(0.03, abs=1e-6)


def test_feet_that_grip_backward_ratchet_a_robot_forward(tmp_path):
    run = lw.predict(shuffler(tmp_path, pairs(RATCHET, RATCHET), {"duration": 16.0}))
    assert run.planar[-1] == pytest.approx([0.08, 0, 0], abs=1e-6)
    assert not run.events
    # One link slides forward at a time, under half the weight.
    moving = np.abs(run.speeds[:, 0]) > 1e-6
    assert run.efforts[moving, 0] == pytest.approx(0.1 * 9.81 * np.sign(run.speeds[moving, 0]), rel=1e-5)


def test_a_ratchet_climbs_until_its_grip_cannot_hold_it(tmp_path):
    def on_slope(angle):
        return shuffler(tmp_path, pairs(RATCHET, RATCHET), {"world.terrain": {"kind": "slope", "angle": angle}})

    run = lw.predict(on_slope(0.2))
    assert run.xyz[-1] - run.xyz[0] == pytest.approx(0.04 * np.array([np.cos(0.2), 0, np.sin(0.2)]), abs=1e-6)
    total = run.channels["foot_force"].sum(axis=1)
    assert total == pytest.approx(np.tile([0, 0, 2 * 9.81], (len(total), 1)), abs=1e-5)
    with pytest.raises(lw.TheoryError, match="at t = 0 s it slides away"):
        lw.predict(on_slope(np.arctan(0.8) + 0.01))


def test_a_caster_carries_load_and_has_no_friction(tmp_path):
    tags = [*pairs(RATCHET, RATCHET)[:2], '<caster link="front" xyz="0 0 -0.01" radius="0.02"/>']
    run = lw.predict(shuffler(tmp_path, tags, {"duration": 4.0}))
    assert np.abs(run.planar).max() < 1e-9
    assert run.channels["caster_force"] == pytest.approx(np.tile([0, 0, 9.81], (len(run.time), 1, 1)))
    assert run.channels["foot_force"].shape[1:] == (2, 3)


def test_the_drives_work_goes_into_friction_and_height():
    run = lw.predict(lw.load("hexapod", {"duration": 2.5, "world.terrain": {"kind": "slope", "angle": 0.1}}))
    normal = run.scenario.plant.ground_axes[:, 2]
    friction = np.linalg.norm(np.cross(run.channels["foot_force"], normal), axis=-1)
    dissipated = np.trapezoid((friction * run.channels["foot_slip"]).sum(axis=1), run.time)
    work = np.trapezoid((run.efforts * run.speeds).sum(axis=1), run.time)
    assert dissipated > 0.2 * work
    assert work == pytest.approx(dissipated + 1.3 * 9.81 * run.displacement[2], rel=1e-3)
    middles = (run.velocity[1:] + run.velocity[:-1]) / 2
    assert np.diff(run.xyz, axis=0) / np.diff(run.time)[:, None] == pytest.approx(middles, abs=3e-4)


def test_the_path_depends_on_neither_the_pace_nor_the_samples():
    usual = lw.predict(lw.load("inchworm"))
    slow = lw.predict(at_period("inchworm", 1000.0, {"engine.time_step": 37.0}))
    assert slow.planar[-1] == pytest.approx(usual.planar[-1], abs=1e-7)


SLOPE = {"world.terrain": {"kind": "slope", "angle": 0.15, "heading": 1.0}}
SMALL = {"length": 0.024, "width": 0.01, "middle_width": 0.018, "reach": 0.01, "drop": 0.006, "foot_radius": 0.0008}
WALKERS = {
    "hexapod, turned, on a slope": lambda _: at_period("hexapod", 12.0, SLOPE | {"start.rpy": [0, 0, 2.5]}),
    "hexapod, a tenth the size": lambda _: at_period("hexapod", 2.0, {"parameters": SMALL}),
    "hexapod, heavy legs": lambda _: lw.load("hexapod", {"parameters": {"body_mass": 0.1, "leg_mass": 0.5}}),
    "hexapod, pulling": lambda _: lw.load("hexapod", {"loads": [{"link": "body", "force": [-2, 1, 0]}]}),
    "inchworm, turned and large": lambda _: at_period(
        "inchworm", 30.0, {"parameters": {"length": 1.0, "mass": 20.0}, "start.rpy": [0, 0, -1.0]}
    ),
    "quadruped that slips": lambda folder: quadruped(folder, scuffle(), sprawled=True),
    "quadruped on anisotropic feet": lambda folder: quadruped(
        folder, scuffle() | {"start.rpy": [0, 0, 2.0]}, sprawled=True, forward=0.3, backward=0.9, sideways=0.5, yaw=0.4
    ),
}


@pytest.mark.parametrize("backend", ["mujoco", pytest.param("pybullet", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "quadruped that slips" else pytest.mark.slow) for name in WALKERS]
)
def test_strides_are_within_three_per_cent_of_the_engines(tmp_path, name, backend):
    run = lw.predict(WALKERS[name](tmp_path))
    assert not doubts(run)
    assert run.channels["foot_slip"].max() > 0.1 * np.linalg.norm(run.velocity, axis=1).mean()
    error = stride_error(run, backend)
    print(f"{name} in {backend}: {error:.2%}")
    assert error < 0.03


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "period", "keys"),
    [("inchworm", 4.0, {}), ("hexapod", 4.0, {"parameters.middle_width": 0.1}), ("hexapod", 0.25, {})],
    ids=["inchworm", "hexapod with nearly tied feet", "hexapod"],
)
def test_a_gait_that_is_too_fast_is_in_doubt(name, period, keys):
    run = lw.predict(at_period(name, period, keys))
    assert "too fast" in doubts(run)[0].name
    assert stride_error(run) > 0.03


@pytest.mark.slow
@pytest.mark.parametrize("name", ["inchworm", "hexapod"])
def test_no_pace_is_three_per_cent_off_without_a_doubt(name):
    runs = [lw.predict(at_period(name, period)) for period in np.geomspace(0.4, 12, 7).tolist()]
    errors = [stride_error(run) for run in runs if not doubts(run)]
    assert 0 < len(errors) < len(runs)
    assert max(errors) < 0.03


def test_shared_loads_are_in_doubt_only_where_they_matter(tmp_path):
    snake = lw.predict(at_period("n-link-snake-scales", 20.0, {"theory.inertia": False}))
    (doubt,) = doubts(snake)
    assert "how more than three feet share the load" in doubt.name
    assert stride_error(snake) < 0.03  # MuJoCo's feet are equally stiff, as the theory's are
    assert not doubts(lw.predict(shuffler(tmp_path, pairs(RATCHET, RATCHET))))


def test_feet_that_are_equally_ready_to_slip_are_in_doubt(tmp_path):
    run = lw.predict(shuffler(tmp_path, pairs({}, {})))
    assert any("as ready to slip as others" in doubt.name for doubt in doubts(run))


def test_a_long_run_says_where_its_estimates_stop(monkeypatch):
    monkeypatch.setattr("linkwright.theory.walking.caveats._LONGEST_TRIAL", 1)
    keys = {"duration": 9.0, "engine.time_step": 0.1}
    assert not doubts(lw.predict(lw.load("hexapod", keys)))  # on level ground every cycle is alike
    (doubt,) = doubts(lw.predict(lw.load("hexapod", keys | SLOPE)))
    assert "too long to estimate" in doubt.name
    assert doubt.time == pytest.approx(6)


def on_three_legs(folder, lift):
    """The quadruped with one leg up, whose rider crosses the diagonal toward that leg at t = 2 s."""
    start = {"start.joints": {"fl_lift": lift, "x": -0.1, "y": -0.05}}
    return quadruped(folder, ramp(4.0, x=0.2, y=0.1) | start)


def test_a_robot_rocks_onto_a_raised_foot(tmp_path):
    run = lw.predict(on_three_legs(tmp_path, 0.01))
    (doubt,) = doubts(run)
    assert "drops 0.01 m as the robot rocks" in doubt.name
    assert doubt.time == pytest.approx(2.0, abs=1e-5)
    assert (run.channels["foot_force"][[0, -1], :, 2] > 0).tolist() == [[0, 1, 1, 1], [1, 1, 0, 1]]
    engine = lw.simulate(lw.load(run.scenario, {"engine.backend": "mujoco"}))
    assert np.abs(run.planar[-1]).min() > 5e-4
    assert (*run.xyz[-1], *run.rpy[-1]) == pytest.approx((*engine.xyz[-1], *engine.rpy[-1]), abs=2e-5)


def test_a_robot_that_tips_over_is_refused_when_its_weight_leaves_its_feet(tmp_path):
    with pytest.raises(lw.TheoryError, match=r"tips over at t = 3\.206 s") as refusal:
        lw.predict(quadruped(tmp_path, ramp(4.0, x=0.4)))
    edge = robots.HALF_LENGTH * QUADRUPED_MASS / (robots.RIDER_MASS + robots.LEG_MASS)
    assert refusal.value.partial.joint("x")[-1] == pytest.approx(edge, abs=5e-4)
    with pytest.raises(lw.TheoryError, match=r"tips over at t = 2 s, by 0\.54 rad"):
        lw.predict(on_three_legs(tmp_path, 0.1))


def test_a_start_that_is_not_at_rest_is_in_doubt_or_refused_with_the_tilt_that_is():
    (doubt,) = doubts(lw.predict(lw.load("inchworm", {"start.rpy": [0, 0.05, 0]})))
    assert doubt.time == 0
    assert "settles from its start" in doubt.name
    bent = {"controller.offset": [0.45, 1.8], "controller.sin": [[0, 0]], "duration": 0.5}
    with pytest.raises(lw.TheoryError, match=r"begin start\.rpy with") as refusal:
        lw.predict(lw.load("inchworm", bent))
    roll, pitch = map(float, str(refusal.value).split("with ")[-1].split(",")[:2])
    run = lw.predict(lw.load("inchworm", bent | {"start.rpy": [roll, pitch, 0]}))
    assert not [doubt for doubt in doubts(run) if "settles" in doubt.name]


def test_a_belly_that_meets_the_ground_is_refused(tmp_path):
    belly = '<collision><geometry><box size="0.1 0.1 0.08"/></geometry></collision>'
    crouch = ramp(4.0, **{f"{name}_lift": 0.04 for name in robots.CORNERS})
    with pytest.raises(lw.TheoryError, match=r"link 'body' meets the ground with its collision shape at t = 2\.0"):
        lw.predict(quadruped(tmp_path, crouch, belly=belly))


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("inchworm", {"controller": {"kind": "step", "joints": ["rear"], "target": [0.4]}}, "unlike 'front'"),
        ("inchworm", {"controller.drive": "torque"}, "every joint must be prescribed"),
        ("inchworm", {"loads": [{"link": "middle", "force": [1, 0, 0], "stop": 1}]}, "with a start or a stop"),
        ("inchworm", {"world.gravity": [0, 0, 0]}, "must weigh on the ground"),
        ("inchworm", {"world.terrain": {"kind": "stairs", "rise": 0.01, "run": 0.2, "start": 1}}, "stairs"),
        ("inchworm", {"parameters.runner_friction": 0}, "friction must resist every motion"),
        ("inchworm", {"controller.omega": 1e4}, "at most 10,000"),
        ("sarrus-crawler", {"theory.inertia": False}, "<loop>"),
        ("n-link-snake-scales", {"theory.inertia": False, "parameters.links": 33}, "3 to 64 feet and casters"),
    ],
)
def test_what_the_model_leaves_out_is_refused_by_name(name, keys, message):
    with pytest.raises(lw.TheoryError, match=message):
        lw.predict(lw.load(name, keys))


def test_drag_and_too_few_feet_are_refused(tmp_path):
    drag = '<drag link="back" law="linear" from="0 0 0" to="0.1 0 0" along="1" across="2"/>'
    with pytest.raises(lw.TheoryError, match="only linear drag can decide"):
        lw.predict(shuffler(tmp_path, [*pairs({}, {}), drag]))
    with pytest.raises(lw.TheoryError, match="and it has 2"):
        lw.predict(shuffler(tmp_path, [foot("back", "0 0 -0.02"), foot("front", "0 0 -0.02")]))


def test_the_equations_that_keep_feet_down_refuse_a_walker_and_name_the_remedy():
    with pytest.raises(lw.TheoryError, match="the model of walking"):
        formulation_of(lw.load("hexapod"))
    with pytest.raises(lw.TheoryError, match=r"With theory\.inertia = false"):
        lw.predict(lw.load("inchworm", {"theory.inertia": True}))
    with pytest.raises(lw.TheoryError, match=r"With theory\.inertia = false"):
        lw.predict(lw.load("hexapod", {"theory.inertia": True}))  # which starts with every foot down
    with pytest.raises(lw.TheoryError, match=r"With theory\.inertia = false"):
        lw.reduce(lw.load("hexapod", {"theory.inertia": True}))


TRIPOD = [False, True, False, True, False, True]


def test_the_hexapod_stands_on_the_tripod_that_is_lower():
    hexapod = lw.reduce(lw.load("hexapod"))
    assert hexapod.feet[:2] == ("left_front_leg", "left_middle_leg")
    stances = hexapod.stance([[0.2, 0.1], [0.2, -0.1], [0.2, 0.0], [np.nan, 0.0]])
    assert stances.tolist() == [TRIPOD, [not flag for flag in TRIPOD], [True] * 6, [False] * 6]
    held = hexapod.in_stance(TRIPOD)
    assert held.stance([[0.2, 0.1], [0.2, -0.1]]).any(axis=1).tolist() == [True, False]
    assert np.isnan(hexapod.in_stance([True] * 6).connection([0.2, 0.0])).all()  # lifting leaves that stance at once
    # Where the tripods change, the motion is that of the one which is about to carry the robot.
    assert hexapod.velocity([0.2, 0.0], [1.0, 0.5]) == pytest.approx(held.velocity([0.2, 0.0], [1.0, 0.5]))
    assert hexapod.velocity([0.2, 0.0], [1.0, -0.5])[0] < 0 < held.velocity([0.2, 0.0], [1.0, -0.5])[0]


def test_a_tripod_has_the_connection_and_curvature_of_the_feet_that_grip():
    tripod = lw.reduce(lw.load("hexapod", {"parameters.middle_width": 0.4})).in_stance(TRIPOD)
    for swing, lift in ((0.2, 0.1), (-0.1, -0.05)):  # the second is beyond the shapes that have this stance
        reach = 0.1 * np.cos(lift) - 0.06 * np.sin(lift)
        rolling_height = 0.1 * np.sin(lift) + 0.06 * np.cos(lift) + 0.008
        exact = [
            [reach * np.cos(swing), -rolling_height * np.sin(swing)],
            [-reach * np.sin(swing), -rolling_height * np.cos(swing)],
            [0, 0],
        ]
        assert -tripod.connection([swing, lift]) == pytest.approx(np.array(exact), abs=1e-5)
        assert tripod.misfit([swing, lift]) < 1e-4
        curl = 0.008 * np.array([-np.cos(swing), np.sin(swing), 0])  # only rolling is not the gradient of a position
        assert tripod.curvature([swing, lift]).curl[:, 0, 1] == pytest.approx(curl, abs=2e-5)


def test_the_reduction_gives_the_velocity_and_efforts_of_a_walk(tmp_path):
    scenario = quadruped(tmp_path, scuffle() | {"engine.time_step": 0.11, "start.rpy": [0, 0, 1.0]}, sprawled=True)
    run, reduction = lw.predict(scenario), lw.reduce(scenario)
    inner = slice(1, -1)
    shapes, speeds = (part[inner] for part in reduction.shape_of(run))
    assert reduction.velocity(shapes, speeds) == pytest.approx(reduction.body_velocity(run)[inner], abs=1e-8)
    assert reduction.torque(shapes, speeds, 0 * speeds, []) == pytest.approx(run.efforts[inner], abs=1e-6)
    stances = reduction.stance(shapes)
    assert stances.tolist() == (run.channels["foot_force"][inner, :, 2] > 0).tolist()
    assert sum(before != after for before, after in pairwise(stances.tolist())) == 3


def test_a_shape_in_which_the_robot_tips_has_no_stance(tmp_path):
    reduction = lw.reduce(quadruped(tmp_path, {}))
    shape = 0.5 * np.equal(reduction.joints, "x")
    assert not reduction.stance(shape).any()
    assert np.isnan(reduction.velocity(shape, shape)).all()


def test_stances_are_refused_where_there_are_none():
    with pytest.raises(lw.TheoryError, match="has no stances"):
        lw.reduce(lw.load("purcell-swimmer")).stance([0, 0])
    with pytest.raises(lw.TheoryError, match="depend on the heading"):
        lw.reduce(lw.load("hexapod", SLOPE))
    hexapod = lw.reduce(lw.load("hexapod"))
    for wrong in ([0, 2, 4], [1, 1, 0, 0, 0, 0], [0, 1, 2, 3, 4, 5], "left", None):
        with pytest.raises(lw.InputError, match="give true or false for each of left_front_leg"):
            hexapod.in_stance(wrong)
