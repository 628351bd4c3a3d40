"""Commands that show a robot."""

import itertools
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import Json, Sets, SolverChoice, SolverOption, Subject, checked_output, output, subject_of
from linkwright.cli.output import bar, print_json, status
from linkwright.cli.solve import print_run

Speed = Annotated[float, typer.Option(min=0.001, max=1000, help="Simulated seconds in a second.")]


def gui(
    source: Subject,
    out: Annotated[Path | None, output("RUN.npz", "Save the recording on leaving.")] = None,
    tuned: Annotated[Path | None, output("TUNED.toml", "Save the tuned scenario on leaving.", "--tuned")] = None,
    speed: Speed = 1.0,
    once: Annotated[bool, typer.Option("--once", help="Leave when the run ends. --json implies this.")] = False,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Watch and tune a scenario in a window, or replay a run."""
    from linkwright.viewer.ghost import ghost_of
    from linkwright.viewer.sources import Live, Replay
    from linkwright.viewer.viewer import Viewer

    subject = subject_of(source, sets)
    player = Replay(subject) if isinstance(subject, lw.Trajectory) else Live(subject)

    def ghost(scenario: lw.Scenario) -> tuple[lw.Trajectory | None, str]:
        if isinstance(player, Replay) and any(name.endswith(".py") for name in scenario.files):
            return None, "no ghost: opening a run executes none of its code"
        return ghost_of(scenario)

    def save() -> str:
        stems = (f"{player.scenario.name}-{number}" for number in itertools.count(1))
        stem = next(s for s in stems if not any(Path(s + ending).exists() for ending in (".npz", ".toml")))
        player.run.save(recording := f"{stem}.npz")
        player.scenario.save(scenario := f"{stem}.toml")
        print(said := f"saved {recording} and {scenario}")
        return said

    with closing(player), redirect_stdout(sys.stderr):
        Viewer(player, ghost, save, speed).show(once or as_json)
        run = player.run
    if out:
        run.save(out)
    if tuned:
        player.scenario.save(tuned)
    if isinstance(player, Live) and player.failure:
        raise player.failure
    print_run(run, out, as_json)


def render(
    source: Subject,
    out: Annotated[Path | None, output("FILE.gif|.png|.mp4", "By default NAME.gif.")] = None,
    solver: SolverOption = SolverChoice.engine,
    width: Annotated[int, typer.Option(help="In pixels.")] = 480,
    height: Annotated[int | None, typer.Option(help="By default three quarters of the width.")] = None,
    fps: Annotated[float, typer.Option(help="Frames a second.")] = 20,
    speed: Speed = 1.0,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Draw a run as a GIF, a PNG strip or an MP4, with no display."""
    from linkwright.viewer.render import check_format

    subject = subject_of(source, sets)
    out = out or checked_output(Path(f"{Path(source).stem}.gif"), "FILE.gif")
    check_format(out)
    with status("Running"):
        run = solver.solve(subject)
    with bar("Drawing") as progress:
        lw.render(run, out, size=(width, height or 3 * width // 4), fps=fps, speed=speed, progress=progress)
    print_json({"out": str(out)}) if as_json else print(f"It is in {out}.")
