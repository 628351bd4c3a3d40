"""Servos and users' controllers in both solvers, against closed forms for a rotor of 1 kg and 0.1 kg·m²."""

import json

import numpy as np
import pinocchio as pin
import pytest
from input_samples import write
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from scipy.signal import step

import linkwright as lw
from linkwright.core.csv_files import CsvColumns

both = pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
STEP = {"kind": "step", "target": [1.0], "rate": 2000}


def critically_damped(time, omega):
    return 1 - (1 + omega * time) * np.exp(-omega * time)


def lift(shop, controller, settings=()):
    """The rotor as a mass on a vertical slider."""
    return shop.rotor({"controller": STEP | controller} | dict(settings), '<limit lower="-9" upper="9"/>', "prismatic")


@both
def test_pid_has_the_response_of_its_transfer_function(shop, solve):
    run = solve(shop.rotor({"controller": STEP | {"drive": "pid", "kp": 7.5, "ki": 12.5, "kd": 1.5}}))
    assert_allclose(run.joint("j"), step(([7.5, 12.5], [0.1, 1.5, 7.5, 12.5]), T=run.time)[1], atol=4e-3)


@both
@pytest.mark.parametrize(
    "servo",
    [
        {"drive": "pd-gravity", "kp": 25, "kd": 10},
        {"drive": "computed-torque", "kp": 25, "kd": 10},
        {"drive": "impedance", "stiffness": 25, "damping": 10},
    ],
)
def test_model_based_servos_cancel_the_weight(shop, solve, servo):
    run = solve(lift(shop, servo))
    assert_allclose(run.joint("j"), critically_damped(run.time, 5), atol=2e-3)


def test_computed_torque_does_not_depend_on_the_inertia_and_impedance_yields_to_a_load(shop):
    run = lw.simulate(shop.rotor({"controller": STEP | {"drive": "computed-torque", "kp": 25, "kd": 10}}))
    assert_allclose(run.joint("j"), critically_damped(run.time, 5), atol=2e-3)
    loaded = {"loads": [{"link": "rotor", "force": [0, 0, -20]}], "duration": 2}
    run = lw.simulate(lift(shop, {"drive": "impedance", "stiffness": 100, "damping": 20}, loaded))
    assert run.joint("j")[-1] == pytest.approx(1 - 20 / 100, abs=1e-6)


@pytest.mark.parametrize("name", ["two-link-snake", "purcell-swimmer", "sarrus-linkage"])
def test_computed_torque_knows_of_wheels_drag_and_loops(name):
    """The snake starts from rest, since its wheels would take a share of any starting speed from a torque drive."""
    start = {"controller.phase": [np.pi / 2]} if name == "two-link-snake" else {}
    run = lw.simulate(lw.load(name, start | {"controller.drive": "computed-torque", "duration": 0.5}))
    assert max(joint["max_error"] for joint in lw.analyze(run).values["tracking"].values()) < 1e-3


@both
def test_the_integral_does_not_wind_up_against_a_torque_limit(shop, solve):
    """It saturates for over a second; integrating through that would overshoot by more than half."""
    pid = {"drive": "pid", "kp": 7.5, "ki": 12.5, "kd": 5, "effort_limit": 0.1, "rate": 500}
    run = solve(shop.rotor({"controller": STEP | pid, "duration": 5}))
    assert np.abs(run.efforts).max() == pytest.approx(0.1)
    assert 1 < run.joint("j").max() < 1.35
    assert run.events[0].kind == "saturation"


@both
def test_a_speed_limit_holds(shop, solve):
    run = solve(shop.rotor({"controller": STEP | {"drive": "pid", "kp": 1, "speed_limit": 0.5}}))
    assert run.speeds.max() == pytest.approx(0.5, abs=0.006)


def test_step_figures_match_the_second_order_system(shop):
    run = lw.predict(shop.rotor({"controller": STEP | {"drive": "pid", "kp": 10, "kd": 1}}))
    figures = lw.analyze(run).values["tracking"]["j"]
    assert figures["overshoot"] == pytest.approx(np.exp(-np.pi / np.sqrt(3)), rel=0.01)
    assert (figures["rise_time"], figures["settling_time"]) == pytest.approx((0.1638, 0.8076), rel=0.01)


@both
def test_a_controller_is_called_at_its_rate_with_delayed_readings_and_its_command_is_held(shop, solve):
    seen = []

    def note(state):
        seen.append((state.time, state.positions[0]))
        return [len(seen)]

    run = solve(shop.rotor({"controller": {"kind": "python", "function": note, "rate": 10, "delay": 0.2}}))
    assert_allclose(seen, [(k / 10, run.joint("j")[100 * max(k - 2, 0)]) for k in range(10)], atol=1e-12)
    assert_allclose(run.efforts[:-1, 0], np.repeat(np.arange(1, 11), 100))


