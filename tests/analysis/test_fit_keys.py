"""Fits of the links and joints of a plain URDF, to engine runs whose true values are known."""

import json

import numpy as np
import pytest

import linkwright as lw


def chain(shop, count):
    """A pendulum of one or two links of 1 kg, without damping."""
    parts = ['<link name="world"/>']
    for joint, parent, child, z in [("hip", "world", "thigh", 0), ("knee", "thigh", "shin", -0.4)][:count]:
        parts.append(shop.link(child, 1.0, (0.02, 0.02, 0.004), (0, 0, -0.2)))
        parts.append(shop.joint(joint, parent, child, xyz=(0, 0, z), axis=(0, 1, 0)))
    return shop.load(parts, {"duration": 3, "start.joints.hip": 0.5, "engine.record_every": 10})


def measured(shop, scenario, truth):
    """A CSV file of the joints' angles, with 0.1° of noise."""
    run = lw.simulate(lw.load(scenario, truth))
    angles = run.positions + np.random.default_rng(0).normal(0, 2e-3, run.positions.shape)
    path = shop.folder / "measured.csv"
    np.savetxt(path, np.column_stack([run.time, angles]), delimiter=",", header=",".join(["time", *run.joints]))
    return path


@pytest.mark.slow
def test_the_command_recovers_a_mass_and_a_damping(shop, command):
    scenario = chain(shop, 2)
    truth = {"links.shin.mass": 1.4, "joints.knee.damping": 0.05}
    flags = [word for key in truth for word in ("--parameter", key)]
    status, out, _ = command("fit", shop.folder / "robot0.urdf", measured(shop, scenario, truth), *flags, "--json")
    result = json.loads(out)
    assert (status, result["parameters"], result["doubts"]) == (0, pytest.approx(truth, rel=0.02), [])


def test_entries_of_a_centre_of_mass_are_recovered(shop):
    scenario = chain(shop, 1)
    data = measured(shop, scenario, {"links.thigh.com": [0.02, 0, -0.23]})
    result = lw.fit(scenario, data, ["links.thigh.com.0", "links.thigh.com.2"])
    assert result.scenario.robot.links[1].com == pytest.approx([0.02, 0, -0.23], abs=5e-4)
    assert result.doubts == ()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "name", "doubt"),
    [
        ({"links.thigh.mass": 1.4}, "links.thigh.mass", "do not decide links.thigh.mass"),
        ({"links.thigh.inertia": [0.025, 0.025, 0.004]}, "links.thigh.inertia.1", "stopped at a bound"),
    ],
)
def test_an_estimate_that_means_nothing_is_doubted(shop, truth, name, doubt):
    scenario = chain(shop, 1)
    assert doubt in lw.fit(scenario, measured(shop, scenario, truth), [name]).doubts[0]


def test_a_wrong_key_is_refused_by_name(shop):
    scenario = chain(shop, 1)
    data = measured(shop, scenario, {})
    for name, message in {
        "links.tigh.mass": "did you mean 'thigh'",
        "links.thigh.com": "such as links.thigh.com.0",
        "links.thigh.com.3": "choose from 0, 1, 2",
        "joints.hip.lower": "choose from damping",
        "joints.hip.friction": "cannot estimate friction",
        "world.base": "holds no real number",
    }.items():
        with pytest.raises(lw.InputError, match=f"parameter '{name}'.*{message}"):
            lw.fit(scenario, data, [name])
