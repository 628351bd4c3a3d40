"""The equations in sections with their explanations, for a terminal, for LaTeX and for a report."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import sympy as sp

from linkwright.analysis.equations.derivation import ExactProblem
from linkwright.analysis.equations.layout import Layout
from linkwright.analysis.equations.notation import Notation
from linkwright.analysis.equations.solution import ExactSolution
from linkwright.reports.mathematics import Formula, Token, as_latex, as_text, latex_lines, latex_text

_TEXT_WIDTH = 116
_ZEROS_ON_A_LINE = 6


class Passage(NamedTuple):
    """A section of the equations."""

    title: str
    explanation: str
    formulas: list[Formula]


class Legend(NamedTuple):
    """What a symbol stands for."""

    symbol: Formula
    meaning: str


def layout_of(problem: ExactProblem) -> Layout:
    notation = problem.notation
    named = [*notation.connection, *notation.gamma, *notation.metric, *notation.attitude]
    rates = [*notation.body_velocity, *notation.acceleration, *notation.speed, *notation.momentum]
    return Layout([*dict.fromkeys(named), *rates], {*problem.lengths, *notation.positions.values()})


def passages(problem: ExactProblem, solution: ExactSolution) -> list[Passage]:
    """Return the sections that this robot has."""
    notation, inertia = problem.notation, problem.inertia
    layout, definitions = layout_of(problem), solution.definitions

    def lines(*groups: Iterable[sp.Symbol], zeros: bool = True) -> list[Formula]:
        """Write out the symbols that are defined. Those of a group that are zero share a line, or are left out."""
        formulas = []
        for group in groups:
            symbols = [symbol for symbol in dict.fromkeys(group) if symbol in definitions]
            formulas += [layout.equation(each, definitions[each]) for each in symbols if definitions[each] != 0]
            vanishing = [each for each in symbols if definitions[each] == 0 and zeros]
            for start in range(0, len(vanishing), _ZEROS_ON_A_LINE):
                formulas.append(layout.equation(*vanishing[start : start + _ZEROS_ON_A_LINE], sp.S.Zero))
        return formulas

    if len(notation.body_velocity) == 3:
        velocity = "The body velocity ξ is the root's speed along its heading and to its left, and its rate of turn."
    else:
        velocity = "The body velocity ξ is the root's linear and then its angular velocity, in its own axes."
    drift = lines(notation.drift, zeros=False)
    reconstruction = f"{velocity} A is the local connection."
    if notation.momentum:
        reconstruction += " Γ gives the velocity that comes from the momentum p."
    if drift:
        reconstruction += " The applied forces make the body drift at the velocity w."
    momentum = "The momentum p is taken along the columns of Ω, which are the body velocities that the wheels allow."
    directions = lines(notation.directions)
    if not solution.constraints:
        momentum, directions = (
            "The momentum p is that of the whole robot, about the root's origin and in the axes of ξ.",
            [],
        )
    forces = lines(notation.momentum_force, zeros=False)
    if forces:
        momentum += " The applied forces give f."
    dynamics = (
        "The metric is the mass matrix of the shape at zero momentum, and b is the bias."
        if inertia
        else "There is no inertia, so the metric gives the dissipated power."
    )
    shape_forces = lines(notation.shape_force, zeros=False)
    if shape_forces:
        dynamics += " The applied forces give Q." if inertia else " Springs, loads and weights give Q."
    sections = [
        Passage(
            "Constraints",
            "The wheels do not slide.",
            [layout.equation(sp.S.Zero, each) for each in solution.constraints] + lines(notation.dependent_speeds),
        ),
        Passage(
            "Reconstruction equation",
            reconstruction,
            lines(notation.body_velocity, notation.connection, notation.gamma) + drift + lines(solution.denominators),
        ),
        Passage("Momentum equation", momentum, directions + lines(notation.momentum_rate) + forces),
        Passage(
            "Reduced dynamics",
            f"The efforts τ act on the shape. {dynamics}",
            lines(notation.efforts, notation.metric) + lines(notation.bias, zeros=inertia) + shape_forces,
        ),
    ]
    return [section for section in sections if section.formulas]


def legend(
    solution: ExactSolution, notation: Notation, values: Mapping[sp.Symbol, float], in_modes: bool
) -> list[Legend]:
    """Say what the user's symbols stand for, those of the root's attitude if they occur, and those with a prime."""
    used = solution.symbols
    meanings = {}
    for name, symbol in notation.positions.items():
        if symbol in notation.shape:
            index = f", which is entry {notation.shape.index(symbol) + 1} of the shape" if notation.shape[1:] else ""
            meanings[symbol] = f"the {'mode or joint' if in_modes else 'joint'} '{name}'{index}"
        else:
            meanings[symbol] = f"the joint '{name}', whose speed rolling dictates"
    for name, symbol in notation.parameters.items():
        if symbol in used:
            meanings[symbol] = f"the argument '{name}', which is {values[symbol]:.12g} here"
    if notation.heading in used:
        meanings[notation.heading] = "the root's heading"
    for at, symbol in enumerate(notation.attitude):
        if symbol in used:
            meanings[symbol] = f"row {at % 3 + 1}, column {at // 3 + 1} of the rotation from the root to the world"
    for symbol in (*notation.momentum, *solution.definitions):
        if symbol in used and symbol.name.endswith("_") and symbol not in solution.denominators:
            meanings[symbol] = f"what the text calls {symbol.name.rstrip('_')}, since that name is taken"
    return [Legend((Token("name", symbol.name),), meaning) for symbol, meaning in meanings.items()]


def text_document(symbols: Sequence[Legend], sections: Sequence[Passage], notes: Sequence[str]) -> str:
    def wrapped(text: str, first: str, later: str) -> str:
        return textwrap.fill(
            text,
            _TEXT_WIDTH,
            initial_indent=first,
            subsequent_indent=later,
            break_long_words=False,
            break_on_hyphens=False,
        )

    column = max((len(as_text(each.symbol)) for each in symbols), default=0)
    blocks = ["\n".join(["Symbols", *(f"  {as_text(symbol):{column}}  {meaning}" for symbol, meaning in symbols)])]
    for title, explanation, formulas in sections:
        lines = [wrapped(as_text(formula), "  ", "      ") for formula in formulas]
        blocks.append("\n".join([wrapped(f"{title}. {explanation}", "", ""), *lines]))
    return "\n\n".join([*blocks[not symbols :], "\n".join(wrapped(note, "", "") for note in notes)])


def latex_body(symbols: Sequence[Legend], sections: Sequence[Passage], notes: Sequence[str]) -> str:
    items = [f"\\item ${as_latex(symbol)}$ is {latex_text(meaning)}." for symbol, meaning in symbols]
    blocks = ["\n".join([r"\subsection*{Symbols}", r"\begin{itemize}", *items, r"\end{itemize}"])] if items else []
    for title, explanation, formulas in sections:
        blocks.append(f"\\subsection*{{{title}}}\n{latex_text(explanation)}\n{latex_lines(formulas)}")
    return "\n\n".join([*blocks, *map(latex_text, notes)]) + "\n"


def latex_document(title: str, body: str) -> str:
    preamble = [r"\documentclass{article}", r"\usepackage[margin=2cm]{geometry}", r"\usepackage{amsmath}"]
    start = [r"\allowdisplaybreaks", r"\begin{document}", f"\\section*{{{latex_text(title)}}}"]
    return "\n".join([*preamble, *start, "", body, r"\end{document}", ""])
