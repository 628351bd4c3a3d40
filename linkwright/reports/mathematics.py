"""Formulas as plain text, LaTeX and MathML, written from one layout so that the three cannot differ.

A formula is a flat sequence of `Token`s, in which a parenthesis is a token too. A long one can then be broken at any
plus or minus sign, which neither TeX's `\\left(` nor a browser's MathML does by itself.
"""

import re
import unicodedata
from collections.abc import Sequence
from html import escape
from itertools import pairwise
from typing import Literal, NamedTuple

_LOWER = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
GREEK = {
    name: unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")
    for case, names in (("SMALL", _LOWER), ("CAPITAL", _UPPER))
    for name in names.split()
}
"""The Greek letters that LaTeX has, by name."""

_ACCENTS = {"dot": "˙", "ddot": "¨", "tilde": "~"}
_LATEX_WIDTH = 72  # characters that fit on a line of the page that `latex_document` sets up
_UNBROKEN_WIDTH = 30
_LATEX_FORMS = {
    "sign": " {text} ",
    "power": "{inner}^{{{text}}}",
    "fraction": r"\frac{{{inner}}}{{{below}}}",
    "root": r"\sqrt{{{inner}}}",
}
_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "[": "{[}"},
    **{letter: f"$\\{name}$" for name, letter in GREEK.items()},
    **{"−": "$-$", "·": r"$\cdot$", "²": "$^2$", "³": "$^3$", "…": r"\dots{}", "`": "'"},
}


class Token(NamedTuple):
    """One piece of a formula."""

    kind: Literal["name", "number", "sign", "times", "open", "close", "power", "fraction", "root", "function"]
    text: str = ""
    """A name, a number, a bracket, one of + - = and the comma, a power's exponent, or a function's name."""
    inner: tuple["Token", ...] = ()
    """A power's base, a numerator, a radicand, or a function's argument with any parentheses."""
    below: tuple["Token", ...] = ()
    """A denominator, or the exponent of a function's value."""


Formula = tuple[Token, ...]


class Name(NamedTuple):
    """How a symbol is typeset."""

    base: str
    subscripts: tuple[str, ...]
    accent: str
    primes: int


def parse_name(name: str) -> Name:
    """Read `alpha1_dot` as α̇₁, `m_L` as m with a subscript, `Mtilde` as M̃ and `p_` as p′. Other words stay words."""
    stem = name.rstrip("_")
    primes = len(name) - len(stem)
    accent = ""
    if found := re.fullmatch(r"(.*?[^_])(_*)_(d?dot)", stem):
        stem, primes, accent = found[1], primes + len(found[2]), found[3]
    elif found := re.fullmatch(r"([A-Za-z])tilde(_.*)?", stem):
        stem, accent = found[1] + (found[2] or ""), "tilde"
    if found := re.fullmatch(rf"([A-Za-z]|{'|'.join(GREEK)})(\d+|_.+)", stem) or re.fullmatch(
        r"(.*?[A-Za-z])_?(\d+)", stem
    ):
        return Name(found[1], tuple(filter(None, found[2].split("_"))), accent, primes)
    return Name(stem, (), accent, primes)


def width(formula: Sequence[Token]) -> float:
    """Estimate a formula's typeset width, in characters."""
    total = 0.0
    for token in formula:
        if token.kind == "name":
            base, subscripts, _, primes = parse_name(token.text)
            total += (1.2 if base in GREEK or len(base) == 1 else len(base)) + 0.5 * primes
            total += sum(1 if each in GREEK else 0.5 + 0.6 * len(each) for each in subscripts)
        elif token.kind == "fraction":
            total += max(width(token.inner), width(token.below)) + 1
        else:
            own = {"sign": 2.4, "times": 0.3, "open": 0.8, "close": 0.8, "root": 2}.get(token.kind, len(token.text))
            total += own + width(token.inner) + width(token.below)
    return total


