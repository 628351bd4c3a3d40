"""The Sarrus crawlers do what they were designed to do, and say so when they stall."""

import numpy as np
import pytest
from scipy.ndimage import median_filter

import linkwright as lw
from linkwright.analysis.summary import run_metrics
from linkwright.validation.crawler_statics import CrawlerStatics
from linkwright.validation.crawler_trials import loaded_crawler, measured_crawl

COARSE = {"engine.time_step": 0.002, "controller.rate": 500, "duration": 1.2}


def test_statics_give_the_stride_and_the_stall_that_a_hand_calculation_does():
    """Unloaded, the slower end plate holds while the middle advances, so a stride is 2·l·∫max(sin a, sin(1.25 − a))."""
    stride = 0.24 * (np.cos(0.625) - np.cos(1.0))
    assert CrawlerStatics(stall_torque=1e9).crawl().speed == pytest.approx(stride * np.pi / 1.5, rel=1e-4)
    # At the end of the stroke, the motor drags the pull, 0.28 kg at μ = 0.1 and the knees' weight.
    torque = 0.12 * np.sin(1.0) * (1.5 + 0.137) + 0.12 * np.sin(0.25) * 0.137 + 0.01665 * (np.cos(1.0) - np.cos(0.25))
    assert CrawlerStatics(stall_torque=torque).stall_load("pull", 2.0) == pytest.approx(1.5, rel=0.02)


@pytest.mark.parametrize(("degrees", "remarks"), [(20, 0), (26, 1)])
def test_a_crawler_that_slides_back_gets_a_remark_and_a_negative_speed(degrees, remarks):
    run = lw.simulate(loaded_crawler(CrawlerStatics(slope=np.radians(degrees)), COARSE, heading=2.0))
    assert sum("stalled or slid back" in str(event) for event in run.events) == remarks
    assert (measured_crawl(run).speed < 0) == bool(remarks)


@pytest.mark.slow
def test_the_prescribed_crawler_goes_straight_on_any_heading_and_backward_on_reversed_feet():
    metrics = [run_metrics(lw.simulate(lw.load("sarrus-crawler", {"start.rpy": [0, 0, yaw]}))) for yaw in (0, 1.92)]
    assert metrics[1]["forward"] == pytest.approx(metrics[0]["forward"], rel=1e-3)
    assert [each["rotation"] for each in metrics] == pytest.approx([0, 0], abs=1e-3)
    reversed_feet = lw.load("sarrus-crawler", {"parameters.forward": 1.0, "parameters.backward": 0.1})
    assert run_metrics(lw.simulate(reversed_feet))["forward"] < -0.1


@pytest.mark.slow
def test_springs_keep_the_antiphase_and_save_torque_and_energy_at_the_same_speed():
    sprung, plain = (lw.simulate(lw.load(name)) for name in ("sarrus-crawler-spring", "sarrus-crawler"))
    assert np.corrcoef(sprung.joint("rear_qA"), sprung.joint("front_qA"))[0, 1] < -0.95
    assert run_metrics(sprung)["speed"] == pytest.approx(run_metrics(plain)["speed"], rel=0.05)
    # A running median leaves out the spikes of the contact solver.
    peaks = [np.abs(median_filter(run.efforts, (21, 1))).max() for run in (sprung, plain)]
    assert peaks == pytest.approx([0.047, 0.094], abs=1e-3)
    work = [np.trapezoid(np.abs(run.efforts * run.speeds).sum(axis=1), run.time) for run in (sprung, plain)]
    assert np.divide(work, [run_metrics(run)["forward"] for run in (sprung, plain)]) == pytest.approx(
        [0.53, 0.91], abs=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sarrus-crawler", "sarrus-crawler-spring"])
def test_the_prescribed_crawlers_pass_the_cross_check(name, engine):
    assert lw.check(lw.load(name)).verdict == "agree"


@pytest.mark.slow
def test_a_heavy_payload_neither_turns_the_crawler_nor_parts_the_engines():
    runs = [
        lw.simulate(loaded_crawler(CrawlerStatics(payload=1.5), {"duration": 0.8, "engine.backend": engine}))
        for engine in ("pybullet", "mujoco")
    ]
    pybullet, mujoco = map(run_metrics, runs)
    assert pybullet["rotation"] == pytest.approx(0, abs=1e-3)
    assert pybullet["forward"] == pytest.approx(mujoco["forward"], rel=0.02)
    assert {event.kind for event in runs[0].events} <= {"lift"}
