"""Opening one point of a stored sweep, to look at it."""

from pathlib import Path

from linkwright.core.errors import InputError
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import load_keys, with_filled_lists
from linkwright.sweeps.store import open_store
from linkwright.trajectory import Trajectory, load_run


def open_point(folder: Path, index: int) -> tuple[Scenario | Trajectory, str]:
    """Return the saved run of a row of `Sweep.rows` or, without one, its scenario; and a note that says which it is.

    A sweep keeps its scenario's keys but not its files, so those are looked for from the working folder.
    """
    with open_store(folder) as store:
        metadata = store.metadata
        planned = store.point(index)
        if planned is None:
            raise InputError(f"{folder}: has no point {index}; give a row of results.csv, counted from 0")
        point, key, status = planned
        run_file = store.run_file(key or "")
    values = (f"no {name}" if value is None else f"{name} = {value}" for name, value in point.items())
    note = f"point {index}, with {', '.join(values)}: {status}"
    if run_file.exists():
        return load_run(run_file), note
    try:
        base = load_keys(metadata["name"], metadata["scenario"], Path.cwd())
    except InputError as error:
        raise InputError(
            f"{folder}: kept no run of point {index}, and its scenario does not load from here: {error}. "
            "Work in the folder of that scenario, or run the sweep with --trajectories"
        ) from None
    note += ". The sweep kept no run, so this is a new one, from the files as they are now"
    return load(base, with_filled_lists(base, point)), note
