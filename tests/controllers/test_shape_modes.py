"""Shape modes: the joints' signals, the ready-made backbones, and everything that varies or stores a controller."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import linkwright as lw
from linkwright.analysis.batch.variation import direct_keys
from linkwright.gym import Env
from linkwright.viewer.sliders import arrow_key_changes, controller_sliders
from linkwright.viewer.sources import Live

PATTERNS = np.array([[1.0, -0.5, 0.25], [0.2, 0.7, -1.0]])
POINTS = [[0.1, 0.0], [0.5, -0.3], [-0.2, 0.4], [0.1, 0.0]]
GAITS = {
    "step": {"target": [0.3, -0.2]},
    "sine": {"amplitude": [0.3, -0.2], "phase": [0.4, 2.0], "offset": [0.1, 0.2], "omega": 3.0},
    "wave": {"amplitude": 0.3, "lag": 1.0, "offset": 0.1},
    "fourier": {"cos": [[0.3, 0.1]], "sin": [[0.0, 0.2], [-0.1, 0.1]], "offset": [0.1, 0.0], "omega": 5.0},
    "piecewise": {"pieces": [{"duration": np.pi / k, "amplitude": [0.3, 0.1], "omega": k} for k in (1, 2)]},
    "waypoints": {"points": POINTS, "times": [0, 1, 1.5, 2], "repeat": True},
    "spline": {"points": POINTS, "times": [0, 1, 1.5, 2]},
}
TIMES = np.linspace(0, 7, 24)
SERPENOID = {"kind": "serpenoid"}


@pytest.fixture(scope="module")
def swimmer():
    return lw.load("n-link-swimmer", {"parameters.links": 4, "duration": 0.4})


def in_modes(swimmer, kind="fourier", **keys):
    return lw.load(swimmer, {"controller": {"kind": kind, "modes": PATTERNS} | GAITS.get(kind, {}) | keys})


def backbone(scenario, modes, count=2, **keys):
    table = {"kind": "step", "modes": modes, "target": [0.0] * count} | keys
    return lw.load(scenario, {"controller": table}).drive.shape_modes


@pytest.mark.parametrize("drive", ["prescribed", "velocity", "torque", "pid"])
@pytest.mark.parametrize("kind", GAITS)
def test_the_joints_get_the_patterns_times_the_gait(swimmer, kind, drive):
    keys = {"drive": drive} | ({"kp": 1.0} if drive == "pid" else {})
    of_two_joints = {"kind": kind, "joints": ["alpha1", "alpha2"]} | GAITS[kind] | keys
    amplitudes = lw.load(swimmer, {"controller": of_two_joints}).drive.gait
    got = in_modes(swimmer, kind, **keys).drive
    assert (got.shape_modes.names, got.gait.period) == (("mode1", "mode2"), amplitudes.period)
    for order in range(3):
        assert got.gait.at(TIMES, order) == pytest.approx(amplitudes.at(TIMES, order) @ PATTERNS, abs=1e-12)
        assert got.shape_modes.gait.at(TIMES, order) == pytest.approx(amplitudes.at(TIMES, order), abs=1e-12)


def test_a_csv_file_has_a_column_for_each_mode(swimmer, tmp_path):
    (tmp_path / "path.csv").write_text("time,mode2 (deg),mode1\n0,0,0\n1,18,0.5\n")
    scenario = in_modes(swimmer, "waypoints", points=[], times=[], repeat=False, file=str(tmp_path / "path.csv"))
    assert scenario.drive.gait.state(1.0)[0] == pytest.approx((0.5, np.pi / 10) @ PATTERNS)


def uneven_chain(shop, count, drag=True):
    """A chain of length 1 in the x-z plane, with links of two lengths, the root inside, and some axes flipped."""
    lengths = np.resize([1.0, 2.0], count) / (1.5 * count)
    root = count // 3
    parts = []
    for index, length in enumerate(lengths):
        far = length if index >= root else -length  # a link's origin is at its end nearest the root
        parts.append(shop.link(f"link{index}"))
        if drag:
            segment = f'from="0 0 0" to="{far} 0 0" along="1" across="2"'
            parts.append(f'<linkwright><drag link="link{index}" law="linear" {segment}/></linkwright>')
        if index != root:
            parent = index - 1 if index > root else index + 1
            x = lengths[parent] if index > root else -lengths[parent] * (parent != root)
            axis = (0, -1 if index % 3 else 1, 0)
            parts.append(shop.joint(f"j{index}", f"link{parent}", f"link{index}", xyz=(x, 0.01, 0), axis=axis))
    joints = [f"j{index}" for index in range(count) if index != root]
    return shop.load(parts, {"world.ground": False}), joints, lengths


def serpenoid_direction(s):
    return 0.9 * np.sin(3 * np.pi * (s - 0.5)) + 0.4 * np.cos(3 * np.pi * (s - 0.5))


def two_arcs_direction(s):
    return np.interp(s, [0, 0.5, 1], [0, 0.9, 0.5])


@pytest.mark.parametrize(
    ("modes", "direction"),
    [(SERPENOID | {"waves": 1.5}, serpenoid_direction), ({"kind": "constant_curvature"}, two_arcs_direction)],
)
def test_an_uneven_chain_tends_to_its_backbone_at_second_order(shop, modes, direction):
    s = np.linspace(0, 1, 20_001)
    curve = cumulative_trapezoid(np.exp(1j * direction(s)), s, initial=0)
    errors = []
    for count in (24, 48):
        chain, joints, lengths = uneven_chain(shop, count)
        table = {"kind": "step", "joints": joints, "modes": modes, "target": [0.9, -0.4]}
        bent = lw.load(chain, {"controller": table})
        frames = dict(zip(bent.robot.link_names, bent.start.frames(bent.robot), strict=True))
        forward = np.array([frames[f"link{index}"].rotation[:, 0] for index in range(count)])
        angles = np.unwrap(np.arctan2(-forward[:, 2], forward[:, 0]))  # about +y
        assert np.diff(angles) == pytest.approx(np.diff(direction(np.cumsum(lengths) - lengths / 2)), abs=1e-12)
        from_first_end = np.linalg.norm(np.cumsum(lengths[:, None] * forward, axis=0), axis=1)
        errors.append(np.abs(from_first_end - np.abs(np.interp(np.cumsum(lengths), s, curve))).max())
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.15)


def test_end_links_without_drag_are_as_long_as_their_neighbours_unless_given(shop):
    with_drag, joints, lengths = uneven_chain(shop, 6)
    bare, *_ = uneven_chain(shop, 6, drag=False)
    measured = backbone(with_drag, SERPENOID, joints=joints).patterns
    assert backbone(bare, SERPENOID | {"ends": lengths[[0, -1]]}, joints=joints).patterns == pytest.approx(measured)
    assumed = backbone(with_drag, SERPENOID | {"ends": lengths[[1, -2]]}, joints=joints).patterns
    assert backbone(bare, SERPENOID, joints=joints).patterns == pytest.approx(assumed)
    assert np.abs(assumed - measured).max() > 0.1


def test_joints_may_be_listed_out_of_order(swimmer):
    ordered = backbone(swimmer, SERPENOID)
    shuffled = backbone(swimmer, SERPENOID, joints=["alpha2", "alpha1", "alpha3"])
    assert ordered.names == ("even", "odd")
    assert shuffled.patterns == pytest.approx(ordered.patterns[:, [1, 0, 2]])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"modes": [[1, 0, 0], [0, 1]]}, r"modes\.1: has 2 values for 3 joints"),
        ({"modes": PATTERNS.T}, "transpose the matrix"),
        ({"modes": [[1, 0, 0], [0, 0, 0]]}, "'mode2' moves no joint"),
        ({"modes": [[1, 2, 3], [-2, -4, -6]]}, "'mode2' is a combination"),
        ({"modes": [*np.eye(3), [1, 1, 1]]}, "'mode4' is a combination"),
        ({"modes": [[1, 0, np.nan], [0, 1, 0]]}, r"modes\.0\.2: should be a finite number"),
        ({"modes": [[1e200, 0, 0], [0, 1, 0]]}, "past the limit"),
        ({"modes": [[True, 0, 0], [0, 1, 0]]}, "true or false"),
        ({"modes": []}, "at least 1"),
        ({"modes": [1, 2, 3]}, "should be a list"),
        ({"modes": "serpenoid"}, "a table such as"),
        ({"modes": {"kind": "serpent"}}, "serpenoid"),
        ({"modes": SERPENOID | {"waves": 2}}, "4 links cannot form 2 waves"),
        ({"modes": SERPENOID | {"wave": 1}}, "waves"),
        ({"modes": {"kind": "constant_curvature", "segments": 4}}, "segments: is 4, for 3 joints"),
        ({"modes": SERPENOID, "joints": ["alpha1", "alpha3"]}, "lies between 'alpha1' and 'alpha3'"),
        ({"offset": [0, 0, 0]}, "offset: has 3 values for 2 modes"),
        ({"drive": ["prescribed", "torque", "torque"]}, "'mode1' moves joints whose drives take different"),
        ({"kind": "external"}, "modes: applies to a gait"),
    ],
)
def test_wrong_modes_are_refused(swimmer, keys, message):
    with pytest.raises(lw.InputError, match=f"controller: .*{message}"):
        in_modes(swimmer, **keys)


@pytest.mark.parametrize(
    ("parent", "joint", "message"),
    [
        ("c", {"kind": "prismatic", "extra": '<limit lower="-1" upper="1" effort="1" velocity="1"/>'}, "'cd' slides"),
        ("c", {"axis": (0, 1, 0)}, "'cd' is not parallel"),
        ("c", {"xyz": (0, 0, 1)}, "'bc' and 'cd' turn about the same line"),
        ("b", {}, "branch at link 'b'"),
    ],
)
def test_a_backbone_needs_a_chain_of_parallel_hinges(shop, parent, joint, message):
    step = {"xyz": (1, 0, 0)}
    joints = [shop.joint("ab", "a", "b", **step), shop.joint("bc", "b", "c", **step)]
    robot = shop.load([*map(shop.link, "abcd"), *joints, shop.joint("cd", parent, "d", **step | joint)])
    with pytest.raises(lw.InputError, match=f"chain of parallel hinges, but .*{message}"):
        backbone(robot, SERPENOID)


@pytest.mark.parametrize("modes", [PATTERNS, SERPENOID])
def test_scenarios_and_runs_keep_their_modes(swimmer, tmp_path, modes):
    scenario = in_modes(swimmer, modes=modes, cycles=2)
    scenario.save(tmp_path / "saved.toml")
    lw.simulate(scenario).save(tmp_path / "run.npz")
    for again in (lw.load(tmp_path / "saved.toml"), lw.load_run(tmp_path / "run.npz").scenario):
        assert np.array_equal(again.drive.shape_modes.patterns, scenario.drive.shape_modes.patterns)
        assert np.array_equal(again.drive.gait.at(TIMES), scenario.drive.gait.at(TIMES))


@pytest.mark.parametrize("drive", ["prescribed", "velocity"])
@pytest.mark.parametrize("patterns", [PATTERNS, np.vstack([PATTERNS, [0, 0, 0.5]])], ids=["two", "square"])
def test_a_batch_varies_amplitudes_as_arrays(swimmer, drive, patterns, monkeypatch):
    base = lw.load(swimmer, {"controller": {"kind": "fourier", "modes": patterns, "drive": drive}})
    gaits = np.random.default_rng(0).uniform(-0.2, 0.2, (40, 5, len(patterns)))
    vary = {"controller.offset": gaits[:, 0], "controller.cos": gaits[:, 1:3], "controller.sin": gaits[:, 3:]}
    assert direct_keys(base, vary) == list(vary)
    loads = []
    monkeypatch.setattr("linkwright.analysis.batch.variation.load", lambda *given: loads.append(1) or lw.load(*given))
    batch = lw.predict_batch(base, vary, workers=1)
    assert len(loads) == 1  # the check that the keys exist
    for row in (0, 39):
        of_joints = {key: values[row] @ patterns for key, values in vary.items()}
        run = lw.predict(lw.load(base, {"controller.modes": None} | of_joints))
        assert batch.planar[row] == pytest.approx(run.planar[-1], abs=1e-9)


@pytest.mark.slow
def test_a_sweep_varies_amplitudes_and_the_backbone(swimmer, tmp_path):
    scenario = in_modes(swimmer, "sine", modes=SERPENOID)
    vary = {"controller.amplitude": [0.1, 0.4], "controller.modes.waves": [0.75, 1.25]}
    rows = lw.sweep(scenario, tmp_path, vary=vary, solver="theory", workers=1).rows
    assert len(rows) == 4
    for row in rows:
        keys = {"controller.amplitude": [row["controller.amplitude"]] * 2}
        run = lw.predict(lw.load(scenario, keys | {"controller.modes.waves": row["controller.modes.waves"]}))
        assert row["rotation"] == pytest.approx(run.planar[-1, 2], abs=1e-9)


def test_sliders_and_tuning_change_amplitudes(swimmer):
    scenario = in_modes(swimmer, "sine", offset=None)
    assert sorted(controller_sliders(scenario)) == sorted(
        ["omega", *(f"{key}.{mode}" for key in ("amplitude", "phase", "offset") for mode in (0, 1))]
    )
    assert len(arrow_key_changes(scenario, "left", 1.0)["offset"]) == 2
    live = Live(lw.load(scenario, {"duration": 1.2}))
    live.play(0.1)
    live.tune({"offset.1": 0.3})
    live.play(np.inf)
    amplitudes = (0.3, -0.2) * np.sin(3.6 + np.array([0.4, 2.0])) + (0, 0.3)
    assert live.run.positions[-1] == pytest.approx(amplitudes @ PATTERNS, abs=1e-9)


def test_gymnasium_drives_each_joint_from_the_gaits_first_shape(swimmer):
    env = Env(in_modes(swimmer), action="position")
    assert env.action_space.shape == (3,)
    assert env.scenario.start.positions == pytest.approx((0.4, 0.1) @ PATTERNS)
