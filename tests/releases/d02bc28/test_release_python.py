"""A program written against release d02bc28: the names of `linkwright`.

The files of this folder use what that release's manual names, and they pass on that release's code. A failure means
that somebody's program has stopped working, so mend the library and leave the test as it is. The tests marked slow draw
the larger reports, open the window, start further clusters and validate.
"""

import numpy as np
import pytest
from PIL import Image
from pytest import approx

import linkwright as lw

COARSE = {"engine.time_step": 0.02}
STEP = {"kind": "step", "target": [0.5], "drive": "computed-torque", "rate": 200}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def snake():
    return lw.load("two-link-snake", COARSE)


@pytest.fixture(scope="module")
def ideal(snake):
    return lw.predict(snake)


@pytest.fixture(scope="module")
def servo_run():
    return lw.simulate(lw.load("pendulum", {"duration": 0.5, "start": None, "controller": STEP}))


def test_scenario():
    scenario = lw.load(source="two-link-snake", overrides={"duration": 2, "parameters.mass1": 0.1})
    assert isinstance(scenario, lw.Scenario)
    assert (scenario.name, scenario.duration, list(scenario.notes)) == ("two-link-snake", 2, [])
    assert list(scenario.robot.link_names) == ["link1", "link2"]
    assert list(scenario.robot.joint_names) == ["alpha"]
    assert scenario.robot.mass == approx(0.17488)
    assert scenario.settings.controller["kind"] == "sine"

    lw.load(scenario, {"duration": 3}).save("longer.toml")
    scenario.save(path="same.toml")
    assert (lw.load("longer.toml").duration, lw.load("same.toml").duration) == (3, 2)
    assert lw.load("longer.toml").robot.mass == approx(0.17488)


def test_trajectory(snake, ideal):
    run = lw.simulate(scenario=snake)
    n = len(run.time)
    assert isinstance(run, lw.Trajectory)
    assert (run.solver, ideal.solver, run.scenario.name) == ("engine", "theory", "two-link-snake")
    assert list(run.joints) == ["alpha"] and list(run.events) == []
    assert lw.predict(scenario=snake).time == approx(run.time)
    for array in (run.xyz, run.velocity, run.angular_velocity, run.rpy, run.planar, run.centre_of_mass):
        assert array.shape == (n, 3)
    assert run.positions.shape == run.speeds.shape == run.efforts.shape == (n, 1)
    assert run.quaternion.shape == (n, 4) and run.quaternion[0] == approx([0, 0, 0, 1])
    assert run.channels["wheel_force"].shape == (n, 2, 3)

    assert run.joint("alpha") == approx(0.698 * np.sin(run.time), abs=1e-4)
    assert run.joint(name="alpha") == approx(run.positions[:, 0])
    assert run.point("link1") == approx(run.xyz)
    assert run.point("link1", (0.1, 0, 0))[0] == approx(run.xyz[0] + [0.1, 0, 0])
    assert run.point(link="link1", xyz=(0, 0.1, 0))[0] == approx(run.xyz[0] + [0, 0.1, 0])
    assert run.final["xyz"] == approx(run.xyz[-1]) and run.final["rpy"] == approx(run.rpy[-1])
    assert run.final["joints"] == approx({"alpha": 0}, abs=1e-4)
    assert np.hypot(*ideal.planar[-1, :2]) == approx(0.182, abs=0.005)
    assert run.planar[-1] == approx(ideal.planar[-1], abs=0.03)


def test_check():
    result = lw.check(scenario=lw.load("pendulum", {"duration": 0.3}))
    assert isinstance(result, lw.Check)
    assert result.verdict == "agree" and result.reason
    assert result.difference < 1e-6 and result.order == approx(1, abs=0.1)
    assert result.engine.positions == approx(result.theory.positions, abs=1e-6)
    assert result.finest.positions[-1] == approx(result.theory.positions[-1], abs=1e-2)
    first, second, *_, last = result.levels
    assert second.step == approx(first.step / 2) and last.extrapolated < last.raw < first.raw
    assert result.as_dict()["verdict"] == "agree"


def test_the_other_verdicts():
    longer_in_the_engine = {"duration": 0.3, "engine.parameters.length": 1.1}
    assert lw.check(lw.load("pendulum", longer_in_the_engine)).verdict == "disagree"
    slippery = lw.check(lw.load("two-link-snake", {"duration": 0.5, "parameters.friction": 1e-4}))
    assert slippery.verdict == "inconclusive" and "slip" in slippery.reason


