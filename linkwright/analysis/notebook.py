"""What Jupyter shows of a scenario and of a run. Neither display simulates, or executes any of the user's code."""

from linkwright.analysis.overview import joint_summary
from linkwright.analysis.playback import not_drawn, playback_parts
from linkwright.analysis.summary import METRIC_UNITS, run_metrics
from linkwright.core.formatting import format_cell
from linkwright.reports.page import (
    Banner,
    Part,
    ReportTable,
    Section,
    embed_image,
    first_rows,
    notebook_html,
    scenario_notes,
    values_table,
)
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory

_PICTURE_SIZE = (480, 320)
_MAX_NOTES = 20


def display_html(subject: Scenario | Trajectory) -> str:
    """Return the HTML that a notebook shows for a scenario or a run."""
    return _scenario_html(subject) if isinstance(subject, Scenario) else _run_html(subject)


def notes_for_display(scenario: Scenario) -> list[str]:
    """Return a paragraph for each of a scenario's first notes, and one that counts any others."""
    notes = scenario_notes(scenario.notes)
    if len(notes) > _MAX_NOTES:
        return [*notes[:_MAX_NOTES], f"These are the first {_MAX_NOTES} of the scenario's {len(notes)} `notes`."]
    return notes


def _scenario_html(scenario: Scenario) -> str:
    robot, settings = scenario.robot, scenario.settings
    facts = {
        "robot": robot.name,
        "mass": robot.mass,
        "links": len(robot.links),
        "base": settings.world.base,
        "controller": settings.controller["kind"] if settings.controller else "none",
        "duration": scenario.duration,
        "engine": settings.engine.name,
    }
    parts: list[Part] = [_starting_picture(scenario), settings.description]
    if scenario.missing_mass:
        parts.append(Banner("warning", "this robot cannot be simulated for lack of mass; see the note below"))
    parts.append(values_table(facts, {"mass": "kg", "duration": "s"}))
    if robot.moving:
        rows = [
            [format_cell(value, 4) for value in joint_summary(joint, scenario.drive).values()] for joint in robot.moving
        ]
        header = ["Joint", "Type", "Parent", "Child", "Limits (rad, m)", "Drive"]
        parts += first_rows(ReportTable(header, rows), "joints")
    return notebook_html(f"Scenario {scenario.name}", [Section("", [*parts, *notes_for_display(scenario)])])


def _starting_picture(scenario: Scenario) -> Part:
    """Draw the robot at its start, as a still: a playback would be fifty times as large, and have nothing to play."""
    try:
        from linkwright.viewer.displays.pybullet.camera import Camera

        start = scenario.engine_start
        objects = {item.name: item.start for item in scenario.environment.free_objects}
        camera = Camera(scenario, start[None], _PICTURE_SIZE)
        return embed_image(camera(0.0, start, objects))
    except Exception as error:  # as for a playback
        return not_drawn(error)


def _run_html(run: Trajectory) -> str:
    scenario = run.scenario
    parts: list[Part] = [*_warnings(run), *playback_parts(run)]
    figures = {"time": float(run.time[-1]), "samples": len(run.time)}
    if len(run.time) > 1:
        figures |= run_metrics(run)
    parts.append(values_table(figures, {"time": "s"} | {name: unit for name, unit in METRIC_UNITS.items() if unit}))
    if (record_every := scenario.settings.engine.record_every) > 1:
        parts.append(f"Only one step in {record_every} was recorded, so the energy and the slip may be coarse.")
    if run.events:
        parts += first_rows(ReportTable(["Events, first time only"], [[event] for event in run.events]), "events")
    solver = scenario.settings.engine.name if run.solver == "engine" else "the theory"
    return notebook_html(f"Run of {scenario.name} in {solver}", [Section("", [*parts, *notes_for_display(scenario)])])


def _warnings(run: Trajectory) -> list[Banner]:
    """Return what must be known before the figures are read: an early end, a fall, and the first other event."""
    banners = []
    end, duration = run.time[-1], run.scenario.duration
    if end < duration * (1 - 1e-9):
        banners.append(Banner("warning", f"the run ends at t = {end:.4g} s, before its duration of {duration:g} s"))
    banners += [Banner("fail", str(event)) for event in run.events if event.kind == "fall"]
    if events := [event for event in run.events if event.kind != "fall"]:
        first, *later = events
        kinds = ", ".join(dict.fromkeys(event.kind for event in later))
        banners.append(Banner("warning", f"{first}. Later events: {kinds}" if later else str(first)))
    return banners
