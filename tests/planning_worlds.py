"""Seeded worlds for routes, and a measure of clearance that shares nothing with the planner."""

import numpy as np
from scipy.spatial.transform import Rotation

LENGTH = 3.0  # of the built-in three-link robots


def seeded_world(seed, scale=1.0):
    """The keys of a start and three objects, and a goal. The first object lies across the straight way there."""
    random = np.random.default_rng(seed)
    bearing, start_heading, goal_heading = random.uniform(-np.pi, np.pi, 3)
    goal = random.uniform(3.5, 4.5) * LENGTH * np.exp(1j * bearing)
    shapes = [{"box": [1.0, 4.0, 3.0]}, {"sphere": 1.4}, {"cylinder": [1.0, 4.0]}]
    places = goal * np.array([0.5, *(random.uniform(0.2, 0.8, 2) + random.uniform(0.4, 0.6, 2) * [1j, -1j])])
    objects = []
    for number, place in enumerate(places):
        shape = {key: (scale * np.array(size)).tolist() for key, size in shapes[(seed + number) % 3].items()}
        rpy = [*random.uniform(-0.6, 0.6, 2).tolist(), bearing + random.uniform(-0.5, 0.5)]
        objects.append(
            {"name": f"object{number}", "xyz": [scale * place.real, scale * place.imag, 0.0], "rpy": rpy} | shape
        )
    keys = {"start.rpy": [0.0, 0.0, start_heading], "world.objects": objects}
    return keys, (scale * goal.real, scale * goal.imag, goal_heading)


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