def test_errors():
    assert issubclass(lw.InputError, lw.LinkwrightError) and issubclass(lw.SimulationError, lw.LinkwrightError)
    assert issubclass(lw.TheoryError, lw.SimulationError)
    with pytest.raises(lw.InputError, match="duratoin"):
        lw.load("pendulum", {"duratoin": 1})
    with pytest.raises(lw.TheoryError):
        lw.reduce(lw.load("pendulum"))

    def fail_later(state):
        return [np.nan if state.time > 0.05 else 0.0]

    with pytest.raises(lw.SimulationError) as failure:
        lw.simulate(lw.load("pendulum", {"controller": {"kind": "python", "function": fail_later}}))
    assert failure.value.partial.time[-1] == approx(0.05, abs=0.005)


def test_state():
    seen = []

    def watch(state: lw.State):
        if not seen:
            state.report("begun")
        seen.append(state)
        return [0.0]

    start = {"xyz": [1, 2], "rpy": [0, 0, 0.5], "joints": {"alpha": 0.3}}
    keys = {"duration": 0.002, "start": start, "controller": {"kind": "python", "function": watch}}
    run = lw.simulate(lw.load("two-link-snake", keys))
    state = seen[0]
    assert isinstance(state, lw.State)
    assert (state.time, list(state.joints)) == (0, ["alpha"])
    assert (state.positions, state.speeds) == (approx([0.3]), approx([0]))
    assert state.joint("alpha") == state.joint(name="alpha") == approx((0.3, 0))
    assert state.xyz[:2] == approx([1, 2]) and state.rpy == approx([0, 0, 0.5])
    assert state.velocity == approx([0, 0, 0]) and state.angular_velocity == approx([0, 0, 0])
    ahead = state.xyz + np.array([np.cos(0.5), np.sin(0.5), 0])
    assert state.point("link1", (1, 0, 0)) == approx(ahead)
    assert state.point(link="link1", xyz=(1, 0, 0)) == approx(ahead)
    assert [(event.time, event.kind, event.name) for event in run.events] == [(0, "remark", "begun")]


def test_an_instance_as_a_controller():
    class Push:
        def __call__(self, state):
            state.report(text="pushed")
            return [1.0]

    run = lw.simulate(lw.load("pendulum", {"duration": 0.01, "controller": {"kind": "python", "function": Push()}}))
    assert run.efforts[0] == approx([1]) and run.events[0].name == "pushed"


def test_reduction_with_momentum(snake, ideal):
    reduced = lw.reduce(scenario=snake)
    assert isinstance(reduced, lw.Reduction)
    assert (reduced.kind, reduced.momenta, list(reduced.joints), reduced.inertia) == ("mixed", 1, ["alpha"], True)

    r, speed, p = ideal.positions, ideal.speeds, reduced.momentum(ideal)
    rebuilt = -reduced.connection(r) @ speed[..., None] + reduced.gamma(r) @ p[..., None]
    assert reduced.body_velocity(ideal) == approx(rebuilt[..., 0], abs=1e-8)
    assert reduced.directions([0.3]).shape == (3, 1) and reduced.directions([0.3])[1] == approx([0])
    assert reduced.has_integrating_factor and reduced.integrating_factor([0.0]) == approx(1)
    assert reduced.scaled_momentum(ideal).ravel() == approx(reduced.integrating_factor(r).ravel() * p.ravel())
    sigma = reduced.sigma([0.3])
    assert sigma.rr.shape == sigma.pr.shape == sigma.pp.shape == (1, 1, 1)
    assert reduced.torque([0.3], [0], [2], [0]) == approx(2 * reduced.metric([0.3])[0])
    assert reduced.torque(r, speed, -r, p) == approx(ideal.efforts, abs=1e-8)

    assert reduced.torque(shape=r, speed=speed, acceleration=-r, momentum=p) == approx(ideal.efforts, abs=1e-8)
    for along_a_run in (reduced.body_velocity, reduced.momentum, reduced.scaled_momentum):
        assert along_a_run(run=ideal) == approx(along_a_run(ideal))
    assert reduced.sigma(shape=[0.3]).rr == approx(sigma.rr)
    assert reduced.integrating_factor(shape=[0.0]) == approx(1)


