"""The contacts that a controller is given and a run records, and the `fall` event."""

import copy
import pickle

import numpy as np
import pytest
from engines import in_every_engine, in_pybullet_alone
from other_robots import EXAMPLE_ROBOTS
from solids import HEADINGS, G, along, kinds, slope, solid

import linkwright as lw

pytestmark = in_every_engine

FEET = [f"{leg}_foot" for leg in ("FL", "FR", "RL", "RR")]


def standing_a1(keys):
    bent = {f"{foot[:2]}_{part}_joint": angle for foot in FEET for part, angle in (("thigh", 0.8), ("calf", -1.6))}
    scenario = lw.load(EXAMPLE_ROBOTS / "a1_description/urdf/a1.urdf", {"start.joints": bent, "duration": 0.5})
    angles = scenario.start.positions.tolist()
    servo = {"kind": "sine", "amplitude": [0] * 12, "offset": angles, "omega": 1, "drive": "pid", "kp": 200, "kd": 4}
    return lw.load(scenario, {"controller": servo} | keys)


@pytest.mark.parametrize(
    ("heading", "terrain"), [(0, None), (0.7, slope(0.15, 2)), (2, {"kind": "rough", "height": 0.01, "size": [2, 2]})]
)
def test_a_standing_robots_contact_forces_sum_to_its_weight(heading, terrain):
    run = lw.simulate(standing_a1({"start.rpy": [0, 0, heading], "world.terrain": terrain, "duration": 1.2}))
    last = run.contacts[run.contacts.time == run.time[-1]]
    weight = run.robot.mass * G
    assert last.force.sum(axis=0) == pytest.approx([0, 0, weight], abs=0.01 * weight)
    moment = np.cross(last.point - run.centre_of_mass[-1], last.force).sum(axis=0)
    assert moment == pytest.approx([0, 0, 0], abs=0.002 * weight)
    assert last.touching(*FEET, "trunk").tolist() == [True] * 4 + [False]
    assert "fall" not in kinds(run)


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_contact_has_its_point_normal_force_and_slip(shop, heading):
    """A ball without enough friction to roll slides down a slope."""
    run = lw.simulate(solid(shop, "sphere", {"world.terrain": slope(0.5, heading), "duration": 0.2}, friction=0.1))
    contact = run.contacts[100]
    normal = np.cos(0.5) * np.array([0, 0, 1]) - np.sin(0.5) * along(heading)
    uphill = np.sin(0.5) * np.array([0, 0, 1]) + np.cos(0.5) * along(heading)
    assert (contact.time.item(), *contact.links[0]) == (run.time[100], "body", "ground")
    assert contact.normal[0] == pytest.approx(normal)
    assert contact.point[0] == pytest.approx(run.xyz[100] - 0.1 * normal)
    assert contact.force[0] == pytest.approx(2 * G * np.cos(0.5) * (normal + 0.1 * uphill), abs=1e-5)
    assert contact.slip.item() == pytest.approx(0.101 * G * (np.sin(0.5) - 0.35 * np.cos(0.5)), rel=1e-4)
    turned = contact.on("ground")
    assert (*turned.links[0], *turned.force[0]) == ("ground", "body", *-contact.force[0])


@pytest.mark.parametrize("delay", [0, 3])
def test_a_controller_is_given_the_contacts_of_the_last_step(delay):
    simulator = lw.Simulator(standing_a1({"controller.delay": delay / 1000, "start.xyz": [0, 0, 0.3]}))
    assert not simulator.state.contacts
    seen = []
    for _ in range(40):
        simulator.step()
        seen.append(simulator.state)
    run = simulator.trajectory()
    forces = [state.contacts.on("FL_foot").force.sum(axis=0) for state in seen]  # read long after their steps
    assert np.array(forces[delay:]) == pytest.approx(run.contact_force("FL_foot")[: 40 - delay])
    assert not seen[0].contacts.touching("FL_foot")
    assert seen[-1].contacts.touching("FL_foot")
    assert (
        len(pickle.loads(pickle.dumps(seen[-1].contacts))) == len(copy.deepcopy(seen[-1]._surroundings).contacts) == 4
    )
    with pytest.raises(lw.InputError, match=r"unknown link or object 'FL_fot' \(did you mean 'FL_foot'"):
        seen[-1].contacts.touching("FL_fot")


@pytest.mark.parametrize("name", ["two-link-snake", "differential-drive"])
def test_wheels_and_casters_have_contacts_in_both_solvers(name):
    scenario = lw.load(name, {"duration": 0.3, "world.terrain": slope(0.05, 1.0)})
    engine, theory = lw.simulate(scenario), lw.predict(scenario)
    assert engine.contact_force("ground")[150] == pytest.approx(theory.contact_force("ground")[150], abs=0.01)
    simulator = lw.Simulator(scenario)
    while simulator.time < engine.time[151]:
        simulator.step()
    now, recorded = simulator.state.contacts, engine.contacts[engine.contacts.time == engine.time[150]]
    assert now.force.sum(axis=0) == pytest.approx(recorded.force.sum(axis=0))
    assert now.slip.max() == pytest.approx(recorded.slip.max(), abs=1e-3)
    assert now.point @ now.normal[0] == pytest.approx(0, abs=1e-9)


def test_the_theory_refuses_a_controller_its_contacts():
    controller = {"kind": "python", "function": lambda state: [len(state.contacts)]}
    with pytest.raises(lw.SimulationError, match=r"does not give a controller `state\.contacts`"):
        lw.predict(lw.load("two-link-snake", {"controller": controller}))


