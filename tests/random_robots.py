"""Seeded robots that nobody tuned for."""

import numpy as np
from input_samples import joint

KINDS = ["revolute", "continuous", "prismatic", "fixed"]


def random_tree(rng):
    def words(values):
        return " ".join(map(str, values))

    def origin():
        return f'<origin xyz="{words(rng.uniform(-1, 1, 3))}" rpy="{words(rng.uniform(-3, 3, 3))}"/>'

    parts = []
    for index, kind in enumerate([None, *rng.permutation(2 * KINDS)]):
        moments = {"xx": 2, "yy": 2, "zz": 2, "xy": 0, "xz": 0, "yz": 0}
        inertia = words(f'i{axes}="{value + rng.uniform(-0.2, 0.2)}"' for axes, value in moments.items())
        inertial = f'<inertial>{origin()}<mass value="{rng.uniform(0.5, 2)}"/><inertia {inertia}/></inertial>'
        parts.append(f'<link name="l{index}">{inertial}</link>')
        if kind:
            inside = f'<axis xyz="{words(rng.normal(size=3))}"/><limit lower="-9" upper="9" effort="1" velocity="1"/>'
            parts.append(joint(f"j{index}", f"l{rng.integers(index)}", f"l{index}", kind, origin() + inside))
    return f'<robot name="tree">{"".join(rng.permutation(parts))}</robot>'


def random_chain(shop, rng, axles):
    """A chain on toed wheels, with off-centre masses and turned inertia frames, on a gait far from singular shapes."""
    lengths, parts = rng.uniform(0.3, 0.6, axles), []
    for i, length in enumerate(lengths):
        com = (length * rng.uniform(0.4, 0.6), rng.uniform(-0.03, 0.03), rng.uniform(-0.01, 0.02))
        parts.append(shop.link(f"l{i}", rng.uniform(0.3, 2), rng.uniform(0.02, 0.035, 3), com, rng.uniform(-3, 3, 3)))
        centre = (length * rng.uniform(0.4, 0.6), rng.uniform(-0.02, 0.02), 0)
        parts.append(shop.tag("wheel", f"l{i}", centre, 0.03, track=0.3, yaw=rng.uniform(-0.15, 0.15)))
        if i:
            parts.append(shop.joint(f"j{i}", f"l{i - 1}", f"l{i}", xyz=(lengths[i - 1], 0, 0)))
    count = axles - 1
    controller = {"kind": "sine", "joints": [f"j{i + 1}" for i in range(count)], "omega": rng.uniform(0.7, 1.5)}
    controller |= {"amplitude": rng.uniform(0.2, 0.4, count), "phase": rng.uniform(-3, 3, count)}
    controller["offset"] = [0.9, -0.9] if axles == 3 else [rng.uniform(-0.3, 0.3)]
    settings = {"duration": 2 * np.pi / controller["omega"], "controller": controller}
    return shop.load(parts, settings | {"start.rpy": [0, 0, rng.uniform(-3, 3)], "start.xyz": rng.uniform(-2, 2, 2)})
