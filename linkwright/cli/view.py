"""The commands `gui` and `render`, which show a robot."""

import itertools
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import linkwright as lw
from linkwright.cli.options import (
    JsonOption,
    ScenarioOrRunArgument,
    SetOption,
    SolverChoice,
    SolverOption,
    checked_output,
    load_scenario_or_run,
    output_option,
)
from linkwright.cli.output import print_json, progress_bar, spinner
from linkwright.cli.solve import print_run

SpeedOption = Annotated[float, typer.Option(min=0.001, max=1000, help="Simulated seconds per second of playback.")]


def gui(
    source: ScenarioOrRunArgument,
    out: Annotated[Path | None, output_option("RUN.npz", "Save the recording on leaving.")] = None,
    tuned: Annotated[Path | None, output_option("TUNED.toml", "Save the tuned scenario on leaving.", "--tuned")] = None,
    speed: SpeedOption = 1.0,
    once: Annotated[bool, typer.Option("--once", help="Leave when the run ends. --json implies this.")] = False,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Watch and tune a scenario in a window, or replay a run."""
    from linkwright.viewer.ghost import predict_ghost
    from linkwright.viewer.sources import Live, Replay
    from linkwright.viewer.viewer import Viewer

    scenario_or_run = load_scenario_or_run(source, assignments)
    player = Replay(scenario_or_run) if isinstance(scenario_or_run, lw.Trajectory) else Live(scenario_or_run)

    def ghost_if_safe(scenario: lw.Scenario) -> tuple[lw.Trajectory | None, str]:
        if isinstance(player, Replay) and any(name.endswith(".py") for name in scenario.files):
            return None, "no ghost: opening a run executes none of its code"
        return predict_ghost(scenario)

    def save_session() -> str:
        stem = _unused_stem(player.scenario.name)
        player.run.save(f"{stem}.npz")
        player.scenario.save(f"{stem}.toml")
        message = f"saved {stem}.npz and {stem}.toml"
        print(message)
        return message

    with closing(player), redirect_stdout(sys.stderr):
        Viewer(player, ghost_if_safe, save_session, speed).show(once=once or as_json)
        run = player.run
    if out:
        run.save(out)
    if tuned:
        player.scenario.save(tuned)
    if isinstance(player, Live) and player.failure:
        raise player.failure
    print_run(run, out, as_json)


def _unused_stem(name: str) -> str:
    """Return the first of NAME-1, NAME-2… for which the working folder has neither a `.npz` nor a `.toml` file."""
    stems = (f"{name}-{number}" for number in itertools.count(1))
    return next(stem for stem in stems if not Path(f"{stem}.npz").exists() and not Path(f"{stem}.toml").exists())


def render(
    source: ScenarioOrRunArgument,
    out: Annotated[Path | None, output_option("FILE.gif|.png|.mp4", "By default NAME.gif.")] = None,
    solver: SolverOption = SolverChoice.engine,
    width: Annotated[int, typer.Option(help="The width in pixels.")] = 480,
    height: Annotated[int | None, typer.Option(help="By default three quarters of the width.")] = None,
    fps: Annotated[float, typer.Option(help="Frames per second.")] = 20,
    speed: SpeedOption = 1.0,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a run as a GIF, a PNG strip or an MP4, with no display."""
    from linkwright.viewer.preview import kinematic_preview
    from linkwright.viewer.render import check_format

    scenario_or_run = load_scenario_or_run(source, assignments)
    out = out or checked_output(Path(f"{Path(source).stem}.gif"), "FILE.gif")
    check_format(out)
    if isinstance(scenario_or_run, lw.Scenario) and scenario_or_run.missing_mass:
        run, note = kinematic_preview(scenario_or_run)
        print(f"note: {scenario_or_run.name}: {note}", file=sys.stderr)
    else:
        with spinner("Running"):
            run = solver.solve(scenario_or_run)
    with progress_bar("Drawing") as progress:
        lw.render(run, out, size=(width, height or 3 * width // 4), fps=fps, speed=speed, progress=progress)
    if as_json:
        print_json({"out": str(out)})
    else:
        print(f"It is in {out}.")
