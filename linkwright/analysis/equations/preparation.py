"""Turning a scenario into the problem that the algebra solves, and the numbers that its answer must give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sympy as sp

from linkwright.analysis.equations.arguments import choose_arguments
from linkwright.analysis.equations.derivation import ExactProblem
from linkwright.analysis.equations.exact_parameters import kind_of
from linkwright.analysis.equations.notation import Notation
from linkwright.analysis.equations.solution import ExactSolution
from linkwright.analysis.equations.terms import parameter_places, require_formulas, terms_function
from linkwright.analysis.equations.verification import STATES, Sample, take_sample
from linkwright.core import limits
from linkwright.core.errors import TheoryError
from linkwright.scenario import Scenario
from linkwright.theory.reduction import Reduction, variables_of

_LONGEST_INTEGER = 10**20
_GEOMETRY = ("xyz", "to_xyz", "com", "start", "end", "radius", "rotation", "axis", "yaw")


class Preparation(NamedTuple):
    name: str
    problem: ExactProblem
    samples: list[Sample]
    values: dict[sp.Symbol, float]
    """The scenario's own values of the symbols."""
    wanted: Sequence[str]
    """The arguments that the user named."""
    in_modes: bool
    no_efforts: str
    """Why the motion does not decide the efforts, or nothing if it does."""
    remarks: list[str]

    def notes(self, solution: ExactSolution) -> tuple[str, ...]:
        others = len(self.samples) - 1
        where = f", for this robot and for {others} others with different arguments" if others else ""
        verified = f"These equations give the numbers of reduce to {solution.difference:.0e} at {STATES} random states"
        positive = ", ".join(map(str, solution.positive))
        notes = [f"{verified}{where}."]
        if positive:
            notes.append(f"They take these to be positive: {positive}.")
        absent = ", ".join(
            name for name in self.wanted if self.problem.notation.parameters[name] not in solution.symbols
        )
        if absent:
            notes.append(f"They do not depend on {absent}.")
        numbers = sp.Tuple(*solution.definitions.values()).atoms(sp.Rational)
        if any(max(abs(each.p), each.q) > _LONGEST_INTEGER for each in numbers):
            notes.append(
                "Their exact coefficients are long, since the robot's numbers have many digits. For shorter ones, "
                "round those numbers or make them xacro arguments."
            )
        return (*notes, *self.remarks)


def reduce_small_robot(scenario: Scenario) -> Reduction:
    """Return the scenario's reduction, or raise `TheoryError` if it has none that could be written out."""
    require_formulas(scenario)
    remedy = "closed forms are for robots of up to three or four links, so use `reduce` for its numbers"
    if (count := len(scenario.robot.moving)) > limits.EQUATION_JOINTS:
        raise TheoryError(
            f"{scenario.name}: its {count} moving joints pass the limit of {limits.EQUATION_JOINTS}; {remedy}"
        )
    reduction = Reduction(scenario)
    if (count := len(reduction.joints + reduction.trailing)) > limits.EQUATION_VARIABLES:
        raise TheoryError(
            f"{scenario.name}: its {count} shape variables pass the limit of {limits.EQUATION_VARIABLES}; {remedy}"
        )
    return reduction


def prepare(
    scenario: Scenario,
    reduction: Reduction,
    symbols: Sequence[str] | None,
    names: Mapping[str, str],
    dynamics: bool,
    deadline: float,
) -> Preparation:
    """Choose the symbols, and gather the exact parameters and the samples.

    The arguments are those of `equations`. It raises `TimeoutError` once `time.monotonic` passes the `deadline`.
    """
    variants, reductions, blocks, held = choose_arguments(scenario, reduction, symbols, deadline)
    notation = Notation(reduction, [symbol.name for symbol in variants[0].values], names, scenario.name)
    renamed = {sp.Symbol(name): symbol for name, symbol in notation.parameters.items()}
    values = [{renamed[symbol]: value for symbol, value in variant.values.items()} for variant in variants]
    blocks = {name: block.xreplace(renamed) for name, block in blocks.items()}
    parameters = [
        blocks[name][row, column] if name in blocks else sp.S.Zero  # no term depends on the others
        for name, row, column in parameter_places(reductions[-1])
    ]
    lengths = set().union(*(block.free_symbols for name, block in blocks.items() if kind_of(name) in _GEOMETRY))

    remarks = [f"The argument '{name}' stays a number, since {why}." for name, why in held.items()]
    no_efforts = ""
    if shared := [name for name in reduction.dependent if name in scenario.drive.joints]:
        no_efforts = f"rolling ties {', '.join(shared)} to the other driven joints, so the motion does not decide them"
        remarks.append(f"The efforts are left out: {no_efforts}.")
    elif dynamics and (rubbing := [joint.name for joint in scenario.robot.moving if joint.friction]):
        remarks.append(f"The efforts leave out the dry friction in {', '.join(rubbing)}.")

    function = terms_function(reductions[-1])
    problem = ExactProblem(
        function, parameters, values[-1], lengths, notation, reduction.inertia, dynamics, not no_efforts
    )
    samples = [
        take_sample(variant.scenario, each, numbers, notation, dynamics and not no_efforts)
        for variant, each, numbers in zip(variants, reductions, values, strict=True)
    ]
    return Preparation(
        scenario.name, problem, samples, values[0], symbols or (), variables_of(reduction).in_modes, no_efforts, remarks
    )