def _pieces(formula: Formula) -> list[Formula]:
    """Cut a formula before each plus or minus that joins two terms, unless it is within short parentheses."""
    cuts, signs, openings = [0], [], []
    for index, token in enumerate(formula):
        if _nesting(token) > 0:
            openings.append(index)
        elif _nesting(token) < 0:
            opening = openings.pop()
            if width(formula[opening:index]) < _UNBROKEN_WIDTH:
                cuts = [cut for cut in cuts if cut <= opening]
        elif index and token.kind == "sign" and token.text in "+-" and formula[index - 1].kind not in ("open", "sign"):
            cuts.append(index)
            signs.append(index)
    for start, stop in pairwise([*cuts, len(formula)]):
        if width(formula[start:stop]) > _LATEX_WIDTH:  # a product of many short sums
            cuts += [index for index in signs if start < index < stop]
    return [formula[start:stop] for start, stop in pairwise([*sorted(cuts), len(formula)])]


def as_text(formula: Formula) -> str:
    """Return a formula in Python's syntax."""
    written = []
    for index, (kind, text, inner, below) in enumerate(formula):
        if kind == "sign":
            is_prefix = text == "-" and (not index or formula[index - 1].kind in ("open", "sign"))
            written.append(text if is_prefix else ", " if text == "," else f" {text} ")
        elif kind == "power":
            written.append(f"{as_text(inner)}**{text}")
        elif kind == "fraction":
            above = as_text(inner) if _is_product(inner) else f"({as_text(inner)})"
            is_single = len(below) == 1 and below[0].kind != "fraction"
            written.append(f"{above}/{as_text(below)}" if is_single else f"{above}/({as_text(below)})")
        elif kind in ("root", "function"):
            argument = as_text(inner) if kind == "function" and inner[0].kind == "open" else f"({as_text(inner)})"
            written.append((text or "sqrt") + argument + (f"**{as_text(below)}" if below else ""))
        else:
            written.append({"times": "*", "open": "(", "close": ")"}.get(kind, text))
    return "".join(written)


def _is_product(formula: Formula) -> bool:
    depth = 0
    for token in formula:
        if token.kind == "sign" and not depth:
            return False
        depth += _nesting(token)
    return True


def _nesting(token: Token) -> int:
    """Return how many parentheses a token opens. The power of a sum is that of its closing parenthesis."""
    return {"open": 1, "close": -1}.get(token.inner[0].kind if token.kind == "power" else token.kind, 0)


def _latex_word(word: str) -> str:
    if word in GREEK:
        return f"\\{word}"
    return word if len(word) == 1 or word.isdigit() else "\\mathit{" + word.replace("_", r"\_") + "}"


def _is_word(token: Token) -> bool:
    """Return whether a token is a name of several letters, which needs a space to part it from the next."""
    if token.kind == "power":
        return _is_word(token.inner[0])
    return token.kind == "name" and _latex_word(parse_name(token.text).base).startswith("\\mathit")


def as_latex(formula: Formula) -> str:
    """Return a formula for LaTeX's math mode, on one line."""
    written = []
    for index, (kind, text, inner, below) in enumerate(formula):
        if kind == "times":
            written.append(r"\, " if any(map(_is_word, formula[index - 1 : index + 2])) else " ")
        elif kind == "name":
            base, subscripts, accent, primes = parse_name(text)
            word = f"\\{accent}{{{_latex_word(base)}}}" if accent else _latex_word(base)
            subscript = "_{" + ",".join(map(_latex_word, subscripts)) + "}" if subscripts else ""
            written.append("{" + word + "'" * primes + subscript + "}" if primes else word + subscript)
        elif kind in _LATEX_FORMS:
            written.append(_LATEX_FORMS[kind].format(text=text, inner=as_latex(inner), below=as_latex(below)))
        elif kind == "function":
            name = f"\\{text}" if text in ("sin", "cos", "tan", "exp", "log") else f"\\operatorname{{{text}}}"
            written.append(name + (f"^{{{as_latex(below)}}}" if below else "") + " " + as_latex(inner))
        else:
            written.append(text)
    return " ".join("".join(written).split())


