"""Running `sarrus-crawler-motor` under a load until it has made a whole cycle or has stalled."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linkwright.scenario import Scenario, load
from linkwright.sim import Simulator
from linkwright.trajectory import Trajectory
from linkwright.validation.crawler_statics import HALF_MIDDLE_MASS, PLATE_HEIGHT, Crawl, CrawlerStatics

_STEPS_BETWEEN_LOOKS = 50


def loaded_crawler(case: CrawlerStatics, overrides: Mapping[str, Any] | None = None, heading: float = 0.0) -> Scenario:
    """Return the built-in with the motor and load of `case`. It, the slope and the pull lie along `heading`, in rad."""
    ahead = np.array([np.cos(heading), np.sin(heading), np.tan(case.slope)]) * np.cos(case.slope)
    keys: dict[str, Any] = {
        "actuators.rear_qA.stall_torque": case.stall_torque,
        "actuators.rear_qA.no_load_speed": case.no_load_speed,
        "start.rpy": [0, 0, heading],
    }
    if case.pull:
        keys["loads"] = [{"link": "rear", "xyz": [0, 0, -PLATE_HEIGHT], "force": (-case.pull * ahead).tolist()}]
    if case.slope:
        keys["world.terrain"] = {"kind": "slope", "angle": case.slope, "heading": heading}
    if case.payload:
        keys["links.middle.mass"] = HALF_MIDDLE_MASS + case.payload
    return load("sarrus-crawler-motor", {**keys, **(overrides or {})})


def trial(scenario: Scenario) -> Crawl:
    """Run the engine, past the scenario's duration if need be, until `measured_crawl` has an answer."""
    with Simulator(scenario) as simulator:
        while True:  # the relay either reverses or reports a stall within 100 stall times
            for _ in range(_STEPS_BETWEEN_LOOKS):
                simulator.step()
            if crawl := measured_crawl(simulator.trajectory()):
                return crawl


def measured_crawl(run: Trajectory) -> Crawl | None:
    """Return a run's speed along its starting heading and the cause of any stall, or None if it is too short.

    The speed is negative if the crawler slides back. It is the mean from the first reversal to the third or, if the
    motor stalls, over the relay's last `stall_time`.
    """
    remarks = [event.name for event in run.events if event.kind == "remark"]
    reversals = np.flatnonzero(np.diff(run.channels["strokes"][:, 0])) + 1
    travel = run.xyz @ run.scenario.start.root.rotation[:, 0]

    def mean_speed(start: float, end: float) -> float:
        before, after = np.interp([start, end], run.time, travel)
        return float((after - before) / (end - start))

    if any(remark.startswith("joint 'rear_qA' stalled") for remark in remarks):
        stall_time = run.scenario.drive.source.stall_time  # type: ignore[union-attr]
        return Crawl(mean_speed(run.time[-1] - stall_time, run.time[-1]), "motor")
    if len(reversals) < 3:
        return None
    no_headway = any(remark.startswith("the robot stalled") for remark in remarks)
    return Crawl(mean_speed(*run.time[reversals[[0, 2]]]), "grip" if no_headway else None)