def test_reduction_without_inertia():
    swimmer = lw.reduce(lw.load("purcell-swimmer"))
    assert (swimmer.inertia, swimmer.momenta) == (False, 0)
    assert swimmer.connection([0.5, -0.5]).shape == (3, 2)
    assert (np.linalg.eigvalsh(swimmer.metric([0.5, -0.5])) > 0).all()
    curvature = swimmer.curvature([0.2, 0.1])
    assert curvature.total.shape == (3, 2, 2) and curvature.total == approx(curvature.curl + curvature.bracket)
    assert swimmer.curvature(shape=[0.2, 0.1]).total == approx(curvature.total)


def test_classes_of_locomotion():
    assert lw.reduce(lw.load("floating-snake")).kind == "purely mechanical"
    assert lw.reduce(lw.load("chaplygin-sleigh")).kind == "purely dynamic"
    kinematic = lw.reduce(lw.load("three-link-snake"))
    assert kinematic.kind == "principally kinematic"
    assert kinematic.regularity([0.5, 0.5]) == approx(0, abs=1e-9)
    assert abs(kinematic.regularity(shape=[1, -1])) > 0.01


def test_linkage():
    sarrus = lw.linkage(scenario=lw.load("sarrus-linkage"))
    assert isinstance(sarrus, lw.Linkage)
    assert (sarrus.freedom, list(sarrus.inputs)) == (1, ["qA"]) and sarrus.redundant > 0
    assert list(sarrus.joints) == ["qA", "qB", "qC", "qE", "qD"]
    assert sarrus.pose[1] == approx(-2 * sarrus.pose[0])

    pose = sarrus.assemble([-0.9], sarrus.pose)
    assert pose[:2] == approx([-0.9, 1.8]) and sarrus.assemble(inputs=[-0.9], pose=pose) == approx(pose)
    assert sarrus.jacobian(pose)[:2, 0] == approx([1, -2]) and sarrus.jacobian(pose=pose) == approx(sarrus.jacobian())
    assert sarrus.regularity(pose) == sarrus.regularity(pose=pose) > 0

    rate = 0.12 * np.sin(0.9)  # the top plate is at x = 0.12·cos qA
    assert sarrus.output_jacobian("top", (0, 0, 0), pose)[:, 0] == approx([rate, 0, 0], abs=1e-9)
    assert sarrus.output_jacobian(link="top", xyz=(0, 0, 0), pose=pose)[0] == approx([rate])
    for demand in (
        sarrus.demand("top", [0, 0, 0], [2, 0, 0], [0.1, None, None], pose),
        sarrus.demand(link="top", xyz=[0, 0, 0], force=[2, 0, 0], velocity=[0.1, None, None], pose=pose),
    ):
        assert demand.torque == approx([2 * rate]) and demand.speed == approx([0.1 / rate])
        assert demand.power == approx(0.2)

    assert sarrus.singular_poses
    for singular in sarrus.singular_poses:
        assert singular.kind in ("dead point", "branch point")
        assert sarrus.regularity(singular.pose) == approx(0, abs=1e-4)


def test_analysis_of_tracking_and_energy(servo_run):
    analysis = lw.analyze(subject=servo_run, runs=3600, efficiency=0.5, plane=None)
    assert isinstance(analysis, lw.Analysis)
    tracking, energy = analysis.values["tracking"]["swing"], analysis.values["energy"]
    assert abs(tracking["final_error"]) < tracking["rms_error"] < tracking["max_error"] == approx(0.5)
    assert 0.05 < tracking["rise_time"] < tracking["settling_time"] < 0.5 and tracking["overshoot"] < 0.05

    drive = energy["drives"]["swing"]
    assert drive["peak_effort"] == approx(900 * 0.5, rel=0.1)
    assert 0 < drive["rms_effort"] < drive["peak_effort"]
    assert 0 < drive["rms_speed"] < drive["peak_speed"] and 0 < drive["rms_power"] < drive["peak_power"]
    assert energy["energy_gained"] == approx(9.81 * (1 - np.cos(0.5)), rel=0.01)
    assert energy["mean_torque"] > 0 and energy["mean_force"] == 0
    paid, free, recovered = (energy["braking"][case] for case in ("paid", "free", "recovered"))
    assert (paid["work"], recovered["work"]) == approx((energy["absolute_work"], energy["signed_work"]))
    assert free["work"] == approx((paid["work"] + recovered["work"]) / 2)
    assert paid["battery"] == approx(paid["work"] / 0.5)
    assert paid["cost_of_transport"] == approx(paid["work"] / (9.81 * np.sin(0.5)), rel=0.01)
    assert analysis.arrays["mechanical_energy"].shape == servo_run.time.shape
    assert analysis.arrays["inverse_dynamics"][-1] == approx([9.81 * np.sin(0.5)], rel=0.1)


