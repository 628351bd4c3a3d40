"""Every known answer for the built-in scenarios. The one place where a mechanism's own formulas appear."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from linkwright.analysis.validation import (
    drag_systems,
    exoskeleton,
    gaits,
    linkages,
    planar_systems,
    stance_reach,
    two_link_snake,
)
from linkwright.analysis.validation.rows import Case, Claims, Row, agreement
from linkwright.errors import InputError, unknown
from linkwright.robots.catalogue import builtin_scenarios

CLAIMS: dict[str, Sequence[Claims]] = {
    **two_link_snake.CLAIMS,
    **planar_systems.CLAIMS,
    **drag_systems.CLAIMS,
    **gaits.CLAIMS,
    **linkages.CLAIMS,
    **exoskeleton.CLAIMS,
    **stance_reach.CLAIMS,
}


@dataclass(frozen=True)
class Validation:
    names: Sequence[str]
    """The scenarios asked for; empty for all."""
    cases: Sequence[tuple[Case, list[Row]]]

    @property
    def rows(self) -> list[Row]:
        return [row for _, rows in self.cases for row in rows]

    @property
    def passed(self) -> bool:
        return all(row.status != "fail" for row in self.rows)

    @property
    def summary(self) -> str:
        count = Counter(row.status for row in self.rows)
        return f"{count['pass']} rows pass, {count['fail']} fail, and {count['not reproducible']} are not reproducible"

    def save(self, path: Path) -> None:
        from linkwright.analysis.report.validation import save_validation

        save_validation(self, path)


def validate(names: Sequence[str] = (), progress: Callable[[str], object] = str) -> Validation:
    """The rows of the named built-in scenarios, or of all. `progress` is told each name as it begins."""
    for name in names:
        if name not in builtin_scenarios():
            raise InputError(unknown("built-in scenario", name, builtin_scenarios()))
    cases = []
    for name in dict.fromkeys(names) or builtin_scenarios():
        progress(name)
        case = Case(name)
        rows = [replace(row, scenario=name) for claims in CLAIMS.get(name, [agreement]) for row in claims(case)]
        cases.append((case, rows))
    return Validation(names, cases)
