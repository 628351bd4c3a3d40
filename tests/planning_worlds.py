"""A robot for routes, and measures of a run that share nothing with the planner."""

import numpy as np
from scipy.spatial.transform import Rotation

LENGTH = 3.0  # of the built-in three-link robots


def distance_to(item, points):
    """The signed distance in space from some points to one of `world.objects`, in closed form."""
    local = Rotation.from_euler("xyz", item.get("rpy", [0, 0, 0])).inv().apply(points.reshape(-1, 3) - item["xyz"])
    if "sphere" in item:
        return np.linalg.norm(local, axis=1) - item["sphere"]
    if "box" in item:
        excess = np.abs(local) - np.array(item["box"]) / 2
    else:
        radius, length = item["cylinder"]
        excess = np.column_stack([np.hypot(*local.T[:2]) - radius, np.abs(local[:, 2]) - length / 2])
    return np.linalg.norm(excess.clip(min=0), axis=1) + excess.max(axis=1).clip(max=0)


def backbone(run, link_length=1.0, every=4):
    """Points along the centre lines of a three-link robot, at some samples of its run."""
    frames = dict(zip(run.robot.link_names, run.posture[::every].frames(run.robot), strict=True))
    spans = {"rear": (-1, 0), "middle": (-0.5, 0.5), "front": (0, 1)}
    return np.array(
        [frames[name].point((x * link_length, 0, 0)) for name in spans for x in np.linspace(*spans[name], 11)]
    )


def pose_miss(run, goal):
    x, y, heading = run.planar[-1] - goal
    return np.hypot(x, y), abs((heading + np.pi) % (2 * np.pi) - np.pi)


def lopsided_swimmer(shop, keys=None):
    """Links of 3, 5 and 4 cm and of very unequal masses, with a keel on one side and unequal limits.

    The root is an end link, and its y axis is up. Every link has a collision shape.
    """
    parts = []
    for number, (length, mass) in enumerate([(0.03, 2e-3), (0.05, 4e-3), (0.04, 2e-4)]):
        link = shop.link(f"l{number}", mass, mass * length**2 / np.array([40, 12, 12]), (length / 2, 0, 0.002))
        box = f'<origin xyz="{length / 2} 0 0"/><geometry><box size="{length} 0.004 0.004"/></geometry>'
        parts.append(link.replace("</link>", f"<collision>{box}</collision></link>"))
        drag = f'<drag link="l{number}" law="linear" from="0 0 0" to="{length} 0 0" along="{mass**0.5 * 20}" '
        parts.append(f'<linkwright>{drag} across="{mass**0.5 * 50}"/></linkwright>')
    keel = '<drag link="l1" law="linear" from="0.02 0 0" to="0.02 0 0.015" along="1" across="2"/>'
    parts += [
        f"<linkwright>{keel}</linkwright>",
        shop.joint("a", "l0", "l1", "revolute", (0.03, 0, 0), (0, 1, 0), '<limit lower="-1.2" upper="1.9"/>'),
        shop.joint("b", "l1", "l2", "revolute", (0.05, 0, 0), (0, -1, 0), '<limit lower="-1.8" upper="1.6"/>'),
    ]
    world = {
        "world.ground": False,
        "world.gravity": [0, 0, 0],
        "start.rpy": [np.pi / 2, 0, 2.5],
        "start.xyz": [1, -2, 0.3],
    }
    return shop.load(parts, world | (keys or {}))
