"""The storage of a sweep: an SQLite database in its folder, whose commits survive a kill or a full disk.

The table `points` has the result of every point that ever finished there, by key. The table `plan` lists the points
that the latest call asked for, and `about` holds that call's metadata as one JSON document.

Format 2 has the tables of format 1. It adds the status "unsuccessful", so that "ok" means a success, and the keys
"success" and "samples" of the metadata. The metadata names the columns, so one reader serves both formats.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from linkwright.core.errors import InputError, SimulationError
from linkwright.core.files import write_atomically
from linkwright.sweeps.point import COMPLETED, PointResult, status_kind

FORMAT = 2
_DATABASE_NAME = "sweep.sqlite"
_CREATE_TABLES = f"""
    BEGIN;
    CREATE TABLE points (key TEXT PRIMARY KEY, status TEXT NOT NULL, metrics TEXT NOT NULL);
    CREATE TABLE plan (position INTEGER PRIMARY KEY, parameters TEXT NOT NULL, key TEXT, refusal TEXT);
    CREATE TABLE about (document TEXT NOT NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_SELECT_ROWS = """
    SELECT parameters, key, coalesce(refusal, status, 'pending'), metrics
    FROM plan LEFT JOIN points USING (key) ORDER BY position
"""


class Store:
    """An open sweep folder. Get one from `open_store` to read, or from `lock_store` to write."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder = folder
        self._database = database

    def run_file(self, key: str) -> Path:
        """Return the path of a point's trajectory, which need not exist."""
        return self._folder / "runs" / f"{key}.npz"

    def replace_plan(self, metadata: dict[str, Any], points: Iterable[dict[str, Any]]) -> None:
        """Replace the plan and its metadata. The results of points that are no longer planned stay stored.

        If the base scenario is unchanged, a point that was in the old plan keeps its key until `assign_key` reaches
        it. Its result therefore stays visible even if this sweep is interrupted first.
        """
        with self._database as database:
            documents = database.execute("SELECT document FROM about")
            old_bases = [json.loads(document).get("base") for (document,) in documents]
            same_base = old_bases == [metadata["base"]]
            database.execute("CREATE TEMP TABLE known (parameters TEXT PRIMARY KEY, key TEXT)")
            if same_base:
                database.execute("REPLACE INTO known SELECT parameters, key FROM plan")
            database.execute("DELETE FROM plan")
            database.execute("DELETE FROM about")
            database.execute(f"PRAGMA user_version = {FORMAT}")
            database.execute("INSERT INTO about VALUES (?)", [json.dumps(metadata)])
            database.executemany("INSERT INTO plan VALUES (?, ?, NULL, NULL)", enumerate(map(json.dumps, points)))
            database.execute("UPDATE plan SET key = (SELECT key FROM known WHERE parameters = plan.parameters)")

    def assign_key(self, position: int, key: str | None, refusal: str | None = None) -> None:
        """Record a planned point's key, or else the status that says why it has none. This does not commit."""
        self._database.execute("UPDATE plan SET key = ?, refusal = ? WHERE position = ?", [key, refusal, position])

    def status(self, key: str) -> str | None:
        """Return the stored status of a point, or None if it has no result."""
        (status,) = next(self._database.execute("SELECT status FROM points WHERE key = ?", [key]), (None,))
        return status

    def save_results(self, results: Iterable[tuple[str, PointResult]]) -> None:
        """Store results by key, each after its run file, and commit. An error never replaces a whole run."""
        for key, result in results:
            if status_kind(result.status) not in COMPLETED and status_kind(self.status(key) or "") in COMPLETED:
                continue
            if result.run_file:
                with write_atomically(self.run_file(key)) as stream:
                    stream.write(result.run_file)
            self._database.execute(
                "REPLACE INTO points VALUES (?, ?, ?)", [key, result.status, json.dumps(result.metrics)]
            )
        self.commit()

    def commit(self) -> None:
        self._database.commit()

    @property
    def metadata(self) -> dict[str, Any]:
        """What was given to the latest `replace_plan`."""
        row = self._database.execute("SELECT document FROM about").fetchone()
        if row is None:
            raise InputError(f"{self._folder}: its sweep stopped before it began; run it again")
        (document,) = row
        return json.loads(document)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a row for each planned point, in order. Each has every column, with None for a missing value."""
        metadata = self.metadata
        empty_row = dict.fromkeys([*metadata["keys"], "status", *metadata["metrics"]])
        for parameters, key, status, metrics in self._database.execute(_SELECT_ROWS):
            yield empty_row | json.loads(parameters) | {"status": status} | json.loads(metrics or "{}") | {"key": key}

    def point(self, index: int) -> tuple[dict[str, Any], str | None, str] | None:
        """Return the overrides, the key and the status of a planned point, or None if there are not so many."""
        row = self._database.execute(f"{_SELECT_ROWS} LIMIT 1 OFFSET ?", [index]).fetchone()
        return (json.loads(row[0]), row[1], row[2]) if row else None

    def outcomes(self) -> Iterator[dict[str, Any]]:
        """Yield the "status" of each planned point, with its "fall" and "verdict" if it has them.

        This is several times quicker than `rows`, since most points have neither and their metrics are not parsed.
        """
        for _, _, status, metrics in self._database.execute(_SELECT_ROWS):
            has_either = metrics is not None and ('"fall"' in metrics or '"verdict"' in metrics)
            yield {"status": status} | (json.loads(metrics) if has_either else {})


def is_sweep(path: Path) -> bool:
    """Return whether a path is the folder of a sweep."""
    return os.path.isfile(path / _DATABASE_NAME)  # noqa: PTH113  (`Path.is_file` raises for a name that is too long)


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """Open an existing sweep's folder, and turn SQLite's errors into ones that a user can act on."""
    path = folder / _DATABASE_NAME
    if not path.is_file():
        raise InputError(f"{folder}: holds no sweep; give the folder that a sweep was written to")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise InputError(f"{path}: is in format {version}, and this version reads {FORMAT}; upgrade Linkwright")
            if version == 0:  # a new, empty file
                database.executescript(_CREATE_TABLES)
            yield Store(folder, database)
    except sqlite3.OperationalError as error:
        raise SimulationError(
            f"{path}: {error}; finished points are kept, so make room or allow writing, and run the sweep again"
        ) from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: is damaged: {error}; restore it, or choose another folder") from error


@contextmanager
def lock_store(folder: Path) -> Iterator[Store]:
    """Create or open a sweep's folder, and lock it against other sweeps.

    The lock is the operating system's, so it is released even if this process is killed.
    """
    try:
        if (folder / "results.csv").exists() and not (folder / _DATABASE_NAME).exists():
            raise InputError(f"{folder}: holds a results.csv that is not a sweep's; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _DATABASE_NAME).touch()
        lock = sqlite3.connect(folder / ".lock", timeout=0)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{folder}: cannot write there: {error}; choose another folder") from error
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise InputError(
                f"{folder}: another sweep is running there; wait for it, or choose another folder"
            ) from None
        with open_store(folder) as store:
            yield store
