"""A sweep's folder. Its points are rows of an SQLite file, whose commits survive a kill or a full disk."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from linkwright.core.errors import InputError, SimulationError
from linkwright.core.files import write_atomically
from linkwright.sweeps.point import PointResult

FORMAT = 1
_FILE = "sweep.sqlite"
_TABLES = f"""
    BEGIN;
    CREATE TABLE points (key TEXT PRIMARY KEY, status TEXT NOT NULL, metrics TEXT NOT NULL);
    CREATE TABLE plan (position INTEGER PRIMARY KEY, parameters TEXT NOT NULL, key TEXT, refusal TEXT);
    CREATE TABLE about (document TEXT NOT NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_ROWS = """
    SELECT parameters, key, coalesce(refusal, status, 'pending'), metrics
    FROM plan LEFT JOIN points USING (key) ORDER BY position
"""


class Store:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database

    def run_file(self, key: str) -> Path:
        return self._folder / "runs" / f"{key}.npz"

    def begin(self, about: dict[str, Any], points: Iterable[dict[str, Any]]) -> None:
        """Replace the plan. Points that it no longer holds stay stored.

        While the scenario's own key is the same, a point keeps the key it had until `place` reaches it, so that an
        interrupt hides nothing.
        """
        with self._database as database:
            same = [json.loads(row[0]).get("base") for row in database.execute("SELECT * FROM about")] == [
                about["base"]
            ]
            database.execute("CREATE TEMP TABLE known (parameters TEXT PRIMARY KEY, key TEXT)")
            database.execute("REPLACE INTO known SELECT parameters, key FROM plan WHERE ?", [same])
            database.execute("DELETE FROM plan")
            database.execute("DELETE FROM about")
            database.execute("INSERT INTO about VALUES (?)", [json.dumps(about)])
            database.executemany("INSERT INTO plan VALUES (?, ?, NULL, NULL)", enumerate(map(json.dumps, points)))
            database.execute("UPDATE plan SET key = (SELECT key FROM known WHERE parameters = plan.parameters)")

    def place(self, position: int, key: str | None, refusal: str | None = None) -> None:
        """Give a planned point its key, or the reason why it has none. The next `keep` commits this."""
        self._database.execute("UPDATE plan SET key = ?, refusal = ? WHERE position = ?", [key, refusal, position])

    def status(self, key: str) -> str | None:
        return next(self._database.execute("SELECT status FROM points WHERE key = ?", [key]), [None])[0]

    def keep(self, outcomes: Iterable[tuple[str, PointResult]]) -> None:
        """Commit them, each after its trajectory. A failure never replaces a result."""
        for key, outcome in outcomes:
            if outcome.status != "ok" and self.status(key) == "ok":
                continue
            if outcome.run:
                with write_atomically(self.run_file(key)) as stream:
                    stream.write(outcome.run)
            self._database.execute(
                "REPLACE INTO points VALUES (?, ?, ?)", [key, outcome.status, json.dumps(outcome.metrics)]
            )
        self._database.commit()

    @property
    def about(self) -> dict[str, Any]:
        for (document,) in self._database.execute("SELECT document FROM about"):
            return json.loads(document)
        raise InputError(f"{self._folder}: its sweep stopped before it began; run it again")

    def rows(self) -> Iterator[dict[str, Any]]:
        """In the plan's order, with every column."""
        about = self.about
        for parameters, key, status, metrics in self._database.execute(_ROWS):
            row = dict.fromkeys([*about["keys"], "status", *about["metrics"]]) | json.loads(parameters)
            yield row | {"status": status} | json.loads(metrics or "{}") | {"key": key}


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    if not (path := folder / _FILE).is_file():
        raise InputError(f"{folder}: holds no sweep; give the folder that a sweep was written to")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise InputError(f"{path}: is in format {version}, and this version reads {FORMAT}; upgrade Linkwright")
            if not version:
                database.executescript(_TABLES)
            yield Store(folder, database)
    except sqlite3.OperationalError as error:
        raise SimulationError(
            f"{path}: {error}; finished points are kept, so make room or allow writing, and run the sweep again"
        ) from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: is damaged: {error}; restore it, or choose another folder") from error


@contextmanager
def claimed(folder: Path) -> Iterator[Store]:
    """For one sweep at a time. The lock is the operating system's, so it ends with its process."""
    try:
        if (folder / "results.csv").exists() and not (folder / _FILE).exists():
            raise InputError(f"{folder}: holds a results.csv that is not a sweep's; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _FILE).touch()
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
        with opened(folder) as store:
            yield store