def test_analysis_of_a_snake(snake):
    analysis = lw.analyze(snake)
    motion, arrays = analysis.values["motion"], analysis.arrays
    assert motion["displacement"] == approx(0.18, abs=0.01)
    assert motion["speed"] == approx(motion["displacement"] / snake.duration)
    assert motion["slip"] < 1e-4 and motion["events"] == []
    turn = arrays["geometric_phase"][-1, 2] + arrays["dynamic_phase"][-1, 2]
    assert turn == approx(motion["rotation"], abs=0.01)
    n, shapes = len(arrays["cycle_time"]), len(arrays["shapes"])
    assert (arrays["body_velocity"].shape, arrays["momentum"].shape) == ((n, 3), (n, 1))
    assert arrays["connection"].shape == arrays["gamma"].shape == (shapes, 3, 1)
    assert (arrays["metric"].shape, arrays["regularity"].shape) == ((shapes, 1, 1), (shapes,))
    assert "alpha" in "".join(analysis.values["geometry"]["equations"])
    assert {"motion", "cycle", "connection", "gamma", "metric"} <= set(analysis.figures)


def test_analysis_of_a_swimmer():
    analysis = lw.analyze(lw.predict(lw.load("purcell-swimmer", COARSE)), plane=["alpha1", "alpha2"])
    estimates, arrays = analysis.values["geometry"]["displacement"], analysis.arrays
    assert estimates["exact"][:2] == approx([-0.1485, 0.0402], abs=0.001)
    for method, error in (
        ("bvi_root", 0.3),
        ("curvature_root", 0.05),
        ("bvi_minimum_perturbation", 0.005),
        ("curvature_minimum_perturbation", 0.005),
    ):
        assert estimates[method] == approx(estimates["exact"], abs=error)
    assert np.allclose(arrays["total"], arrays["curl"] + arrays["bracket"])
    assert arrays["frame"].shape == (*arrays["shapes"].shape[:2], 3)


@pytest.mark.slow
def test_the_figures_of_a_swimmer():
    figures = lw.analyze(lw.load("purcell-swimmer", COARSE)).figures
    for name in (
        "curvature",
        "connection_minimum_perturbation",
        "curvature_minimum_perturbation",
        "drag",
        "drag_distribution",
    ):
        assert figures[name].axes


def test_analysis_of_drag():
    held = lw.load("ornithopter-free", COARSE | {"world.base": "fixed", "engine.time_step": 0.01})
    drag = lw.analyze(held).values["drag"]
    assert drag["weight"] == approx(5 * 9.81) and 0 < drag["mean_lift"] < 0.05 * drag["weight"]
    assert drag["mean_force"][2] == approx(drag["mean_lift"]) and drag["mean_power"] > 0
    assert drag["rate_of_climb"] == approx(0, abs=0.01)


def test_analysis_of_loops():
    analysis = lw.analyze(lw.load("sarrus-planar", {"engine.time_step": 0.01}))
    loops = analysis.values["loops"]
    assert (loops["freedom"], loops["inputs"], len(loops["pose"])) == (1, ["qA"], 5)
    assert loops["redundant"] > 0 and loops["largest_gap"] < 1e-3
    assert loops["singular_poses"][0]["kind"] == "branch point"
    assert {"assembly", "stroke"} <= set(analysis.figures)
    analysis.figures["assembly"].savefig("assembly.png", dpi=30)
    assert Image.open("assembly.png").format == "PNG"


def test_compare(servo_run):
    softer = lw.load(servo_run.scenario, {"controller.kp": 100, "controller.kd": 20})
    comparison = lw.compare({"stiff": servo_run, "soft": softer})
    stiff, soft = (comparison.values["runs"][label]["swing"] for label in ("stiff", "soft"))
    assert isinstance(comparison, lw.Analysis)
    assert stiff["rms_error"] < soft["rms_error"] and stiff["peak_effort"] > soft["peak_effort"]
    assert lw.compare(runs={"stiff": servo_run, "again": servo_run}).values["runs"]["again"]["swing"] == stiff


