"""Robots on rolling wheels, written as plain URDF for the tests."""

import numpy as np

from linkwright.core.rotations import from_rpy


def numbers(values):
    return " ".join(repr(float(value)) for value in np.ravel(values))


def link(name, mass, moments, xyz=(0, 0, 0), rpy=(0, 0, 0), more=""):
    ixx, iyy, izz = map(float, moments)
    return (
        f'<link name="{name}"><inertial><origin xyz="{numbers(xyz)}" rpy="{numbers(rpy)}"/><mass value="{mass}"/>'
        f'<inertia ixx="{ixx}" iyy="{iyy}" izz="{izz}" ixy="0" ixz="0" iyz="0"/></inertial>{more}</link>'
    )


def hinge(name, parent, child, xyz, axis=(0, 1, 0), rpy=(0, 0, 0), more=""):
    return (
        f'<joint name="{name}" type="continuous"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{numbers(xyz)}" rpy="{numbers(rpy)}"/><axis xyz="{numbers(axis)}"/>{more}</joint>'
    )


def wheel(name, parent, xyz, radius, mass, friction=1.0, crown=0.0, com=(0, 0, 0), rpy=(0, 0, 0)):
    """A uniform disc on the hinge `name`, whose axle is the y axis of a frame at `rpy`."""
    moments = mass * radius**2 * np.array([0.25, 0.5, 0.25])
    return (
        link(f"{name}_wheel", mass, moments, com)
        + hinge(name, parent, f"{name}_wheel", xyz, rpy=rpy)
        + f'<linkwright><rolling link="{name}_wheel" radius="{radius}" crown="{crown}" friction="{friction}"/>'
        "</linkwright>"
    )


def write(folder, *parts):
    path = folder / "robot.urdf"
    path.write_text(f'<robot name="robot">{"".join(parts)}</robot>')
    return path


def ball(folder, radius=0.1, friction=0.2):
    """A solid ball of 1 kg."""
    tag = f'<linkwright><rolling link="ball" radius="{radius}" crown="{radius}" friction="{friction}"/></linkwright>'
    return write(folder, link("ball", 1.0, [0.4 * radius**2] * 3), tag)


def four_wheeler(folder, friction=1.0, steered=False, more=""):
    """A chassis of 10 kg on wheels of radius 0.1 m, with a wheelbase of 0.6 m and a track of 0.4 m.

    The origin is the middle of the rear axle. If it is `steered`, each front wheel is 0.02 m outboard of a kingpin.
    """
    parts = [link("chassis", 10.0, (0.2, 0.4, 0.5), (0.25, 0, 0.02)), more]
    for side, sign in (("left", 1), ("right", -1)):
        parts.append(wheel(f"rear_{side}", "chassis", (0, 0.2 * sign, 0), 0.1, 0.5, friction))
        if steered:
            parts.append(link(f"knuckle_{side}", 0.2, (1e-4, 1e-4, 1e-4)))
            parts.append(hinge(f"steer_{side}", "chassis", f"knuckle_{side}", (0.6, 0.18 * sign, 0), (0, 0, 1)))
            parts.append(wheel(f"front_{side}", f"knuckle_{side}", (0, 0.02 * sign, 0), 0.1, 0.5, friction))
        else:
            parts.append(wheel(f"front_{side}", "chassis", (0.6, 0.2 * sign, 0), 0.1, 0.5, friction))
    return write(folder, *parts)


def random_cart(folder, seed, scale=1.0, wheel_share=0.05):
    """The file and the keys of a cart on two unequal, unbalanced, cambered wheels and a caster, driven by torques."""
    random = np.random.default_rng(seed)
    uniform = random.uniform
    mass, height = uniform(2, 8) * scale**3, 0.1 * scale
    com = scale * uniform((-0.15, -0.04, -0.02), (-0.08, 0.04, 0.05))
    parts = [link("chassis", mass, mass * scale**2 * uniform(0.01, 0.019, 3), com, uniform(-1, 1, 3))]
    for name, sign in (("left", 1), ("right", -1)):
        radius, camber = scale * uniform(0.05, 0.12), uniform(-0.2, 0.2)
        crown = radius * random.choice([0, 0.3, 1])
        drop = (radius - crown) * from_rpy((camber, 0, 0))[2, 2] + crown
        xyz = 0, sign * scale * uniform(0.12, 0.2), drop - height
        wheel_mass = mass * wheel_share * uniform(0.5, 2)
        unbalance = radius * uniform(-0.05, 0.05, 3)
        parts.append(wheel(name, "chassis", xyz, radius, wheel_mass, 1.0, crown, unbalance, (camber, 0, 0)))
    caster = scale * np.array([-0.3, uniform(-0.03, 0.03), -0.08])
    parts.append(f'<linkwright><caster link="chassis" xyz="{numbers(caster)}" radius="{0.02 * scale}"/></linkwright>')
    torque = 0.03 * mass * scale
    return write(folder, *parts), {
        "duration": 1.5 * scale**0.5,
        "start.rpy": [0, 0, uniform(-np.pi, np.pi)],
        "controller": {
            "kind": "sine",
            "drive": "torque",
            "amplitude": torque * uniform(0.3, 1, 2),
            "offset": torque * uniform(0, 0.5, 2),
            "phase": uniform(0, 6, 2),
            "omega": 3 / scale**0.5,
        },
    }
