"""Every validation row passes as shipped, and fails under some planted fault. `planting.py` says how to add one."""

import time
from collections import Counter
from importlib import import_module
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from validation.planting import GRAVITY, Fault

from linkwright.robots.catalogue import builtin_scenarios
from linkwright.validation.claims import claims_of
from linkwright.validation.rows import ValidationCase, near
from linkwright.validation.second_engine import check_in_mujoco, expected_verdict
from linkwright.validation.sources import CLOSED_FORM, Evidence

FAULTS = {
    name: faults
    for path in sorted(Path(__file__).with_name("faults").glob("*.py"))
    for name, faults in import_module(f"validation.faults.{path.stem}").FAULTS.items()
}


def numbered(rows):
    """Yield each row with a key that tells it from others of the same claim."""
    seen = Counter()
    for row in rows:
        seen[row.claim] += 1
        yield (row.claim, seen[row.claim]), row


def rows_as_shipped(name):
    """Return the rows of each of a built-in's claim groups, and of its check in MuJoCo if the report has one."""
    case = ValidationCase(name)
    groups = {group: list(group(case)) for group in claims_of(name)}
    if case.has_computed("check"):
        verdict = expected_verdict(row for rows in groups.values() for row in rows)

        def in_mujoco(case):
            return check_in_mujoco(case.scenario, verdict)[1]

        groups[in_mujoco] = in_mujoco(case)
    return groups


def fails_by_comparison(row):
    has_value = isinstance(row.got, str) or (row.got is not None and np.isfinite(row.got).all())
    return row.status == "fail" and has_value


def strike_out_failures(group, case, survivors):
    """Remove from `survivors` the keys of the rows that fail. The group is run no further than its last survivor."""
    awaited = set(survivors)
    try:
        for key, row in numbered(group(case)):
            if key in awaited and fails_by_comparison(row):
                survivors.remove(key)
                print(f"    {row.claim}: {row.got} for {row.expected}")
            awaited.discard(key)
            if not awaited:
                return
    except Exception as error:
        print(f"    (counts for nothing) {type(error).__name__}: {error}")


def surviving_claims(name, groups, faults):
    """Return the claims of the rows in `groups` that none of the faults makes fail."""
    survivors = {
        group: {key for key, row in numbered(rows) if row.status != "refused"} for group, rows in groups.items()
    }
    for fault in faults:
        if not any(survivors.values()):
            break
        print(f"  {fault.description}")
        start = time.process_time()
        with fault.planted():
            case = ValidationCase(name)
            for group, keys in survivors.items():
                if keys:
                    strike_out_failures(group, case, keys)
        print(f"    {time.process_time() - start:.1f} s")
    return [claim for keys in survivors.values() for claim, _ in sorted(keys)]


@pytest.mark.slow
@pytest.mark.parametrize("name", builtin_scenarios())
def test_every_row_fails_under_some_fault(name):
    assert name in FAULTS, "list its faults in tests/validation/faults"
    start = time.process_time()
    groups = rows_as_shipped(name)
    print(f"\n{name}: {time.process_time() - start:.1f} s without a fault")
    rows = [row for rows in groups.values() for row in rows]
    assert rows and [row for row in rows if row.status == "fail"] == []
    assert [row.claim for row in rows if row.evidence not in get_args(Evidence)] == []
    assert surviving_claims(name, groups, FAULTS[name]) == []


def test_a_row_survives_unless_its_own_comparison_fails():
    def claims(case):
        gravity = -case.scenario.settings.world.gravity[2]
        yield near("Sees the fault", CLOSED_FORM, 9.81, gravity, 1e-6)
        yield near("Always true", CLOSED_FORM, gravity, gravity, 1e-6)
        yield near("Loses its value", CLOSED_FORM, 9.81, gravity if gravity == 9.81 else np.nan, 1e-6)
        yield near("Raises", CLOSED_FORM, 1, {9.81: 1}[gravity], 1e-6)

    groups = {claims: list(claims(ValidationCase("pendulum")))}
    assert surviving_claims("pendulum", groups, [GRAVITY]) == ["Always true", "Loses its value", "Raises"]
    assert len(surviving_claims("pendulum", groups, [Fault("none")])) == 4