def test_optimize():
    swimmer, steps = lw.load("purcell-swimmer", COARSE), []
    best = lw.optimize(
        scenario=swimmer,
        objective="efficiency",
        order=1,
        effort=100.0,
        free={"middle_length": (0.5, 1.5)},
        max_excursion=2.0,
        progress=lambda iteration, value: steps.append((iteration, value)),
    )
    assert isinstance(best, lw.Optimum)
    assert best.name == "efficiency" and 0.005 < best.objective < 0.014
    assert 0.5 <= best.free["middle_length"] <= 1.5
    assert best.iterations > 0 and steps[-1][1] == approx(best.objective, rel=0.01)
    assert best.scenario.settings.controller["kind"] == "fourier"
    assert best.run.solver == "engine" and best.run.time[-1] == approx(2 * np.pi)


@pytest.mark.slow
def test_the_other_objectives():
    assert 0.2 < lw.optimize(lw.load("purcell-swimmer"), "distance", 1).objective < 0.32
    turning = lw.optimize(lw.load("floating-snake"), "rotation", 1, max_excursion=0.5)
    assert turning.name == "rotation" and turning.objective > 0


def test_fit():
    keys = {"duration": 3, "engine.time_step": 0.05, "start.joints.swing": 0.5}
    measured = lw.predict(lw.load("pendulum", keys | {"parameters.length": 0.9}))
    counts = []
    found = lw.fit(scenario=lw.load("pendulum", keys), data=measured, parameters=["length"], progress=counts.append)
    assert isinstance(found, lw.Fit)
    assert found.parameters == approx({"length": 0.9}, rel=0.01) and found.uncertainties["length"] < 0.01
    assert found.held_out["joint_error"] < 0.01 and list(found.doubts) == [] and counts
    assert lw.predict(found.scenario).positions == approx(measured.positions, abs=0.02)
    assert {"parameters", "uncertainties", "held_out", "doubts"} <= set(found.as_dict())


def test_a_learned_connection():
    points = np.random.default_rng(0).uniform(-1, 1, (21, 2))
    strokes = {"kind": "spline", "times": np.arange(21.0), "points": points}
    keys = {"controller": strokes, "duration": 20, "engine.time_step": 0.05, "theory.inertia": False}
    swimmer = lw.load("purcell-swimmer", keys)
    learned = lw.fit(swimmer, lw.predict(swimmer), ())
    assert learned.connection([0.2, 0.0]) == approx(lw.reduce(swimmer).connection([0.2, 0.0]), abs=0.02)
    held_out = learned.held_out
    assert held_out["cycles"] >= 1 and held_out["heading_error"] < 0.05
    assert held_out["position_error"] < held_out["displacement"]


@pytest.mark.slow
def test_reports(servo_run, tmp_path):
    pendulum = lw.load("pendulum", {"duration": 2, "engine.time_step": 0.05, "start.joints.swing": 0.5})
    results = {
        "check": lw.check(pendulum),
        "fit": lw.fit(pendulum, lw.predict(pendulum), ["length"]),
        "analysis": lw.analyze(servo_run),
        "comparison": lw.compare({"one": servo_run, "two": servo_run}),
    }
    for name, result in results.items():
        result.save(f"{name}.html")
        result.save(path=f"{name}-again.html")
        for file in (f"{name}.html", f"{name}-again.html"):
            assert "</html>" in (tmp_path / file).read_text(encoding="utf-8")


def test_render(servo_run):
    counts = []
    lw.render(
        run=servo_run, path="swing.gif", size=(40, 30), fps=20, speed=2, progress=lambda *done: counts.append(done)
    )
    with Image.open("swing.gif") as film:
        assert film.size == (40, 30) and 2 <= film.n_frames <= 6 and counts
    assert lw.render(servo_run, "swing.png", size=(40, 30)) is None
    with Image.open("swing.png") as stills:
        assert stills.size == approx((3 * 40, 2 * 30), abs=10)


@pytest.mark.slow
def test_a_video(servo_run, tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    lw.render(servo_run, "swing.mp4", size=(32, 32), fps=4)
    assert b"ftyp" in (tmp_path / "swing.mp4").read_bytes()[:16]