def test_noise_follows_its_seed_and_is_the_same_in_both_solvers(shop):
    def noisy(seed):
        noise = {"position_noise": 0.01, "speed_noise": 0.1, "seed": seed, "rate": 100}
        return shop.rotor({"controller": STEP | {"drive": "pid", "kp": 10, "kd": 1} | noise})

    first, again, other = (lw.simulate(noisy(seed)).positions for seed in (1, 1, 2))
    assert (first == again).all()
    assert np.abs(first - other).max() > 1e-3
    assert lw.check(noisy(1)).verdict == "agree"


SOURCE = """
class Push:
    def __init__(self, size):
        self.size, self.calls = size, 0

    def __call__(self, state):
        self.calls += 1
        print("chatter")
        return self.size / (501 - self.calls > 0)
"""


def test_a_class_from_a_file_runs_afresh_fails_with_its_line_and_keeps_the_run(command, tmp_path):
    write(tmp_path / "my code.py", SOURCE)
    table = '[controller]\nkind = "python"\nfunction = "my code.py:Push"\nparameters.size = 0.001'
    scenario = write(tmp_path / "s.toml", f'robot = "two-link-snake"\n{table}')
    assert json.loads(command("check", scenario, "--set", "duration=0.4", "--json")[1])["verdict"] == "agree"
    status, _, err = command("run", scenario, "--out", tmp_path / "a.npz")
    assert status == 1
    assert "t = 0.5 s the controller of alpha raised ZeroDivisionError" in err
    assert "my code.py, line 9" in err
    (tmp_path / "my code.py").unlink()
    kept = lw.load_run(tmp_path / "a.npz")
    assert kept.time[-1] == pytest.approx(0.5)
    with pytest.raises(lw.SimulationError, match="ZeroDivisionError"):
        lw.simulate(kept.scenario)


def test_loading_executes_no_code(shop, tmp_path):
    write(tmp_path / "c.py", "raise RuntimeError('ran')")
    scenario = shop.rotor({"controller": {"kind": "python", "function": "c.py:f"}})
    with pytest.raises(lw.InputError, match="RuntimeError: ran"):
        lw.simulate(scenario)


@both
@pytest.mark.parametrize(
    ("bad", "cause"),
    [([0, np.nan], "nan for joint 'alpha2'"), ([0], "each of alpha1, alpha2"), (None, "returned None")],
)
def test_a_bad_command_is_reported_with_time_and_joint(solve, bad, cause, tmp_path):
    table = {"kind": "python", "function": lambda state: bad if state.time > 0.0095 else [0, 0]}
    with pytest.raises(lw.SimulationError, match=f"t = 0.01 s .*{cause}") as caught:
        solve(lw.load("floating-snake", {"controller": table}))
    caught.value.partial.save(tmp_path / "a.npz")
    assert lw.load_run(tmp_path / "a.npz").time[-1] == pytest.approx(0.01, abs=1.1e-3)


@both
@pytest.mark.parametrize("drive", [{"drive": "prescribed"}, {"drive": "computed-torque"}])
def test_a_users_controller_can_ask_for_positions(shop, solve, drive):
    table = {"kind": "python", "function": lambda state: min(state.time, 0.3), "rate": 200}
    assert solve(shop.rotor({"controller": table | drive})).joint("j")[-1] == pytest.approx(0.3, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "time,j\n0,0\n0.25,0.5\n0.5,-0.25\n1,1\n",
        "\ufeffNote;Time (ms);j [rad];\r\n;1000;0;\r\né;1250;0,5;\r\n;1500;-0,25;\r\n;2000;1;\r\n;;;\r\n",
        f"# take 2\nj_deg\tt\n0\t0\n{np.degrees(0.5)}\t0.25\n{np.degrees(-0.25)}\t.5\n{np.degrees(1)}\t1",
        "Lift; take 2, left\n\nTime (Seconds),j\n,Radians\n0,0\n0.25,0.5\n0.5,-0.25\n1,1\n\nEnd of data\n",
    ],
)
def test_a_spline_from_a_spreadsheet_is_the_clamped_cubic(shop, tmp_path, text):
    (tmp_path / "path.csv").write_bytes(text.encode())
    run = lw.simulate(shop.rotor({"controller": {"kind": "spline", "file": "path.csv"}}))
    assert_allclose(
        run.joint("j"), CubicSpline([0, 0.25, 0.5, 1], [0, 0.5, -0.25, 1], bc_type="clamped")(run.time), atol=1e-9
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,j\n0,0\n1,\n2,1", "line 3 is a gap"),
        ("Lift\ntime,j\ns,rad\n0,0\n1,NaN\n2,1", "line 5 holds 'NaN'"),
        ("Angles in degrees\ntime,j\n0,0\n1,1", "a title mentions 'degrees'"),
        ("time,j\ns,grad\n0,0\n1,1", "unknown unit 'grad'"),
        ("time,j\n0,0\n1,1\n\n2.O,1", "line 5 has numbers but no time"),
        ("Lift\ntime,j\n#REF!,0\n1,1\n2,1", "line 3 holds '#REF!'"),
        ("0,0\n1,1\n2,1", "add a row of names"),
        ("time,j\n0,0\n1,45", "degrees or radians"),
        ("time,k\n0,0\n1,1", "unknown column 'j'"),
        ("time,j\n0,0\n0,1", "does not increase"),
        ("time,j\n0,0\n1,0,5", "more cells than the header"),
        ("time,j (mm)\n0,0\n1,1", "unknown unit 'mm'"),
        ("time;j\n0;0\n500;1\n1,000;1", "thousands"),
        ('time,j\n0,0\n"1,000",1\n"2,000",1', "thousands"),
        ("time;j\n0;0,5\n1.000;1", "thousands"),
        ("time,j\n0,0\n#DIV/0!,1\n2,1", "line 3 holds '#DIV/0!'"),
    ],
)
def test_an_unclear_spreadsheet_is_refused(shop, tmp_path, text, cause):
    write(tmp_path / "path.csv", text)
    with pytest.raises(lw.InputError, match=f"path.csv: .*{cause}"):
        shop.rotor({"controller": {"kind": "spline", "file": "path.csv"}})


