"""A robot's reduced equations as SymPy expressions and as LaTeX, with its file's arguments as symbols."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkwright.core import limits
from linkwright.core.arguments import is_finite_number
from linkwright.core.child_process import ChildExited, ChildProcess
from linkwright.core.errors import InputError, TheoryError, reason_of, unknown
from linkwright.core.files import write_atomically
from linkwright.scenario import Scenario, require_scenario

if TYPE_CHECKING:
    import sympy as sp

    from linkwright.analysis.equations.document import Legend, Passage
    from linkwright.analysis.equations.preparation import Preparation
    from linkwright.analysis.equations.solution import ExactSolution
    from linkwright.reports.page import Part

SUFFIXES = (".tex", ".html")
"""Those of the files that `SymbolicEquations.save` writes."""


class SymbolicEquations:
    """The reduced equations of a locomotor in closed form, with the conventions of `Reduction`:

        constraints·(ξ, ṙ) = 0
        ξ = −connection·ṙ + gamma·p + drift
        ṗ = momentum_rate + momentum_force
        τ = efforts = metric·r̈ + bias, or metric·ṙ + bias without inertia

    Get one from `equations`. `print` gives the equations as text, `latex` typesets them, and `save` writes a file.

    Each matrix is a SymPy matrix in the symbols of `parameters`, `shape`, `trailing`, `speed`, `acceleration` and
    `momentum` alone. A force that is fixed in the world also brings in those of `attitude`. The symbols have no
    assumptions, so `sympy.Symbol("length")` is the same as `parameters["length"]`.
    """

    name: str
    """The scenario's name."""
    parameters: dict[str, sp.Symbol]
    """The symbol of each xacro argument that the equations depend on, by the argument's name."""
    values: dict[sp.Symbol, float]
    """The scenario's value of each of those symbols."""
    shape: tuple[sp.Symbol, ...]
    """r, with a symbol for each of `Reduction.joints`."""
    trailing: tuple[sp.Symbol, ...]
    """The positions of `Reduction.trailing`, such as a trailer's hitch."""
    speed: tuple[sp.Symbol, ...]
    """ṙ."""
    acceleration: tuple[sp.Symbol, ...]
    """r̈."""
    momentum: tuple[sp.Symbol, ...]
    """p."""
    attitude: tuple[sp.Symbol, ...]
    """The root's heading or, in space, the nine entries of its rotation matrix by columns."""
    definitions: dict[sp.Symbol, sp.Expr]
    """The equations as they are printed: each named quantity, such as D or A_x, in terms of those before it."""
    difference: float
    """The largest relative difference from the numbers of `reduce` that the verification found."""
    notes: tuple[str, ...]
    """How the equations were verified, what they assume, and which arguments had to stay numbers."""

    def __init__(self, prepared: Preparation, solution: ExactSolution) -> None:
        self._prepared = prepared
        self._solution = solution
        self._notation = notation = prepared.problem.notation
        used = solution.symbols
        self.name = prepared.name
        self.parameters = {name: symbol for name, symbol in notation.parameters.items() if symbol in used}
        self.values = {symbol: prepared.values[symbol] for symbol in self.parameters.values()}
        self.shape = tuple(notation.shape)
        self.trailing = tuple(notation.trailing)
        self.speed = tuple(notation.speed)
        self.acceleration = tuple(notation.acceleration)
        self.momentum = tuple(notation.momentum)
        self.attitude = (notation.heading,) if len(notation.body_velocity) == 3 else tuple(notation.attitude)
        self.definitions = dict(solution.definitions)
        self.difference = solution.difference
        self.notes = prepared.notes(solution)

    def __repr__(self) -> str:
        return f"<SymbolicEquations of {self.name}, in {', '.join(self.parameters) or 'numbers'}>"

    def __str__(self) -> str:
        from linkwright.analysis.equations.document import text_document

        return text_document(self._legend, self._passages, self.notes)

    @property
    def constraints(self) -> sp.Matrix:
        """The wheels' independent constraints, with a row for each and a column for each entry of ξ and of ṙ."""
        u = self._notation.body_velocity + self._notation.speed
        rows = self._solution.constraints
        denominators = {symbol: self._written_out[symbol] for symbol in self._solution.denominators}
        return _matrix([row.diff(each) for row in rows for each in u], len(rows), len(u)).xreplace(denominators)

    @property
    def dependent_speeds(self) -> sp.Matrix:
        """The speeds that rolling gives the joints of `Reduction.dependent`, as a column."""
        return self._column(self._notation.dependent_speeds)

    @property
    def connection(self) -> sp.Matrix:
        """The local connection A, with three rows, or six in space, and a column for each entry of the shape."""
        return self._notation.connection.xreplace(self._written_out)

    @property
    def gamma(self) -> sp.Matrix:
        """Γ, with a column for each momentum."""
        return self._notation.gamma.xreplace(self._written_out)

    @property
    def directions(self) -> sp.Matrix:
        """Ω, whose columns are the body velocities along which p is taken."""
        return self._notation.directions.xreplace(self._written_out)

    @property
    def drift(self) -> sp.Matrix:
        """The body velocity that loads and weights give a robot without inertia, as a column. With inertia it is 0."""
        drift = self._notation.drift
        return _matrix([self._written_out.get(symbol, 0) for symbol in drift], len(drift), 1)

    @property
    def momentum_rate(self) -> sp.Matrix:
        """ṗ without applied forces, as a column. It is quadratic in ṙ and p, with the coefficients of `Sigma`."""
        no_forces = self._written_out | dict.fromkeys(self._notation.momentum_force, 0)
        self._require(self._notation.momentum_rate)
        rates = [self.definitions[symbol].xreplace(no_forces) for symbol in self._notation.momentum_rate]
        return _matrix(rates, len(rates), 1)

    @property
    def momentum_force(self) -> sp.Matrix:
        """The applied forces along Ω, as a column: drag, damping, weights and loads."""
        return self._column(self._notation.momentum_force)

    @property
    def metric(self) -> sp.Matrix:
        """M̃: the mass matrix of the reduced base dynamics or, without inertia, the metric of dissipated power."""
        self._require(self._notation.metric)
        return self._notation.metric.xreplace(self._written_out)

    @property
    def bias(self) -> sp.Matrix:
        """The velocity terms and applied forces in the efforts, as a column.

        Without inertia, it holds the springs, loads and weights, which `Reduction.torque` leaves out.
        """
        return self._column(self._notation.bias)

    @property
    def efforts(self) -> sp.Matrix:
        """τ, the efforts that a motion of the shape needs, as a column. Dry joint friction is left out."""
        return self._column(self._notation.efforts)

    def latex(self, symbol: sp.Symbol | str | None = None) -> str:
        """Typeset the equations for a document that uses the package amsmath.

        Args:
            symbol: One of `definitions`, or its name, such as "A_x".

        Returns:
            That one equation as an `align*` environment or, by default, all of them with their explanations.

        Raises:
            InputError: There is no such symbol.
        """
        from linkwright.analysis.equations.document import latex_body, layout_of
        from linkwright.reports.mathematics import latex_lines

        if symbol is None:
            return latex_body(self._legend, self._passages, self.notes)
        by_name = {each.name: each for each in self.definitions}
        if str(symbol) not in by_name:
            raise InputError(unknown("quantity", str(symbol), by_name))
        found = by_name[str(symbol)]
        return latex_lines([layout_of(self._prepared.problem).equation(found, self.definitions[found])])

    def as_dict(self) -> dict[str, Any]:
        """Return what `linkwright equations --json` prints: each equation in Python's syntax and in LaTeX."""
        from linkwright.reports.mathematics import as_latex, as_text

        return {
            "scenario": self.name,
            "symbols": {as_text(symbol): meaning for symbol, meaning in self._legend},
            "values": {symbol.name: value for symbol, value in self.values.items()},
            "equations": [
                {"section": passage.title, "text": as_text(formula), "latex": as_latex(formula)}
                for passage in self._passages
                for formula in passage.formulas
            ],
            "difference": self.difference,
            "notes": list(self.notes),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the equations as a LaTeX document or as a web page that needs no network.

        Args:
            path: A file that ends in .tex or .html. Missing folders are created, and an existing file is replaced.

        Raises:
            InputError: The file has another suffix, or cannot be written.
        """
        from linkwright.analysis.equations.document import latex_document

        path = checked_suffix(path)
        title = f"The equations of {self.name}"
        if path.suffix.lower() == ".tex":
            with write_atomically(path) as stream:
                stream.write(latex_document(title, self.latex()).encode())
            return
        from linkwright.reports.page import Mathematics, Section, save_page

        sections = [Section("Symbols", self._legend_table())] if self._legend else []
        sections += [Section(each.title, [each.explanation, Mathematics(each.formulas)]) for each in self._passages]
        save_page(path, title, [*sections, Section("Notes", self.notes)])

    @cached_property
    def _passages(self) -> list[Passage]:
        from linkwright.analysis.equations.document import passages

        return passages(self._prepared.problem, self._solution)

    @cached_property
    def _legend(self) -> list[Legend]:
        from linkwright.analysis.equations.document import legend

        return legend(self._solution, self._notation, self._prepared.values, self._prepared.in_modes)

    @cached_property
    def _written_out(self) -> dict[sp.Symbol, sp.Expr]:
        written: dict[sp.Symbol, sp.Expr] = {}
        for symbol, expression in self._solution.definitions.items():
            written[symbol] = expression.xreplace(written)
        return written

    def _legend_table(self) -> list[Part]:
        from linkwright.reports.page import Mathematics, ReportTable

        rows = [[Mathematics([symbol]), meaning] for symbol, meaning in self._legend]
        return [ReportTable(["Symbol", "Stands for"], rows)] if rows else []

    def _require(self, symbols: Iterable[sp.Symbol]) -> None:
        if any(symbol not in self._solution.definitions for symbol in symbols):
            why = self._prepared.no_efforts if self._prepared.problem.dynamics else "set dynamics=True to derive it"
            raise TheoryError(f"{self.name}: this part of the equations is left out; {why}")

    def _column(self, symbols: Sequence[sp.Symbol]) -> sp.Matrix:
        self._require(symbols)
        return _matrix([self._written_out[symbol] for symbol in symbols], len(symbols), 1)


def _matrix(entries: Sequence[Any], rows: int, columns: int) -> sp.Matrix:
    import sympy as sp

    return sp.Matrix(rows, columns, entries)


def report_parts(derived: SymbolicEquations) -> list[Part]:
    """Return the symbols, the typeset equations and the notes, as one section of a larger report."""
    from linkwright.reports.page import Mathematics

    parts = derived._legend_table()
    for passage in derived._passages:
        parts += [f"{passage.title}. {passage.explanation}", Mathematics(passage.formulas)]
    return [*parts, *derived.notes]


def checked_suffix(path: str | os.PathLike[str]) -> Path:
    """Return the path if `SymbolicEquations.save` writes such a file, and otherwise raise an `InputError`."""
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: give the name of a file that ends in {' or '.join(SUFFIXES)}")
    return Path(path)


def equations(
    scenario: Scenario,
    symbols: Sequence[str] | None = None,
    *,
    names: Mapping[str, str] | None = None,
    dynamics: bool = True,
    time_limit: float | None = limits.EQUATION_SECONDS,
) -> SymbolicEquations:
    """Derive a robot's reduced equations in closed form, with exact coefficients.

    This is for robots of up to three or four links. Before they are returned, the equations are compared with the
    numbers of `reduce` at random states, both for the scenario's robot and at other values of the arguments.

    Args:
        scenario: The robot and its world, from `load`.
        symbols: The xacro arguments that stay symbols. The others are exact numbers. By default it is every argument
            that can be one, which a number of links cannot.
        names: Shorter symbols for arguments and joints, such as `{"length1": "L", "mass1": "m_L", "hip": "phi"}`.
        dynamics: Whether to derive the momentum equation and the reduced base dynamics, which are the longest parts.
        time_limit: The wall time after which the work is stopped, in s. The algebra runs in a child process for that.
            With None it runs in this one, for as long as it takes.

    Returns:
        The constraints, the reconstruction and momentum equations, and the reduced base dynamics.

    Raises:
        InputError: An argument is wrong, or one of `symbols` cannot be a symbol.
        TheoryError: `reduce` refuses the scenario; it has feet with friction, or Coulomb or quadratic drag; the robot
            or its equations are too large; the time ran out; or the equations do not give the numbers of `reduce`.
    """
    started = time.monotonic()
    scenario = require_scenario(scenario)
    _check_arguments(symbols, names, time_limit)
    from linkwright.analysis.equations.preparation import prepare, reduce_small_robot
    from linkwright.analysis.equations.solution import SHORTEN, serve, solve

    deadline = started + (time_limit or math.inf)
    reduction = reduce_small_robot(scenario)
    # The child imports its libraries while this process prepares its work.
    with nullcontext() if time_limit is None else closing(ChildProcess(serve)) as child:
        waiting = ThreadPoolExecutor(1)
        try:
            prepared = prepare(scenario, reduction, symbols, names or {}, bool(dynamics), deadline)
            request = prepared.problem, prepared.samples
            if child is None:
                return SymbolicEquations(prepared, solve(*request))
            left = min(deadline - time.monotonic(), 1e6)
            return SymbolicEquations(prepared, waiting.submit(child.ask, request).result(left))
        except TimeoutError:
            raise TheoryError(
                f"{scenario.name}: its equations were not derived within the time limit of {time_limit:g} s; raise "
                f"that (time_limit, or --time-limit), {SHORTEN}"
            ) from None
        except ChildExited as error:
            raise TheoryError(f"{scenario.name}: the derivation stopped, since {error}; {SHORTEN}") from None
        except TheoryError as error:
            raise TheoryError(f"{scenario.name}: {reason_of(error, scenario.name)}") from None
        finally:
            waiting.shutdown(wait=False)


def _check_arguments(symbols: object, names: object, time_limit: object) -> None:
    is_list = isinstance(symbols, list | tuple) and all(isinstance(each, str) for each in symbols)
    if not (symbols is None or is_list):
        raise InputError(f'symbols: got {symbols!r}; give a list of xacro arguments, such as ["length", "mass"]')
    is_table = isinstance(names, Mapping) and all(isinstance(each, str) for pair in names.items() for each in pair)
    if not (names is None or is_table):
        raise InputError(f'names: got {names!r}; give a dictionary such as {{"length": "L"}}')
    if time_limit is not None and not (is_finite_number(time_limit) and time_limit > 0):
        raise InputError(f"time_limit: got {time_limit!r}; give a number of seconds above zero")
