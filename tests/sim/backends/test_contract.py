"""What every back end must do, through the interface alone and against closed forms. A new engine starts here."""

from contextlib import closing, contextmanager

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.elements.laws import Forces, Site
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import BACKENDS
from linkwright.sim.backends.interface import Steps
from linkwright.sim.run import simulate_on
from linkwright.sim.stability import stable_grid
from linkwright.trajectory.events import EventLog
from linkwright.trajectory.record import ARRAYS

pytestmark = pytest.mark.parametrize(
    "backend", [load() for load in BACKENDS.values()], ids=lambda backend: backend.name
)
scales = pytest.mark.parametrize("scale", [1.0, 1e-3])

STEP = 1e-3
RPY = (0.4, -0.7, 2.0)
ROTATION = Rotation.from_euler("xyz", RPY).as_matrix()
SPACE = {"world.ground": False, "world.gravity": [0, 0, 0], "start.rpy": RPY}


@contextmanager
def started(backend, scenario, sites=()):
    with closing(backend(scenario, sites, EventLog())) as engine:
        engine.start(scenario.start, STEP)
        yield engine


def passive_step(engine, forces=None):
    (command,) = engine.commands(np.zeros((1, 0)), STEP)
    engine.step(command, forces and forces.copy, 0.0)


def two_links(shop, scale, kind, settings):
    """Both links have off-centre masses and turned inertia frames."""
    moments = np.array([0.1, 0.15, 0.2]) * scale**5
    parts = [
        shop.link("a", 2 * scale**3, moments, np.multiply((0.1, -0.2, 0.3), scale), (0.3, -0.5, 0.9)),
        shop.link("b", 3 * scale**3, moments, np.multiply((0.2, 0.1, -0.1), scale), (1.0, 0.2, -0.4)),
        shop.joint("j", "a", "b", kind, np.multiply((0.5, 0.1, 0), scale), (0, 0.6, 0.8)),
    ]
    return shop.load(parts, SPACE | settings)


def momenta(robot, state):
    """Linear, and angular about the world's origin."""
    linear, angular = np.zeros(3), np.zeros(3)
    for link, frame in zip(robot.links, state.frames(robot), strict=True):
        centre = frame.point(link.com)
        linear += link.mass * frame.velocity_at(centre)
        angular += np.cross(centre, link.mass * frame.velocity_at(centre))
        angular += frame.rotation @ link.inertia @ frame.rotation.T @ frame.angular_velocity
    return linear, angular


@scales
def test_links_joints_and_sites_are_read_as_they_are_now(backend, shop, scale):
    moving = {"start.velocity": [scale, 0, 0], "start.angular_velocity": [1, 2, 3], "start.joint_speeds.j": 5.0}
    scenario = two_links(shop, scale, "continuous", moving)
    site = Site("b", np.multiply((0.3, 0.2, 0.1), scale), Rotation.from_rotvec([1, 2, 0]).as_matrix())
    with started(backend, scenario, [site]) as engine:
        for _ in range(3):
            passive_step(engine)
        state = engine.state()
        for name, expected in zip("ab", state.frames(scenario.robot), strict=True):
            for member, value in vars(engine.link_frame(name)).items():
                np.testing.assert_allclose(value, getattr(expected, member), atol=1e-12)
        assert engine.joint_state("j") == (state.positions[0], state.speeds[0])
        ((quaternion, velocity, spin),) = engine.site_states([site])
    assert state.positions[0] == pytest.approx(0.015, rel=0.01)
    np.testing.assert_allclose(
        Rotation.from_quat(quaternion).as_matrix(), expected.rotation @ site.rotation, atol=1e-12
    )
    np.testing.assert_allclose(velocity, expected.velocity_at(expected.point(site.xyz)), atol=1e-12 * scale)
    np.testing.assert_allclose(spin, expected.angular_velocity, atol=1e-12)


@scales
@pytest.mark.parametrize("link", ["a", "b"])
@pytest.mark.parametrize("way", ["site_wrenches", "site_forces", "link_wrenches"])
def test_forces_give_their_impulse_in_one_step_and_then_stop(backend, shop, scale, link, way):
    scenario = two_links(shop, scale, "continuous", {"start.joints.j": 0.7})
    site = Site(link, np.multiply((0.3, 0.2, 0.1), scale), Rotation.from_rotvec([1, 2, 0]).as_matrix())
    frame = scenario.start.frames(scenario.robot)[scenario.robot.link_index(link)]
    force, torque = np.array([1.0, -2.0, 0.5]) * scale**4, np.array([0.3, 0.1, -0.4]) * scale**5
    forces, point = Forces(), frame.point(site.xyz)
    if way == "site_wrenches":
        axes = frame.rotation @ site.rotation
        forces.site_wrenches += [(site, tuple(force @ axes / 2), tuple(torque @ axes / 2))] * 2
    elif way == "site_forces":
        forces.site_forces += [(site, tuple(force / 2))] * 2
        torque = 0 * torque
    else:
        forces.link_wrenches += [(link, force / 2, torque / 2)] * 2
        point = frame.xyz
    with started(backend, scenario, [site]) as engine:
        passive_step(engine, forces)
        passive_step(engine)
        linear, angular = momenta(scenario.robot, engine.state())
    np.testing.assert_allclose(linear, STEP * force, rtol=1e-4)
    np.testing.assert_allclose(angular, STEP * (np.cross(point, force) + torque), rtol=1e-4)


