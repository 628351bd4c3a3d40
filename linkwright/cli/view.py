"""The commands `gui` and `render`, which show a robot."""

import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    parse_overrides,
    print_notes,
)
from linkwright.cli.output import print_json, progress_bar, spinner
from linkwright.cli.solve import print_run
from linkwright.core.errors import InputError

if TYPE_CHECKING:
    from linkwright.viewer.viewer import Viewer
    from linkwright.workbench.offers import Offer
    from linkwright.workbench.session import WorkbenchSession

_FIRST_BUILTIN = "purcell-swimmer"

SpeedOption = Annotated[float, typer.Option(min=0.001, max=1000, help="Simulated seconds per second of playback.")]


def gui(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="SCENARIO|RUN.npz|SWEEP",
            help="A scenario to run, a saved run, or the folder of a sweep. With --web it can be left out.",
        ),
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Serve the workbench to a browser, in place of a window.")] = False,
    host: Annotated[
        str | None, typer.Option(help="With --web, the address to listen on. By default 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="With --web, the port. By default 8080, or else a free one.")
    ] = None,
    point: Annotated[int | None, typer.Option(min=0, help="Which point of a sweep, counted from 0.")] = None,
    out: Annotated[Path | None, output_option("RUN.npz", "Save the recording on leaving.")] = None,
    tuned: Annotated[Path | None, output_option("TUNED.toml", "Save the tuned scenario on leaving.", "--tuned")] = None,
    speed: SpeedOption = 1.0,
    once: Annotated[bool, typer.Option("--once", help="Leave when the run ends. --json implies this.")] = False,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Watch, tune and design in a browser or a window, or replay a run."""
    from linkwright.workbench.offers import given_offer

    if not web and (host is not None or port is not None):
        raise InputError("--host and --port are for the workbench; add --web")
    if not web and source is None:
        raise InputError("give a scenario, a run or a sweep to open in the window, or add --web to choose a built-in")
    offer = given_offer(source or _FIRST_BUILTIN, parse_overrides(assignments))
    if point is not None and point >= offer.point_count:
        choices = f"from 0 to {offer.point_count - 1}" if offer.point_count else "only with the folder of a sweep"
        raise InputError(f"--point {point}: {offer.label} has no such point; give one {choices}")

    once = once or as_json
    with redirect_stdout(sys.stderr):
        if web:
            session = _serve_workbench(offer, point or 0, "127.0.0.1" if host is None else host, port, speed, once)
            viewer = session.viewer
            if not viewer and (out or tuned or once):
                raise InputError(session.load_error or "the workbench ended while nothing was open")
            if not viewer:
                return
            scenario = session.scenario
        else:
            viewer = _open_window(offer, point or 0, speed, once)
            scenario = viewer.source.scenario
    with closing(viewer.source):
        run = viewer.source.run
    if out and not scenario.missing_mass:
        run.save(out)
    if tuned:
        scenario.save(tuned)
    if scenario.missing_mass:  # it was only drawn
        if out or once:
            raise InputError(f"{scenario.name}: {scenario.missing_mass}")
        return
    if viewer.live and viewer.live.failure:
        raise viewer.live.failure
    print_run(run, out, as_json)


def _open_window(offer: "Offer", point: int, speed: float, once: bool) -> "Viewer":
    """Hold a session in the window, and return its viewer."""
    from linkwright.viewer.sources import Live, Replay
    from linkwright.viewer.viewer import Viewer
    from linkwright.viewer.window_session import WindowSession

    loaded, note = offer.read(point)
    if note:
        print(f"note: {note}")
    if isinstance(loaded, lw.Scenario):
        print_notes(loaded)
    viewer = Viewer(Replay(loaded) if isinstance(loaded, lw.Trajectory) else Live(loaded), speed)
    WindowSession(viewer).run(once)
    return viewer


def _serve_workbench(
    offer: "Offer", point: int, host: str, port: int | None, speed: float, once: bool
) -> "WorkbenchSession":
    """Hold a session in the browser, and return it as it ended."""
    from linkwright.viewer.displays.web.server import guarded_server, is_loopback, listen, page_address
    from linkwright.workbench.app import Workbench
    from linkwright.workbench.offers import builtin_offers

    offers = [offer, *(builtin for builtin in builtin_offers() if builtin.label != offer.label)]
    with closing(listen(host, port)) as listener, guarded_server(listener, host) as server:
        workbench = Workbench(server, offers, point, speed)
        if not is_loopback(listener):
            print(
                f"warning: --host {host} lets anyone who can reach this machine watch and drive the workbench, and "
                "save files in this folder, with no password. An SSH tunnel is safer."
            )
        workbench.run(once, on_ready=lambda: print(f"The workbench is at {page_address(listener)}  (Ctrl-C ends it)"))
    return workbench.session


def render(
    source: ScenarioOrRunArgument,
    out: Annotated[Path | None, output_option("FILE.gif|.png|.mp4|.html", "By default NAME.gif.")] = None,
    solver: SolverOption = SolverChoice.engine,
    width: Annotated[int, typer.Option(help="The width in pixels.")] = 480,
    height: Annotated[int | None, typer.Option(help="By default three quarters of the width.")] = None,
    fps: Annotated[float, typer.Option(help="Frames per second.")] = 20,
    speed: SpeedOption = 1.0,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a run as a GIF, a PNG strip, an MP4 or a 3-D playback in one HTML file, with no display."""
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
