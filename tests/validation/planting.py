"""Planted faults, which show that every validation row can fail.

`faults/NAME.py` holds the faults for the claims of `linkwright/validation/NAME.py`, as a table by built-in:

    FAULTS = {
        "pendulum": [
            ENGINE_CENTRES,
            wrong_order(off_centre),
            Fault("the rod is 2 % too long in both solvers", {"parameters.length": 1.02}),
            Fault("a term has the wrong sign", patch=mutation(module.function, "a + b", "a - b")),
        ],
    }

A fault is a realistic error in the model, a solver or a controller: a mass or a length a few per cent off in one solver
or in both, a sign, a dropped term, an integrator of the wrong order. It never touches `linkwright.validation`, and it
does not change the question, as another duration would.

`test_planted_faults.py` tries a built-in's faults in order, each only on the claim groups that have rows which have
not failed yet, so list first the fault that fails the most rows. A row counts as failed only if its own comparison
fails on a finite value. An exception counts for nothing, and neither do the rows of its group that come after it.

    pytest tests/validation/test_planted_faults.py -k pendulum -s

prints which fault failed each row, and the processor time that it took.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import CodeType

import pytest

from linkwright.scenario import loading, resolved
from linkwright.sim.simulator import Simulator
from linkwright.theory.inertial import InertialReduction
from linkwright.theory.reduction import Reduction

_CACHING_PACKAGES = tuple(f"linkwright.{name}" for name in ("mechanics", "theory", "analysis", "controllers"))


@dataclass(frozen=True)
class Fault:
    description: str
    overrides: Mapping[str, object] = field(default_factory=dict)
    """Applied to every scenario that is loaded, after the claim's own overrides."""
    patch: Callable[[pytest.MonkeyPatch], None] | None = None
    """Changes the product's code."""

    @contextmanager
    def planted(self):
        apply = loading.apply_overrides
        try:
            with pytest.MonkeyPatch.context() as monkeypatch:
                monkeypatch.setattr(
                    loading, "apply_overrides", lambda data, keys: apply(data, {**keys, **self.overrides})
                )
                if self.patch:
                    self.patch(monkeypatch)
                    _forget_equations()
                yield
        finally:
            if self.patch:
                _forget_equations()


def _forget_equations():
    """Empty the caches, which would hide a patch from this test, or keep it for the next."""
    for name, module in list(sys.modules.items()):
        if name.startswith(_CACHING_PACKAGES):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def mutation(function, old, new):
    """Return a patch that replaces the text `old`, which must occur once, in the source of a function or method."""
    function = inspect.unwrap(getattr(function, "fget", None) or getattr(function, "func", function))

    def patch(monkeypatch):
        source = inspect.getsource(function)
        assert source.count(old) == 1, f"{function.__qualname__} has {old!r} {source.count(old)} times"
        module = inspect.getsource(inspect.getmodule(function)).replace(source, source.replace(old, new))
        code = compile(module, function.__code__.co_filename, "exec", dont_inherit=True)
        (mutant,) = (each for each in _nested(code) if _place(each) == _place(function.__code__))
        monkeypatch.setattr(function, "__code__", mutant)

    return patch


def _place(code):
    return code.co_qualname, code.co_firstlineno


def _nested(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def heavier(robot, factor):
    """Return the robot with every mass multiplied by `factor`, and the same inertias."""
    return replace(robot, links=tuple(replace(link, mass=factor * link.mass) for link in robot.links))


def off_centre(robot, factor):
    """Return the robot with every centre of mass `factor` times as far from its link's origin."""
    return replace(robot, links=tuple(replace(link, com=factor * link.com) for link in robot.links))


def stretched(robot, factor):
    """Return the robot with its joints `factor` times as far along x from their parents' origins."""
    return replace(robot, joints=tuple(replace(joint, xyz=joint.xyz * (factor, 1, 1)) for joint in robot.joints))


def in_the_engines(change, factor=1.03):
    """Return a patch that gives the engines `change(robot, factor)`. The theory and controllers keep the robot."""

    def patch(monkeypatch):
        override = resolved.with_engine_overrides
        monkeypatch.setattr(resolved, "with_engine_overrides", lambda *arguments: change(override(*arguments), factor))

    return patch


def in_both_solvers(change, factor=1.03):
    """Return a patch that changes every robot that is read into `change(robot, factor)`."""

    def patch(monkeypatch):
        read = loading.load_robot
        monkeypatch.setattr(loading, "load_robot", lambda *arguments: change(read(*arguments), factor))

    return patch


def wrong_order(change, order=2, error=1.0):
    """Return the fault that the engines' leading error is of that order in the step, for the row on convergence.

    The engines get `change(robot, 1 + error)` at a check's longest step, and less of it as the step is refined.
    It must outweigh their own first-order error at the steps where the check stops, so `error` may have to be large.
    A fractional order works too, but makes the check refine as far as it may, which takes long.
    """

    def patch(monkeypatch):
        set_up = Simulator._set_up

        def set_up_wrongly(self, grid, backend):
            robot = change(grid.scenario.engine_robot, 1 + error / grid.refinement**order)
            set_up(self, replace(grid, scenario=replace(grid.scenario, engine_robot=robot)), backend)

        monkeypatch.setattr(Simulator, "_set_up", set_up_wrongly)

    return Fault(f"the engines' leading error is of order {order} in the step", patch=patch)


ENGINE_MASSES = Fault("the engines' links have 3 % too much mass for their inertia", patch=in_the_engines(heavier))
ENGINE_CENTRES = Fault("the engines' centres of mass are 3 % too far out", patch=in_the_engines(off_centre))
ENGINE_LENGTHS = Fault("the engines' links are 3 % too long", patch=in_the_engines(stretched))
GRAVITY = Fault("gravity is rounded to 9.8 m/s²", {"world.gravity": [0, 0, -9.8]})
SHAPE_TERMS = Fault(
    "the reduced equations have the wrong sign on the change that the joints' motion brings",
    patch=mutation(InertialReduction._rate_from_shape, "reshape(rate,", "reshape(-rate,"),
)
MISCOUNTED_AXLES = Fault(
    "the class of locomotion is taken from the number of momenta, not of axles",
    patch=mutation(Reduction.kind, "self._inertial.wheels.size1()", "self.momenta"),
)
