"""Robots that are one uniform solid, for tests of contact."""

import numpy as np
import trimesh

import linkwright as lw

HEADINGS = (0.0, np.pi / 8, np.pi / 4)
G = 9.81


def solid(shop, kind, settings, friction=0.5, size=1.0, mass=2.0, contact="", tags=""):
    """A box of 0.3 × 0.2 × 0.1, the same as a mesh, or a ball or upright cylinder of radius 0.1; all times `size`."""
    edges = size * np.array([0.3, 0.2, 0.1])
    moments = mass * (edges @ edges - edges**2) / 12
    if kind == "mesh":
        trimesh.creation.box(edges).export(shop.folder / f"box{size}.stl")
        shape = f'<mesh filename="box{size}.stl"/>'
    elif kind == "box":
        shape = '<box size="{} {} {}"/>'.format(*edges)
    elif kind == "sphere":
        shape, moments = f'<sphere radius="{0.1 * size}"/>', [0.4 * mass * (0.1 * size) ** 2] * 3
    else:
        shape = f'<cylinder radius="{0.1 * size}" length="{0.1 * size}"/>'
        moments = mass * size**2 * np.array([0.04 / 12, 0.04 / 12, 0.005])
    link = shop.link("body", mass, moments, shape=shape)
    link = link.replace("</link>", f'<contact><lateral_friction value="{friction}"/>{contact}</contact></link>')
    return shop.load([link, tags], settings)


def slope(angle, heading):
    return {"kind": "slope", "angle": angle, "heading": heading}


def downhill(angle, heading):
    return -np.array([np.cos(angle) * np.cos(heading), np.cos(angle) * np.sin(heading), np.sin(angle)])


def along(heading):
    return np.array([np.cos(heading), np.sin(heading), 0.0])


def kinds(run: lw.Trajectory):
    return {event.kind for event in run.events}


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


FLOORS = {
    "plane": {},
    "height map": {"world.terrain": {"kind": "heightmap", "heights": np.full((12, 12), 0.25), "size": [4, 4]}},
    "fixed box": {"world.objects": [{"name": "slab", "box": [8, 8, 0.25]}]},
}


def resting_on(floor, kind):
    """The keys of one of the `FLOORS`, with a solid standing on it."""
    return FLOORS[floor] | {"start.xyz": [0, 0, 0.25 * (floor != "plane") + (0.1 if kind == "sphere" else 0.05)]}
