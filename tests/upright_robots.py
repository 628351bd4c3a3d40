"""Robots on rolling wheels, with unequal wheels and off-centre masses, for tests of the reduction."""

import numpy as np

LEFT_RADIUS, RIGHT_RADIUS = 0.07, 0.05
LEFT_Y, RIGHT_Y = 0.2, -0.1
WHEELBASE, FRONT_RADIUS = 0.6, 0.09
HEIGHT = 0.1
"""Of the root above the ground."""


def wheel(shop, name, parent, xy, radius, mass=0.3, com=(0, 0, 0), extra="", **tag):
    """A uniform disc on a hinge called `name`, which touches the ground if its parent is at `HEIGHT`."""
    spin = mass * radius**2 / 2
    return [
        shop.link(f"{name}_wheel", mass, (spin / 2, spin, spin / 2), com),
        shop.joint(name, parent, f"{name}_wheel", xyz=(*xy, radius - HEIGHT), axis=(0, 1, 0), extra=extra),
        shop.tag("rolling", f"{name}_wheel", radius=radius, **tag),
    ]


def axle(shop, parent, x=0.0, prefix="", **options):
    return [
        *wheel(shop, f"{prefix}left", parent, (x, LEFT_Y), LEFT_RADIUS, **options),
        *wheel(shop, f"{prefix}right", parent, (x, RIGHT_Y), RIGHT_RADIUS, **options),
    ]


def body(shop, name="body", mass=3.0, com=(0.15, 0.04, 0.03)):
    return shop.link(name, mass, np.multiply((0.02, 0.03, 0.04), mass), com, (0.3, -0.5, 0.9))


def caster(shop, link="body", x=0.4, drop=0.0):
    return shop.tag("caster", link, (x, 0, 0.02 - HEIGHT - drop), radius=0.02)


def swivelling(shop, joint, parent, xy, wheel_name, trail=0.0, radius=FRONT_RADIUS, extra="", **options):
    """A wheel on a fork that turns about the vertical, `trail` ahead of the wheel."""
    return [
        body(shop, f"{joint}_fork", 0.2, (0.01, 0.02, 0.0)),
        shop.joint(joint, parent, f"{joint}_fork", xyz=(*xy, 0), extra=extra),
        *wheel(shop, wheel_name, f"{joint}_fork", (-trail, 0), radius, **options),
    ]


def differential_drive(shop):
    return [body(shop), *axle(shop, "body"), caster(shop)]


def tilted_drive(shop):
    """Its caster is too long, so it stands pitched. Equal wheels keep its axles in one line."""
    wheels = [*wheel(shop, "left", "body", (0, LEFT_Y), 0.06), *wheel(shop, "right", "body", (0, RIGHT_Y), 0.06)]
    return [body(shop), *wheels, caster(shop, drop=0.05)]


def on_swivel_caster(shop):
    swivel = swivelling(shop, "swivel", "body", (0.9, 0.1), "roller", trail=0.08, radius=0.03)
    return [body(shop), *swivel, *axle(shop, "body")]


def car(shop, rear=None, **front):
    steered = swivelling(shop, "steer", "body", (WHEELBASE, 0), "drive", **front)
    return [body(shop), *steered, *(rear or axle(shop, "body"))]


def trailer(shop, length=0.5, **joint):
    hitch = shop.joint("hitch", "body", "trailer", xyz=(-0.1, 0.03, 0), **joint)
    return [body(shop, "trailer", 2.0, (-0.3, 0.02, 0)), hitch, *axle(shop, "trailer", -length, "trailer_")]


def snake(shop, links, support):
    """A chain whose links each have `support(link, x)` as their axle."""
    parts = [body(shop, "link0"), *support("link0", 0.0)]
    for k in range(1, links):
        hinge = shop.joint(f"alpha{k}", f"link{k - 1}", f"link{k}", xyz=(0.3 if k == 1 else 0.7, 0, 0))
        parts += [body(shop, f"link{k}", 2.0), hinge, *support(f"link{k}", 0.4)]
    return parts


def sine(joints, amplitude, offset=None, omega=2.0):
    """Settings that prescribe a wave on some joints, from a turned start."""
    controller = {"kind": "sine", "joints": joints, "amplitude": amplitude, "omega": omega}
    controller |= {"phase": (1.1 * np.arange(len(joints))).tolist(), "offset": offset}
    return {"controller": controller, "duration": 1.0, "start.rpy": [0, 0, 2.2], "engine.time_step": 0.002}
