"""Seeded robots of every family, at any size and with any ratio between their masses."""

import numpy as np
from conftest import attributes

FAMILIES = ["arm", "pendulum", "floating", "swimmer", "wheeled", "geared", "driven gears", "four-bar"]
SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}
HELD = {"world.base": "fixed", "world.ground": False}


def scaled_robot(shop, family, seed, size, ratio):
    """Three links of about `size`, as dense as water but for one that is `ratio` times lighter than the heaviest.

    Time goes with the root of the size, so that robots of one seed move alike. `engine.time_step` is 1/1000 of the run.
    """
    rng, tick = np.random.default_rng(seed), np.sqrt(size)
    masses = 1000 * size**3 * rng.uniform(0.5, 1, 3) / rng.permutation([1, ratio ** rng.uniform(), ratio])
    planar = family in ("wheeled", "four-bar")
    parts = [] if family in ("floating", "swimmer", "wheeled") else ['<link name="base"/>']
    for i, mass in enumerate(masses):
        centre = size * np.array([rng.uniform(0.4, 0.6), *rng.uniform(-0.05, 0.05, 2)])
        parts.append(
            shop.link(f"l{i}", mass, mass * size**2 * rng.uniform(0.06, 0.1, 3), centre, rng.uniform(-3, 3, 3))
        )
    kinds = ["continuous", "continuous", "prismatic" if family in ("arm", "floating", "driven gears") else "continuous"]
    for i in range(0 if parts[0] == '<link name="base"/>' else 1, 3):
        axis = (0, 0, 1) if planar else rng.normal(size=3)
        extra = f'<limit lower="{-5 * size}" upper="{5 * size}"/>' if kinds[i] == "prismatic" else ""
        if i == 2 and "gear" in family:
            extra += (
                f'<mimic joint="j1" multiplier="{rng.uniform(0.3, 1) * (size if kinds[i] == "prismatic" else -2)}"/>'
            )
        parent, xyz = ("base", (0, 0, 0)) if i == 0 else (f"l{i - 1}", (size, 0, 0))
        parts.append(shop.joint(f"j{i}", parent, f"l{i}", kinds[i], xyz, axis, extra))

    def gait(*joints, **keys):
        units = np.array([size if kinds[joint] == "prismatic" else 1.0 for joint in joints])
        waves = {"amplitude": units * rng.uniform(0.2, 0.4, len(joints)), "phase": rng.uniform(-3, 3, len(joints))}
        return {
            "controller": {"kind": "sine", "joints": [f"j{joint}" for joint in joints], "omega": 1 / tick}
            | waves
            | keys
        }

    duration, heading = 2 * np.pi * tick, {"start.rpy": [0, 0, rng.uniform(-3, 3)]}
    if family == "arm":
        settings = HELD | gait(0, 1, 2)
    elif family == "driven gears":
        settings = HELD | gait(0, 1)
    elif family in ("pendulum", "geared"):
        settings, duration = HELD, 0.3 * tick
    elif family == "floating":
        settings = SPACE | gait(1, 2)
    elif family == "swimmer":
        along = 3 * masses.max() / size / tick
        drag = attributes(along=along, across=2 * along, to=(size, 0, 0), **{"from": (0, 0, 0)})
        parts += [f'<linkwright><drag link="l{i}" law="linear" {drag}/></linkwright>' for i in range(3)]
        settings, duration = SPACE | gait(1, 2), 2 * tick
    elif family == "wheeled":
        wheel = {"radius": 0.1 * size, "track": 0.6 * size}
        parts += [shop.tag("wheel", f"l{i}", (0.5 * size, 0, 0), yaw=rng.uniform(-0.1, 0.1), **wheel) for i in range(3)]
        settings = gait(1, 2, offset=[0.9, -0.9])
    else:
        ends = attributes(xyz=(size, 0, 0), to_xyz=(1.5 * size, 0, 0), axis=(0, 0, 1))
        parts.append(f'<linkwright><loop link="l2" to_link="base" {ends}/></linkwright>')
        settings = HELD | gait(0, offset=[1.0]) | {"start.joints": {"j1": -1.0, "j2": -1.0}}
        heading = {"start.rpy": [rng.uniform(0, 1.5), 0, 0]}
    return shop.load(
        parts,
        settings | heading | {"duration": duration, "engine.time_step": duration / 1000, "engine.max_substeps": 10},
    )


def drawn(shop, seed):
    """A robot from 10 µm to 100 m, with a mass ratio of up to a million."""
    rng = np.random.default_rng([seed, 1])
    size, ratio = 10 ** rng.uniform(-5, 2), 10 ** rng.choice([rng.uniform(0, 6), 6], p=[0.8, 0.2])
    return scaled_robot(shop, FAMILIES[seed % len(FAMILIES)], seed, size, ratio)


def error_of_plain_run(run, theory):
    """The largest error in the motion or an effort, as a share of how much that changes.

    Efforts count from the 30th step: a light link settles against its drag faster than the steps resolve.
    """
    pairs = [(run.xyz - theory.xyz[0], theory.xyz - theory.xyz[0])]
    pairs += zip((run.positions - theory.positions[0]).T, (theory.positions - theory.positions[0]).T, strict=True)
    pairs += zip(run.efforts[30:].T, theory.efforts[30:].T, strict=True)
    return max(np.abs(ours - exact).max() / np.abs(exact).max() for ours, exact in pairs if exact.any())
