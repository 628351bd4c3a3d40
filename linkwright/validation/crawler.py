"""Claims about the crawlers that are built from Sarrus linkages. The Sarrus linkage paper gives no figure for one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import pi, radians

from linkwright.analysis.summary import run_metrics
from linkwright.scenario.settings import ENGINE_NAMES
from linkwright.sim import simulate
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.validation.crawler_statics import CrawlerStatics
from linkwright.validation.crawler_trials import loaded_crawler, measured_crawl, trial
from linkwright.validation.results import ValidationRow
from linkwright.validation.rows import ClaimGroup, ValidationCase, equal, near
from linkwright.validation.sources import CROSS_CHECK, Source

STATICS = Source(
    "crawler's statics",
    "closed form",
    "The motor's torque-speed line, the linkage's Jacobian and Coulomb friction at each angle, summed over a cycle",
)
_COARSE = {"engine.time_step": 0.002, "controller.rate": 500}
_QUARTER_SPEED = pi / 4  # rad/s


def _speed_follows_statics(_: ValidationCase) -> Iterator[ValidationRow]:
    """Claim the speed under load. The tolerance of 3 % is for the inertia that is left, and the step of 2 ms."""
    note = "The motor has a quarter of its speed, since statics leave out inertia."
    for label, statics, heading in (
        ("without a load", CrawlerStatics(no_load_speed=_QUARTER_SPEED), 0),
        ("against 1.6 N, at a heading of 110°", CrawlerStatics(no_load_speed=_QUARTER_SPEED, pull=1.6), 110),
        ("up a slope of 10°", CrawlerStatics(no_load_speed=_QUARTER_SPEED, slope=radians(10)), 0),
    ):
        expected = statics.crawl().speed
        speed = trial(loaded_crawler(statics, _COARSE, radians(heading))).speed
        yield near(f"The mean speed {label} (m/s, engine)", STATICS, expected, speed, 0.03 * expected, note)


def _stalls_as_statics_say(_: ValidationCase) -> Iterator[ValidationRow]:
    """Claim what stalls the crawler, at loads that are within 7 % of the least that statics say will."""
    for label, statics in (
        ("against 2 N at half voltage", CrawlerStatics(stall_torque=0.2, no_load_speed=pi / 2, pull=2.0)),
        ("on a slope of 26°", CrawlerStatics(slope=radians(26))),
    ):
        cause = trial(loaded_crawler(statics, _COARSE)).stall
        yield equal(f"What stalls it {label} (engine)", STATICS, statics.crawl().stall or "nothing", cause or "nothing")


def _speeds_agree(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that each engine's speed over the first whole cycle is within 3 % of the theory's."""

    def speed(run: Trajectory) -> float:
        crawl = measured_crawl(run)
        return crawl.speed if crawl else 0.0

    keys = _COARSE | {"duration": 1.0}
    expected = speed(predict(case.varied(keys)))
    for backend, name in ENGINE_NAMES.items():
        got = speed(simulate(case.varied(keys | {"engine.backend": backend})))
        row = near(f"The mean speed in {name} over the theory's", CROSS_CHECK, 1.0, got / expected, 0.03)
        yield replace(row, backend=backend)


def _strides_agree(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that each engine's stride is within 3 % of the theory's."""
    expected = run_metrics(case.theory)["forward"]
    for backend, run in (("pybullet", case.engine), ("mujoco", simulate(case.varied({"engine.backend": "mujoco"})))):
        ratio = run_metrics(run)["forward"] / expected
        row = near(f"The stride in {ENGINE_NAMES[backend]} over the theory's", CROSS_CHECK, 1.0, ratio, 0.03)
        yield replace(row, backend=backend)


CLAIMS: dict[str, Sequence[ClaimGroup]] = {
    "sarrus-crawler-motor": [_speed_follows_statics, _stalls_as_statics_say, _speeds_agree],
    "sarrus-crawler": [_strides_agree],
    "sarrus-crawler-spring": [_strides_agree],
}
