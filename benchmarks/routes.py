"""Ten seeded goals past obstacles, for a swimmer and for a wheeled snake."""

from typing import Any

import numpy as np

import linkwright as lw
from benchmarks.measure import Row

LENGTH = 3.0  # of both robots, in m
SHAPES = [{"box": [1.0, 4.0, 3.0]}, {"sphere": 1.4}, {"cylinder": [1.0, 4.0]}]


def seeded_world(seed: int) -> tuple[dict[str, Any], tuple[float, float, float]]:
    """The keys of a start and three tilted objects, and a goal. The first object lies across the straight way there."""
    random = np.random.default_rng(seed)
    bearing, start_heading, goal_heading = random.uniform(-np.pi, np.pi, 3)
    goal = random.uniform(3.5, 4.5) * LENGTH * np.exp(1j * bearing)
    places = goal * np.array([0.5, *(random.uniform(0.2, 0.8, 2) + random.uniform(0.4, 0.6, 2) * [1j, -1j])])
    objects = []
    for number, place in enumerate(places):
        rpy = [*random.uniform(-0.6, 0.6, 2).tolist(), bearing + random.uniform(-0.5, 0.5)]
        pose = {"name": f"object{number}", "xyz": [place.real, place.imag, 0.0], "rpy": rpy}
        objects.append(pose | SHAPES[(seed + number) % 3])
    return {"start.rpy": [0.0, 0.0, start_heading], "world.objects": objects}, (goal.real, goal.imag, goal_heading)


def rows() -> list[Row]:
    found = []
    for name in ("purcell-swimmer", "three-link-snake"):
        family = lw.gait_family(lw.load(name))
        worlds = map(seeded_world, range(10))
        results = [lw.plan(lw.load(name, keys), goal, family=family).as_dict() for keys, goal in worlds]
        worst = {key: max(result[key] for result in results) for key in ("position_error", "heading_error")}
        found += [
            Row(f"{name}: goals confirmed / all", sum(result["confirmed"] for result in results), 10, "", "1"),
            Row("  worst miss / the body's length", worst["position_error"], LENGTH, "m", "at most 0.05"),
            Row("  worst heading / its tolerance", worst["heading_error"], 0.1, "rad", "at most 1"),
            Row("  least clearance / that planned", min(each["clearance"] for each in results), 0.3, "m", "above 0"),
        ]
    return found