@pytest.mark.parametrize(("kind", "inertia"), [("continuous", 0.1), ("prismatic", 1.0)])
def test_efforts_on_a_joint_add_to_its_drive(backend, shop, kind, inertia):
    torque = {"controller": {"kind": "step", "target": [0.0], "drive": "torque"}, "world.gravity": [0, 0, 0]}
    scenario, forces = shop.rotor(torque, '<limit lower="-1" upper="1"/>', kind), Forces()
    forces.joint_efforts += [("j", 0.25), ("j", 0.5)]
    with started(backend, scenario) as engine:
        engine.step(engine.commands(np.array([[2.0]]), STEP)[0], forces.copy, 0.0)
        history = engine.history()
        arrays = engine.record(Steps(scenario.robot, np.zeros(1), history[:1], history[1:]))
    assert history.speeds[:, 0] == pytest.approx([0, STEP * 2.75 / inertia])
    assert arrays["efforts"].tolist() == [[2.0]]


def test_a_prescribed_joint_reaches_each_target_and_its_effort_is_recorded(backend, shop):
    scenario = shop.rotor({"controller": {"kind": "step", "target": [0.0]}})
    targets = 4.0 * STEP**2 * np.cumsum(np.arange(1.0, 6))[:, None]  # which takes 4 rad/s²
    with started(backend, scenario) as engine:
        for number, command in enumerate(engine.commands(targets, STEP)):
            engine.step(command, None, number * STEP)
        history = engine.history()
        arrays = engine.record(Steps(scenario.robot, STEP * np.arange(5), history[:-1], history[1:]))
        assert len(engine.history().positions) == 1
    np.testing.assert_allclose(history.positions[1:], targets, atol=1e-15)
    np.testing.assert_allclose(arrays["efforts"], 0.1 * 4.0)


def test_a_preview_shows_a_step_without_taking_it(backend, shop):
    scenario, forces = shop.cart({"start.velocity": [1, 0, 0]}), Forces()
    forces.link_wrenches.append(("cart", np.array([4.0, 1.0, 0.0]), np.zeros(3)))
    with started(backend, scenario) as engine:
        (command,) = engine.commands(np.zeros((1, 0)), STEP)
        foreseen = engine.preview(command, forces.copy, 0.0)
        assert len(engine.history().positions) == 1
        engine.step(command, None, 0.0)
        assert engine.state().root.xyz[0] == pytest.approx(STEP)
    np.testing.assert_allclose(foreseen.root.velocity, [1 + STEP * 4 / 2, 0, 0], atol=1e-8)


def test_the_start_takes_out_the_velocity_that_wheels_forbid(backend, shop):
    scenario = shop.cart({"start.velocity": [1, 0.5, 0]})
    with started(backend, scenario) as engine:
        np.testing.assert_allclose(engine.state().root.velocity, [1, 0, 0], atol=1e-6)
        engine.start(lw.load(scenario, {"start.velocity": [2, -1, 0]}).start, STEP)
        np.testing.assert_allclose(engine.state().root.velocity, [2, 0, 0], atol=1e-6)


@pytest.mark.parametrize("effort", [1e12, np.nan])
def test_a_runaway_is_not_bounded(backend, shop, effort):
    forces = Forces()
    forces.joint_efforts.append(("j", effort))
    with started(backend, shop.rotor({})) as engine:
        assert engine.is_bounded()
        passive_step(engine, forces)
        assert not engine.is_bounded()


def test_the_shape_search_finds_the_gap_to_the_ground(backend, shop):
    scenario = shop.load([shop.link("ball", shape='<sphere radius="0.1"/>')], {"start.xyz": [0, 0, 0.25]})
    with closing(backend.shape_search(scenario)) as search:
        found = search.closest_points(scenario.start, 0.2, np.zeros((1, 1), bool), np.ones(1, bool))
    assert (found.links.tolist(), found.distances) == ([[0, -1]], pytest.approx([0.15]))


@pytest.mark.parametrize("name", builtin_scenarios())
def test_every_builtin_runs_repeatably_with_the_declared_channels(backend, name):
    scenario = lw.load(name, {"duration": 0.02})
    first, second = (simulate_on(stable_grid(scenario), backend) for _ in range(2))
    declared = {channel for element in scenario.plant.active_elements for channel in element.channels}
    if scenario.robot.actuators:
        declared |= {"actuators.power", "actuators.energy"}
    if (scenario.settings.controller or {}).get("kind") == "relay":
        declared.add("strokes")
    assert first.channels.keys() == declared
    pairs = [(getattr(first, array), getattr(second, array)) for array in ARRAYS]
    for one, other in pairs + [(first.channels[key], second.channels[key]) for key in first.channels]:
        assert len(one) == len(first.time) and np.isfinite(one).all()
        assert np.array_equal(one, other) and not np.shares_memory(one, other)


def test_a_constraint_that_it_does_not_build_is_refused_by_name(backend):
    class Lesser(backend):
        constraints = tuple(kind for kind in backend.constraints if kind.tag != "loop")

    with pytest.raises(lw.InputError, match=f"{backend.name} does not model <loop>"):
        simulate_on(Grid.of(lw.load("four-bar")), Lesser)