def latex_lines(formulas: Sequence[Formula]) -> str:
    """Return equations as an `align*` environment of amsmath, in which the long ones take several lines."""
    lines = []
    for formula in formulas:
        rows: list[Formula] = [()]
        for piece in _pieces(formula):
            if rows[-1] and width(rows[-1] + piece) > _LATEX_WIDTH:
                rows.append(())
            rows[-1] += piece
        lines += [as_latex(rows[0]).replace(" = ", " &= ", 1), *(f"&\\quad {{}} {as_latex(row)}" for row in rows[1:])]
    return "\\begin{align*}\n" + " \\\\\n".join(lines) + "\n\\end{align*}"


def latex_text(text: str) -> str:
    """Return any text so that LaTeX prints it. A character that plain LaTeX lacks is given by its code."""

    def written(character: str) -> str:
        if character in _LATEX_ESCAPES:
            return _LATEX_ESCAPES[character]
        is_known = " " <= character <= "~" or ("À" <= character <= "ü" and character not in "ÐðÞ×÷")
        return character if is_known else f"(U+{ord(character):04X})"

    return re.sub(r"(?<= )'(?=[^\s.,])", "`", "".join(map(written, text)))  # an opening quote


def _mathml_word(word: str) -> str:
    if word.isdigit():
        return f"<mn>{word}</mn>"
    if word in GREEK or len(word) == 1:
        upright = ' mathvariant="normal"' if word in GREEK and word[0].isupper() else ""
        return f"<mi{upright}>{escape(GREEK.get(word, word))}</mi>"
    return f'<mi class="word">{escape(word)}</mi>'


def _mathml(formula: Formula, continues: bool = False) -> str:
    written = []
    for index, (kind, text, inner, below) in enumerate(formula):
        if kind == "name":
            base, subscripts, accent, primes = parse_name(text)
            word = _mathml_word(base)
            if accent:
                word = f'<mover accent="true">{word}<mo stretchy="false">{_ACCENTS[accent]}</mo></mover>'
            if subscripts:
                word = f"<msub>{word}<mrow>{'<mtext>,</mtext>'.join(map(_mathml_word, subscripts))}</mrow></msub>"
            written.append(f"<mrow>{word}<mtext>{'′' * primes}</mtext></mrow>" if primes else word)
        elif kind == "sign":
            is_prefix = formula[index - 1].kind in ("open", "sign") if index else not continues
            written.append(f'<mo form="{"prefix" if is_prefix else "infix"}">{escape(text.replace("-", "−"))}</mo>')
        elif kind == "power":
            written.append(f"<msup>{_mathml(inner)}<mn>{escape(text)}</mn></msup>")
        elif kind == "fraction":
            written.append(f"<mfrac>{_mathml(inner)}{_mathml(below)}</mfrac>")
        elif kind == "root":
            written.append(f"<msqrt>{_mathml(inner)}</msqrt>")
        elif kind == "function":
            name = f"<msup><mi>{escape(text)}</mi>{_mathml(below)}</msup>" if below else f"<mi>{escape(text)}</mi>"
            written.append(name + ("" if inner[0].kind == "open" else '<mspace width="0.17em"/>') + _mathml(inner))
        elif kind in ("open", "close"):
            written.append(f'<mo stretchy="false">{text}</mo>')
        else:
            written.append('<mspace width="0.17em"/>' if kind == "times" else f"<mn>{escape(text)}</mn>")
    return f"<mrow>{''.join(written)}</mrow>"


def as_mathml(formula: Formula) -> str:
    """Return a formula as a run of `<math>` elements, between which a browser can break the line."""
    pieces = (_mathml(piece, continues=index > 0) for index, piece in enumerate(_pieces(formula)))
    return "<wbr>".join(f'<math displaystyle="true">{piece}</math>' for piece in pieces)
