"""The HTML report of the validation."""

import platform
from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from linkwright.core.formatting import format_cell
from linkwright.reports.page import Banner, Code, Part, ReportTable, Section, SectionLink, save_page
from linkwright.scenario.settings import ENGINE_NAMES
from linkwright.trajectory.run_file import library_versions
from linkwright.validation.results import RowStatus, ScenarioValidation, ValidationRow, summarize
from linkwright.validation.sources import Evidence

_SCOPE = (
    "Each mechanism is one robot file. Two engines, PyBullet and MuJoCo, simulate it with contacts and friction, and "
    "the theory integrates equations derived from the same file; they share no dynamics. PyBullet and the theory are "
    "also held against closed forms, independently computed values and published ones: in a row or a plot that does "
    "not name MuJoCo, the engine is PyBullet. Agreement with equations is not agreement with hardware: nothing here "
    "was measured on a real robot."
)
_METHOD = (
    "An engine is first order, so it runs at shorter and shorter steps and is extrapolated to a step of zero. The "
    "difference is its largest distance from the theory along the run, in metres and radians; to agree, drive efforts "
    "and constraint forces must match as well. Motion that switches on its state, as with staged torques or sliding "
    "feet, cannot be extrapolated and is compared as it is, to a wider tolerance. A "
    "scenario without a difference has contacts that the theory does not model. A row is not reproducible if its "
    "source is in error or does not state enough to obtain the published value; the reason stands under its table, "
    "and the row still fails if the value obtained misses the other evidence beside it. "
    "An inconclusive scenario passes only if it is meant to break the theory's assumptions, and the check says how. "
    "A check stops once its verdict is certain, so the differences do not rank the engines. An engine that refuses a "
    "scenario has neither passed nor failed."
)
_DEFAULTS = (
    "The same scenarios in PyBullet as it comes: a step of 1/240 s or the controller's period if shorter, its solver "
    "settings and body damping, and the wheel friction of Bullet's snake demo. Drives, drag, feet, loops and inertias "
    "are Linkwright's in every column. Each figure is the distance from the theory at the end of the run, in metres "
    "and radians."
)
_EVIDENCE: dict[Evidence, tuple[str, str]] = {
    "published figure": (
        "A number or a statement that the cited work prints.",
        "That the work is right, or was measured. A statement without a number is a weak test.",
    ),
    "closed form": (
        "A formula, a symmetry or a count, worked out for that one mechanism.",
        "Anything beyond its assumptions, which are often a special case or a limit.",
    ),
    "independent code": (
        "The same problem, solved by a program that shares no dynamics with Linkwright.",
        "That the problem, which both were given, describes a real machine.",
    ),
    "two solvers": (
        "Two of Linkwright's solvers, on the same scenario.",
        "That what they share is right: the robot file, its reader and the controller.",
    ),
}
"""For each kind of evidence, what a row is compared with, and what it does not prove."""


def save_validation_report(results: Sequence[ScenarioValidation], names: Sequence[str], path: Path) -> None:
    """Write the report. `names` are the scenarios that the user asked for, to show the command that repeats it."""
    rows = [row for result in results for row in result.rows]
    header = [
        "Scenario",
        *(title for engine in ENGINE_NAMES.values() for title in (engine, "Difference")),
        "Tolerance",
        "Passed",
        "Not reproducible",
        "Failed",
        "Status",
    ]
    overview: list[Part] = [
        Banner("fail" if any(row.status == "fail" for row in rows) else "pass", summarize(rows)),
        _SCOPE,
        _evidence_table(rows),
        ReportTable(header, [_overview_row(result) for result in results]),
        _METHOD,
    ]
    sections = [Section("", overview)]

    error_rows = [
        [SectionLink(result.name), *(_format_error(error, "diverges") for error in result.final_errors)]
        for result in results
        if result.final_errors
    ]
    if error_rows:
        columns = ["Scenario", "PyBullet's defaults", "Linkwright at the same step", "Linkwright's check"]
        sections.append(Section("What PyBullet's defaults give", [_DEFAULTS, ReportTable(columns, error_rows)]))
    sections += [_scenario_section(result) for result in results]

    cited = dict.fromkeys((row.source, row.evidence, row.source_description) for row in rows if row.evidence)
    sections.append(Section("Sources", [ReportTable(["Source", "Evidence", "Is"], [list(source) for source in cited])]))

    system = {"Python": platform.python_version(), "system": platform.platform(terse=True)}
    versions = library_versions(with_mujoco=True) | system
    environment = ReportTable([*versions, "date"], [[*versions.values(), date.today().isoformat()]])
    command = Code(" ".join(["linkwright validate", *names, "--out validation.html"]))
    sections.append(Section("To repeat this", [environment, command]))
    save_page(path, "Linkwright validation", sections, with_mujoco=True)


def _evidence_table(rows: Sequence[ValidationRow]) -> ReportTable:
    """Explain the kinds of evidence, and count the rows of each."""
    counts = Counter((row.evidence, row.status) for row in rows)
    statuses: tuple[RowStatus, ...] = ("pass", "not reproducible", "fail")
    return ReportTable(
        ["Evidence", "Compares with", "Does not prove", "Passed", "Not reproducible", "Failed"],
        [[kind, *meaning, *(counts[kind, status] for status in statuses)] for kind, meaning in _EVIDENCE.items()],
    )


def _format_error(value: float | None, if_missing: str) -> str:
    return if_missing if value is None else f"{value:.1e}"


def _overview_row(result: ScenarioValidation) -> list[object]:
    counts = Counter(row.status for row in result.rows)
    cells: list[str] = []
    for backend in ENGINE_NAMES:
        outcome = result.checks.get(backend)
        cells += [outcome.verdict, _format_error(outcome.difference, "–")] if outcome else ["–", "–"]
    return [
        SectionLink(result.name),
        *cells,
        _format_error(max((each.tolerance for each in result.checks.values() if each.tolerance), default=None), "–"),
        counts["pass"],
        counts["not reproducible"],
        counts["fail"],
        next((status for status in ("fail", "refused") if counts[status]), "pass"),
    ]


def _scenario_section(result: ScenarioValidation) -> Section:
    """Return one scenario's picture, verdict, plots and claims, with the claims' notes as numbered footnotes."""
    notes = list(dict.fromkeys(row.note for row in result.rows if row.note))
    table = []
    for row in result.rows:
        claim = f"{row.claim} [{notes.index(row.note) + 1}]" if row.note else row.claim
        table.append(
            [claim, row.evidence or "–", row.source, row.expected, row.got, format_cell(row.tolerance, 3), row.status]
        )

    parts: list[Part] = []
    if result.picture:
        parts.append(result.picture)
    parts.append(f"{result.description}.")
    for backend, outcome in result.checks.items():
        parts.append(Banner(outcome.verdict, f"in {ENGINE_NAMES[backend]}, {outcome.reason}"))
    if result.plots:
        parts.append(result.plots)
    parts.append(ReportTable(["Claim", "Evidence", "Source", "Expected", "Obtained", "Tolerance", "Status"], table))
    parts += [f"[{number}] {note}" for number, note in enumerate(notes, 1)]
    return Section(result.name, [*parts, *result.exhibit])
