"""Run the benchmarks named as arguments, or all of them, and print a table."""

import argparse
import pkgutil
from importlib import import_module

from rich.console import Console
from rich.table import Table

import benchmarks
from linkwright.core.errors import unknown

_NOT_TIMINGS = ("__main__", "measure", "collection", "standing", "placo_step")


def main() -> None:
    known = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name not in _NOT_TIMINGS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names or known
    for name in names:
        if name not in known:
            parser.error(unknown("benchmark", name, known))
    table = Table("Measure", "Ours", "Peer", "Unit", "Ratio", "Target")
    for name in names:
        for row in import_module(f"benchmarks.{name}").rows():
            table.add_row(row.name, f"{row.ours:.4g}", f"{row.peer:.4g}", row.unit, f"{row.ratio:.3g}", row.target)
    Console().print(table)


if __name__ == "__main__":
    main()