def test_sparse_recording_keeps_the_contacts_of_its_samples(shop):
    keys = {"start.velocity": [1, 0, 0], "duration": 1.1}
    full, sparse = (lw.simulate(solid(shop, "box", keys | {"engine.record_every": every})) for every in (1, 7))
    assert (sparse.contact_force("body") == full.contact_force("body")[[*range(0, 1100, 7), 1100]]).all()


def test_a_robot_falls_when_it_tilts_60_degrees_in_either_solver():
    scenario = lw.load("balancer", {"controller": None, "start": {"rpy": [0, 0.02, 0]}, "duration": 1.5})
    for run in (lw.simulate(scenario), lw.predict(scenario)):
        (fall,) = [event for event in run.events if event.kind == "fall"]
        assert np.interp(fall.time, run.time, run.posture.root.rotation[:, 2, 2]) == pytest.approx(
            np.cos(np.pi / 3 + 0.02), abs=0.01
        )
    assert "fall" not in kinds(lw.simulate(lw.load("balancer", {"duration": 1})))


def test_a_robot_falls_when_its_trunk_meets_the_ground(shop):
    legs = [shop.link("leg", 0.1, shape='<box size="0.3 0.3 0.02"/>')]
    legs.append(shop.joint("j", "body", "leg", "prismatic", (0, 0, -0.2), extra='<limit lower="0" upper="1"/>'))
    run = lw.simulate(solid(shop, "box", {"duration": 0.3}, tags="".join(legs)))
    (fall,) = [event for event in run.events if event.kind == "fall"]
    assert (fall.name, fall.time) == ("body", pytest.approx(np.sqrt(2 * 0.16 / G), abs=2e-3))


def test_what_rolls_or_lands_on_its_own_base_does_not_fall(shop):
    assert "fall" not in kinds(lw.simulate(lw.load("rolling-disc", {"duration": 1})))
    assert "fall" not in kinds(lw.simulate(solid(shop, "box", {"start.xyz": [0, 0, 0.3], "duration": 0.4})))
    keys = {"start.rpy": [np.pi / 2, 0, 0], "world.terrain": slope(0.3, 0), "duration": 0.6}
    assert "fall" not in kinds(lw.simulate(solid(shop, "cylinder", keys)))


def test_a_run_without_its_contacts_says_so(shop):
    lw.simulate(solid(shop, "box", {"duration": 0.01})).save(shop.folder / "run.npz")
    with np.load(shop.folder / "run.npz") as arrays:
        np.savez(shop.folder / "old.npz", **{key: arrays[key] for key in arrays if not key.startswith("contacts.")})
    with pytest.raises(lw.InputError, match="saved without its contacts"):
        lw.load_run(shop.folder / "old.npz").contact_force("body")


@pytest.mark.parametrize(
    "shape",
    [
        '<box size="0.1 0.1 0.1"/>',
        '<cylinder radius="0.05" length="0.1"/>',
        '<sphere radius="0.05"/>',
        '<capsule radius="0.03" length="0.04"/>',
    ],
)
@in_pybullet_alone
def test_contacts_name_their_link_when_welded_links_are_merged(shop, shape):
    """A table of many links stands on three legs, while a spike that starts lower hangs over the edge of the floor."""
    places = {"a": (0.3, 0, -0.2), "b": (-0.1, 0.2, -0.2), "c": (-0.1, -0.2, -0.2), "spike": (0.9, 0, -0.3)}
    places |= {f"cup{number}": (0.02 * number - 0.14, 0, 0.1) for number in range(15)}
    parts = [
        shop.link("root", 0.001),
        shop.link("top", 8, rpy=(0.3, 0.2, 0.1)),
        shop.joint("j", "root", "top", "fixed"),
    ]
    for name, xyz in places.items():
        parts += [shop.link(name, 1e-6, (1e-9,) * 3, shape=shape), shop.joint(name, "top", name, "fixed", xyz)]
    keys = {"world.objects": [{"name": "floor", "box": [1, 1, 0.5]}], "start.xyz": [0, 0, 0.75], "duration": 0.05}
    simulator = lw.Simulator(shop.load(parts, keys | {"start.rpy": [0, 0, 0.7]}))
    assert len(simulator._loop.backend.world.built_links) == 3
    while not simulator.finished:
        simulator.step()
    run = simulator.trajectory()
    loads = [run.contact_force(name)[-1, 2] for name in places]
    assert min(loads[:3]) > 0 and not any(loads[3:])
    # Where a face carries its load is not unique. But the points must be under their links, and balance the weight.
    last = run.contacts[run.contacts.time == run.time[-1]]
    for name in "abc":
        assert np.abs(last.on(name).point - run.point(name)[-1]).max() < 0.075
    assert np.cross(last.point - run.centre_of_mass[-1], last.force).sum(axis=0) == pytest.approx(0, abs=1e-3 * 8 * G)
    assert sum(loads[:3]) == pytest.approx(8.001 * G, rel=1e-3)


def test_neither_spinning_on_a_slope_nor_bumping_into_a_stair_is_a_fall(shop):
    spin = 8 * np.array([-np.sin(0.55), 0, np.cos(0.55)])
    keys = {"world.terrain": slope(0.55, 0), "start.angular_velocity": spin, "duration": 0.5}
    assert "fall" not in kinds(lw.simulate(solid(shop, "box", keys, friction=0)))
    casters = "".join(shop.tag("caster", "body", (x, y, -0.05), 0.03) for x in (0.1, -0.1) for y in (0.1, -0.1))
    stairs = {"kind": "stairs", "rise": 0.3, "run": 0.3, "start": 0.2}
    run = lw.simulate(
        solid(shop, "box", {"world.terrain": stairs, "start.velocity": [0.5, 0, 0], "duration": 0.2}, tags=casters)
    )
    assert "collision" in kinds(run)
    assert "fall" not in kinds(run)
