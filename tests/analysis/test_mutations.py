"""A cross-check catches an engine whose robot is 1 % off in any one number that matters."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.checking.steps import coarsest_grid
from linkwright.analysis.convergence import distance
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.theory.prediction import predict_on

WRONG = 1.01
TAG_FIELDS = ("xyz", "to_xyz", "start", "end", "stiffness", "along", "across", "rolling_damping")
TAG_FIELDS += ("creep", "mass", "inertia", "volume")
WHEEL_FIELDS = ("radius", "crown")
NOT_SMOOTH = (
    "exoskeleton-leg-free",
    "hexapod",
    "inchworm",
    "n-link-snake",
    "sarrus-crawler",
    "simian",
    "surrogate",
    "two-link-snake-two-rate",
)
SMOOTH = [name for name in builtin_scenarios() if not name.startswith(NOT_SMOOTH) and name != "ornithopter"]
# These scenarios set a tolerance of 1e-7, ten times stricter than the default.
STRICT = ("balancer", "car-with-trailer", "differential-drive", "rolling-disc")
# As shipped, none of them has damping or a spring.
DAMPED = ("two-link-snake", {"parameters.joint_damping": 0.01, "parameters.rolling_damping": 0.05})
SPRUNG = ("sarrus-linkage", {"parameters.stiffness": 0.05})
# The links and tags of these are repeats, so only one mutant in so many is tried.
EVERY = {"serpenoid-swimmer": 9, "helical-swimmer": 7, "ideal-fluid-swimmer": 3, "sand-swimmer": 3}
# A step costs more with added mass, and Coulomb drag takes many, so these run for a part of their cycle.
SHORTENED = {"ideal-fluid-swimmer": {"duration": 1.0}, "sand-swimmer": {"duration": 0.3}}


def mutants(robot):
    """(what changed, the robot) for each mass, inertia, length, stiffness, damping and coefficient of a medium."""

    def with_part(group, index, part):
        parts = getattr(robot, group)
        return replace(robot, **{group: (*parts[:index], part, *parts[index + 1 :])})

    for group, fields in (("links", ("mass", "com", "inertia")), ("joints", ("xyz", "damping"))):
        for index, part in enumerate(getattr(robot, group)):
            for field in fields:
                value = getattr(part, field)
                if np.any(value):
                    yield f"{part.name}.{field}", with_part(group, index, replace(part, **{field: WRONG * value}))
    for index, tag in enumerate(robot.tags):
        fields = TAG_FIELDS + WHEEL_FIELDS if tag.tag == "rolling" else TAG_FIELDS
        for field, value in tag:
            if field in fields and np.any(value):
                wrong = tuple(WRONG * entry for entry in value) if isinstance(value, tuple) else WRONG * value
                yield f"tag {index}.{field}", with_part("tags", index, tag.model_copy(update={field: wrong}))


def matters(scenario, mutant):
    """Whether the theory's motion or efforts move by more than is allowed; None if the mutant cannot run."""
    grid = coarsest_grid(scenario)
    settings = scenario.settings.check
    try:
        changed = replace(scenario, robot=mutant, start=replace(scenario, engine_robot=mutant).engine_start)
        right, wrong = predict_on(grid), predict_on(replace(grid, scenario=changed))
    except (lw.InputError, lw.TheoryError):  # an overconstrained linkage no longer closes, or jams
        return None
    peaks = np.abs(right.efforts).max(axis=0)
    allowed = settings.relative * peaks + 1e-9 * peaks.max(initial=0)
    efforts_differ = np.abs(wrong.efforts - right.efforts).max(axis=0) > allowed
    return distance(right, wrong) > settings.tolerance or bool(efforts_differ.any())


def survivors(scenario):
    """Describe each mutant that matters, but that the cross-check does not call a disagreement."""
    missed = []
    counts = {True: 0, False: 0, None: 0}
    for change, mutant in islice(mutants(scenario.robot), 0, None, EVERY.get(scenario.name, 1)):
        has_effect = matters(scenario, mutant)
        counts[has_effect] += 1
        if has_effect:
            result = lw.check(replace(scenario, engine_robot=mutant))
            if result.verdict != "disagree":
                missed.append(f"{change}: {result.verdict}: {result.reason}")
    print(f"MUTANTS {scenario.name}: {counts[True]} matter, {counts[False]} do not, {counts[None]} cannot run")
    assert counts[True]
    return missed


def test_no_mutant_of_the_damped_snake_survives():
    assert survivors(lw.load(*DAMPED)) == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "keys"), [*((name, {}) for name in SMOOTH), SPRUNG], ids=[*SMOOTH, "sprung"])
def test_no_mutant_of_a_smooth_built_in_survives(name, keys):
    scenario = lw.load(name, keys | SHORTENED.get(name, {}))
    tolerance = 1e-7 if name in STRICT else 1e-6
    assert (scenario.settings.check.tolerance, scenario.settings.check.relative) == (tolerance, 1e-4)
    assert lw.check(scenario).verdict == "agree"
    assert survivors(scenario) == []
