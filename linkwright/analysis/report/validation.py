"""The validation report."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from linkwright.analysis.report.check import check_figure
from linkwright.analysis.report.page import Banner, Code, Listing, Part, Section, save_page

if TYPE_CHECKING:
    from linkwright.analysis.validation import Validation


def save_validation(validation: Validation, path: Path) -> None:
    counts = []
    sections = []
    for case, rows in validation.cases:
        statuses = Counter(row.status for row in rows)
        status = "fail" if statuses["fail"] else "pass"
        counts.append([case.name, statuses["pass"], statuses["not reproducible"], statuses["fail"], status])
        table = [[row.claim, row.source, row.expected, row.got, row.tolerance, row.status] for row in rows]
        listing = Listing(["Claim", "Source", "Expected", "Obtained", "Tolerance", "Status"], table)
        notes = [row.note for row in rows]
        sections.append(
            Section(
                case.name,
                [
                    case.scenario.settings.description,
                    check_figure(case.check) if "check" in vars(case) else "",
                    listing,
                    *notes,
                ],
            )
        )
    summary: list[Part] = [
        Banner("pass" if validation.passed else "fail", validation.summary),
        "These rows show that the engine, the derived equations and independently known answers agree with each "
        "other. Agreement with equations is not agreement with hardware.",
        Listing(["Scenario", "Passed", "Not reproducible", "Failed", "Status"], counts),
    ]
    repeat = Section(
        "To repeat this", [Code(" ".join(["linkwright validate", *validation.names, "--out validation.html"]))]
    )
    save_page(path, "Linkwright validation", [Section("", summary), *sections, repeat])