@pytest.mark.parametrize(
    "text",
    [
        "# time,j\n0,0.5\n1,1.125",
        "Date,2024-01-02\nTime,10:30\nt,j\n0,0.5\n1,1.125",
        "Time units: ms\n,Arm\nt,j\n0,0.5\n1000,1.125",
        "time,j,j_min,1\n0,0.5,t,2\n1,1.125,3,2",
        "t,j \uff08rad\uff09\n-,-\n0,0.5\n1,1.125",
        "#,time,j\n1,0,0.5\n2,1,1.125",
        "time, s;j, rad\n0;0,5\n1;1,125",
        'time,j,note\n0,0.5,"two\nlines"\n# a comment\n1,1.125,',
    ],
)
def test_headers_and_cells_as_other_programs_write_them(text):
    table = CsvColumns("data.csv", text)
    assert (table.times().tolist(), table.read(["j"], "angle").tolist()) == ([0, 1], [0.5, 1.125])


def test_inverse_dynamics_of_the_step_matches_pinocchio():
    run = lw.predict(lw.load("exoskeleton-leg"))
    peer = pin.buildModelFromXML(run.robot.urdf)
    data, needed = peer.createData(), lw.analyze(run).arrays["inverse_dynamics"]
    for row in range(0, 800, 50):
        q, v, a = run.scenario.drive.gait.state(run.time[row])
        expected = pin.rnea(peer, data, pin.integrate(peer, pin.neutral(peer), q), v, a)
        assert_allclose([needed[row], run.efforts[row]], [expected] * 2, rtol=0, atol=1e-10)


def test_energy_figures_of_a_swinging_rotor(shop):
    """τ = −0.1·sin t and q̇ = cos t, so each quarter period moves 0.05 J."""
    run = lw.predict(shop.rotor({"controller": {"kind": "sine", "amplitude": [1]}, "duration": 2 * np.pi}))
    values = lw.analyze(run, runs=3600, efficiency=0.5).values["energy"]
    drive = [0.1, 0.1 / 2**0.5, 1, 1 / 2**0.5, 0.05, 0.05 / 2**0.5]
    assert list(values["drives"]["j"].values()) == pytest.approx(drive, rel=1e-5)
    assert (values["absolute_work"], values["mean_torque"]) == pytest.approx((0.2, 0.2 / np.pi), rel=1e-5)
    assert [case["battery"] for case in values["braking"].values()] == pytest.approx([0.4, 0.2, 0.15], rel=1e-5)


def test_the_cost_of_transport_of_a_slider_is_its_damping_over_its_weight(shop):
    push = {"kind": "sine", "drive": "torque", "amplitude": [0], "offset": [2]}
    slider = '<limit upper="9"/><dynamics damping="2"/>', "prismatic", (), (1, 0, 0)
    values = lw.analyze(shop.rotor({"controller": push, "start.joint_speeds.j": 1}, *slider)).values["energy"]
    assert values["braking"]["paid"]["cost_of_transport"] == pytest.approx(2 / 9.81)


def test_runs_are_compared_side_by_side(shop):
    runs = {f"<kd {kd}>": shop.rotor({"controller": STEP | {"drive": "pid", "kp": 10, "kd": kd}}) for kd in (1, 3)}
    result = lw.compare(runs)
    assert [run["j"]["overshoot"] > 0.1 for run in result.values["runs"].values()] == [True, False]
    assert [text.get_text() for text in result.figures["comparison"].legends[0].texts] == [
        "<kd 1>",
        "reference",
        "<kd 3>",
    ]
