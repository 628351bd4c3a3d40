"""The geometry topic in space, in shape modes, under dry friction and for a supplied model, and its new figures."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.analysis.geometry.body_shapes import silhouettes
from linkwright.analysis.geometry.connection import built_gait
from linkwright.analysis.geometry.estimates import estimates
from linkwright.analysis.geometry.local_connection import Resolution
from linkwright.analysis.geometry.plane_panels import ZERO_CONTOUR
from linkwright.analysis.geometry.shape_functions import ManyShapes
from linkwright.analysis.topics.topic import Plot

TURNED = {"start.rpy": [0.4, -0.7, 1.1], "start.xyz": [1, 2, 3]}


def circle(radius, centre):
    return {"kind": "fourier", "offset": centre, "cos": [[radius, 0]], "sin": [[0, radius]]}


def figure(analysis, name):
    """Draw one figure, where `analysis.figures` would draw them all."""
    return next(
        part for part in analysis._topics["geometry"].parts if isinstance(part, Plot) and part.name == name
    ).draw()


def words(analysis):
    return " ".join(getattr(part, "text", str(part)) for part in analysis._topics["geometry"].parts)


def zero_contours(panel):
    """The points of a panel's zero contours."""
    drawn = [each for each in panel.collections if each.get_label() == ZERO_CONTOUR]
    return np.vstack([np.zeros((0, 2)), *(path.vertices for each in drawn for path in each.get_paths())])


def pose_reached(run):
    first, last = Rotation.from_quat(run.quaternion[[0, -1]])
    return np.r_[first.inv().apply(run.xyz[-1] - run.xyz[0]), (first.inv() * last).as_rotvec()]


@pytest.mark.parametrize("group", ["SO(3)", "SE(3)"])
def test_a_supplied_curvature_errs_at_third_order_and_its_height_functions_at_second(group):
    constant, by_a, by_b = np.random.default_rng(1).uniform(-1, 1, (3, 3 if group == "SO(3)" else 6, 2))
    model = lw.Connection(lambda r: constant + by_a * np.sin(r[0]) + by_b * r[0] * r[1], joints=["a", "b"], group=group)
    errors = []
    for radius in (0.02, 0.01):
        loop = model.with_gait(circle(radius, [0.3, 0.5]))
        poses = estimates(loop, built_gait(loop), None, Resolution(gait_nodes=24, radial_nodes=3))
        errors.append([np.linalg.norm(poses[key] - loop.displacement()) for key in ("curvature_root", "bvi_root")])
    assert np.log2(np.divide(*errors)) == pytest.approx([3, 2], abs=0.1)


def test_a_satellite_s_curvature_predicts_small_loops_at_third_order():
    errors = []
    for radius in (0.04, 0.02):
        gait = {"kind": "fourier", "offset": [0.3, 0.4, 0.9], "cos": [[radius, 0, radius]], "sin": [[0, radius, 0]]}
        keys = {"controller": gait, "duration": 2 * np.pi, "engine.time_step": 0.05}
        run = lw.predict(lw.load("satellite", keys | TURNED))
        values = lw.analyze(run).values["geometry"]
        poses, truth = values["displacement"], pose_reached(run)
        assert values["dynamic_phase"] == pytest.approx(np.zeros(6), abs=1e-9)
        assert poses["exact"] == pytest.approx(truth, abs=1e-9)
        assert values["run_displacement"] == pytest.approx(truth, abs=1e-12)
        errors.append([np.linalg.norm(poses[key] - truth) for key in ("curvature_root", "bvi_root")])
    assert np.log2(np.divide(*errors)) == pytest.approx([3, 2], abs=0.15)


def test_a_cat_s_fall_is_a_dynamic_phase_and_its_turn_a_geometric_one():
    run = lw.predict(lw.load("falling-cat", TURNED))
    analysis = lw.analyze(run)
    values = analysis.values["geometry"]
    assert values["group"] == "SE(3)"
    assert values["dynamic_phase"][3:] == pytest.approx([0, 0, 0], abs=1e-7)
    assert values["displacement"]["exact"][3:] == pytest.approx(pose_reached(run)[3:], abs=1e-7)
    fall = np.subtract(values["run_displacement"], values["displacement"]["exact"])[:3]
    assert np.linalg.norm(fall) == pytest.approx(9.81 * run.time[-1] ** 2 / 2, rel=1e-7)
    assert "holds the fall" in words(analysis)
    assert figure(analysis, "curvature_rotation").axes[0].get_title("left") == "Height function (curl), θx"


def test_many_joints_in_space_are_mapped_only_on_request():
    keys = {"parameters.links": 10, "start.rpy": [1, 0, 0], "duration": 0.1}
    run = lw.predict(lw.load("n-link-swimmer", keys))
    unasked = lw.analyze(run)
    assert "shapes" not in unasked.arrays
    assert list(unasked.values["geometry"]["displacement"]) == ["exact"]
    assert lw.analyze(run, plane=["alpha1", "alpha2"]).arrays["total"].shape == (20, 20, 6, 9, 9)


def test_modes_are_the_axes_and_name_the_plane():
    keys = {"theory.inertia": False, "engine.time_step": 0.05, "start.rpy": [0, 0, 2.0]}
    run = lw.predict(lw.load("serpenoid-swimmer", keys))
    analysis = lw.analyze(run, plane=["odd", "even"])
    values = analysis.values["geometry"]
    expected = pose_reached(run)[[0, 1, 5]]
    assert values["displacement"]["exact"] == pytest.approx(expected, abs=1e-8)
    assert values["run_displacement"] == pytest.approx(expected, abs=1e-12)
    assert values["shape"] == ["even", "odd"]
    assert figure(analysis, "body_shapes").axes[0].get_xlabel() == "odd"
    with pytest.raises(lw.InputError, match="unknown mode 'alpha1'"):
        lw.analyze(run, plane=["alpha1", "odd"])


@pytest.mark.slow
def test_in_sand_the_exact_displacement_is_that_of_a_light_swimmer_with_little_creep():
    keys = {"parameters.mass": 0.01, "parameters.creep": 0.001, "engine.time_step": 0.01}
    light = lw.analyze(lw.predict(lw.load("sand-swimmer", keys)))
    values = light.values["geometry"]
    exact, linear = (np.array(values["displacement"][key]) for key in ("exact", "linear"))
    assert values["run_displacement"] == pytest.approx(exact, abs=1e-3)  # the creep speed, over about a second
    assert values["displacement"]["curvature_minimum_perturbation"] == pytest.approx(linear, abs=3e-3)
    assert values["displacement_difference"]["linear"] == pytest.approx(
        np.linalg.norm(linear - exact) / np.linalg.norm(exact), rel=1e-3
    )
    assert 0.1 < values["misfit"]["mean"] < values["misfit"]["max"] < light.arrays["misfit"].max()
    assert "only a rough guide" in words(light)
    assert "inertia and creep matter little" in words(light)
    assert len(figure(light, "misfit").axes) == 4


@pytest.mark.slow
def test_feet_get_their_maps_unasked_and_a_brisk_run_is_said_to_differ():
    analysis = lw.analyze(lw.load("n-link-snake-scales", {"parameters.links": 3, "duration": 2}))
    assert analysis.arrays["misfit"].shape == (20, 20)
    assert analysis.values["geometry"]["displacement_difference"]["run"] > 0.1
    assert "The run has inertia, and friction that creeps" in words(analysis)


@pytest.mark.slow
def test_a_longer_snake_on_feet_gets_its_connection_along_the_gait_from_the_theory():
    scenario = lw.load("n-link-snake-scales", {"parameters.links": 4, "duration": 0.1})
    analysis = lw.analyze(lw.predict(scenario))
    reduction, shapes = lw.reduce(lw.load(scenario, {"theory.inertia": False})), analysis.arrays["gait_shapes"]
    assert analysis.arrays["gait_connection"] == pytest.approx(reduction.connection(shapes))
    assert analysis.values["geometry"]["misfit"]["max"] == pytest.approx(reduction.misfit(shapes).max())
    assert list(analysis.values["geometry"]["displacement"]) == ["exact", "linear"]
    assert "shapes" not in analysis.arrays
    assert figure(analysis, "misfit").axes[0].get_xlabel() == "time (s)"


@pytest.mark.slow
def test_a_snake_of_many_joints_on_feet_gets_no_costly_fit():
    values = lw.analyze(lw.load("n-link-snake-scales", {"parameters.links": 10, "duration": 0.02})).values["geometry"]
    assert list(values["displacement"]) == ["exact"]
    assert "misfit" not in values


def test_feet_on_a_slope_get_the_equations_with_inertia_and_the_reason():
    keys = {"parameters.links": 2, "duration": 0.02, "world.gravity": [1, 0, -9.8]}
    analysis = lw.analyze(lw.load("n-link-snake-scales", keys))
    assert analysis.values["geometry"]["class"] == "dissipative"
    assert "no best linear connection" in words(analysis)


def test_a_hinge_and_a_short_slider_are_each_plotted_over_their_own_range(tmp_path):
    inertial = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
    links = "".join(f'<link name="{name}">{inertial}</link>' for name in ("hub", "arm", "tip"))
    (tmp_path / "boom.urdf").write_text(f"""<robot name="boom">{links}
      <joint name="swing" type="continuous"><parent link="hub"/><child link="arm"/><axis xyz="0 0 1"/></joint>
      <joint name="reach" type="prismatic"><parent link="arm"/><child link="tip"/><axis xyz="1 0 0"/>
        <limit lower="-1" upper="1" effort="100" velocity="10"/></joint></robot>""")
    gait = {"kind": "sine", "joints": ["swing", "reach"], "amplitude": [1, 0.01], "phase": [np.pi / 2, 0]}
    keys = {"world.ground": False, "world.gravity": [0, 0, 0], "duration": 6.3, "engine.time_step": 0.05}
    run = lw.predict(lw.load(tmp_path / "boom.urdf", keys | {"controller": gait}))
    model = lw.Connection(ManyShapes(circular_zero), joints=gait["joints"], gait=gait)
    for subject in (run, model):
        assert lw.analyze(subject).arrays["shapes"].max(axis=(0, 1)) == pytest.approx([1.7, 0.017], rel=0.01)


def test_the_curvature_of_a_function_in_single_precision_is_not_lost_in_its_noise():
    shapes = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    model = lw.Connection(ManyShapes(lambda r: circular_zero(r).astype(np.float32)), joints=["a", "b"])
    assert model.curvature(shapes).curl[:, 0, 0, 1] == pytest.approx(1 - (shapes**2).sum(axis=1), abs=3e-3)


def test_a_supplied_model_gives_the_values_and_arrays_of_the_derived_one():
    gait = circle(0.8, [0.2, 0.1])
    scenario = lw.load(
        "purcell-swimmer", {"controller": gait, "theory.inertia": False, "engine.time_step": np.pi / 1000}
    )
    reduction = lw.reduce(scenario)
    model = lw.Connection(
        ManyShapes(reduction.connection), ManyShapes(reduction.metric), joints=reduction.joints, gait=gait
    )
    derived, supplied = lw.analyze(lw.predict(scenario)), lw.analyze(model)
    assert supplied.arrays.keys() == derived._topics["geometry"].arrays.keys()
    for name, array in supplied.arrays.items():
        np.testing.assert_allclose(array, derived.arrays[name], atol=1e-7, err_msg=name)
    for name, pose in derived.values["geometry"]["displacement"].items():
        assert supplied.values["geometry"]["displacement"][name] == pytest.approx(pose, abs=1e-8)


def circular_zero(shapes):
    """The height function of x is 1 − a² − b². That of y vanishes, but for the rounding of its two terms."""
    a, b = shapes.T
    rows = [[b**3 / -3, a**3 / 3 - a], [np.cos(a) * np.exp(b), np.sin(a) * np.exp(b)], [0 * a, 0 * a]]
    return np.moveaxis(np.array(rows), -1, 0)


@pytest.mark.parametrize("scale", [1, 1e-6])
def test_zero_contours_are_where_they_should_be_and_none_comes_from_rounding(scale):
    limits = scale * np.array([[-1.5, 1.5], [-1.2, 2]])
    analysis = lw.analyze(
        lw.Connection(ManyShapes(lambda r: circular_zero(r / scale)), joints=["a", "b"], limits=limits)
    )
    assert np.ptp(analysis.arrays["curl"][..., 1, 0, 1]) > 0
    x, y, theta = figure(analysis, "curvature").axes[:3]
    points = zero_contours(x) / scale
    assert np.hypot(*points.T) == pytest.approx(1, abs=1e-3)
    assert np.ptp(points, axis=0) == pytest.approx([2, 2], abs=0.01)
    assert not len(zero_contours(y)) + len(zero_contours(theta))
    assert y.get_title("left").endswith("zero")
    assert "identity" in words(analysis)


def test_a_change_of_sign_through_a_singular_shape_is_no_zero_contour():
    keys = {"controller": circle(0.7, [0.72, -0.7]), "engine.time_step": 0.05}
    analysis = lw.analyze(lw.predict(lw.load("three-link-snake", keys)))
    total_y = analysis.arrays["total"][..., 1, 0, 1]
    assert np.nanmin(total_y) < -1 < 1 < np.nanmax(total_y)
    assert not len(zero_contours(figure(analysis, "curvature").axes[7]))


@pytest.mark.parametrize("plane", [None, ["c", "a"]])
def test_a_model_is_never_asked_beyond_its_limits(plane):
    def connection(shapes):
        assert np.abs(shapes).max() <= 1
        return np.sin(shapes[:, :, None] + shapes[:, None] * [1, 2, 3])

    gait = {"kind": "wave", "amplitude": 1.0, "lag": 1.0}
    model = lw.Connection(ManyShapes(connection), joints=["a", "b", "c"], limits=[[-1, 1]] * 3, gait=gait)
    assert np.abs(lw.analyze(model, plane=plane).arrays["shapes"]).max() == pytest.approx(1)


def test_a_model_of_one_joint_saves_its_report_with_its_name_as_text(tmp_path):
    gait = {"kind": "sine", "amplitude": [1]}
    model = lw.Connection(lambda r: [[r[0]], [0], [1]], joints=["$<b>$"], group="SO(3)", gait=gait, name="<i>")
    analysis = lw.analyze(model)
    analysis.save(tmp_path / "report.html")
    assert analysis.values["geometry"]["displacement"]["exact"] == pytest.approx([0, 0, 0], abs=1e-10)
    assert "Analysis of &lt;i&gt;" in (tmp_path / "report.html").read_text()


def test_silhouettes_follow_the_joints(tmp_path):
    (tmp_path / "boom.urdf").write_text("""<robot name="boom">
      <link name="hub"><visual><geometry><sphere radius="0.5"/></geometry></visual>
        <inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
      <link name="boom"><visual><origin xyz="1 0 0.1"/><geometry><box size="2 0.2 0.1"/></geometry></visual>
        <inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
      <joint name="swing" type="continuous"><parent link="hub"/><child link="boom"/>
        <origin xyz="0.5 0 0"/><axis xyz="0 0 1"/></joint></robot>""")
    robot = lw.load(tmp_path / "boom.urdf").robot
    bodies = silhouettes(robot, np.array([[0], [np.pi / 2]]), np.array([np.eye(3)] * 2), is_planar=True)
    assert np.ptp(bodies.outlines, axis=(1, 2)) == pytest.approx(np.array([[3, 1], [1.1, 2.5]]), abs=0.02)
    assert bodies.is_root.tolist() == [[True, False]] * 2


def test_a_connection_is_learned_in_modes_and_becomes_a_model():
    points = np.random.default_rng(0).uniform(-1, 1, (41, 2))
    strokes = {
        "kind": "spline",
        "times": np.arange(41.0),
        "points": points,
        "modes": {"kind": "serpenoid", "waves": 0.5},
    }
    keys = {"controller": strokes, "duration": 40, "engine.time_step": 0.05, "theory.inertia": False}
    scenario = lw.load("serpenoid-swimmer", keys | {"parameters.links": 4})
    run = lw.predict(scenario)
    model = lw.fit(scenario, run).as_connection()
    reduction = lw.reduce(scenario)
    derived = lw.Connection(ManyShapes(reduction.connection), joints=reduction.joints)
    assert model.joints == reduction.joints
    assert model.displacement(circle(0.5, [0, 0])) == pytest.approx(derived.displacement(circle(0.5, [0, 0])), abs=1e-3)
    with pytest.raises(lw.InputError, match="outside its limits"):
        model.displacement(circle(1.5, [0, 0]))
    with pytest.raises(lw.InputError, match="miss those modes"):
        lw.fit(lw.load(scenario, {"controller.modes": [[1, 0, 0], [0, 1, 0]]}), run)


def test_a_fit_s_doubts_reach_the_report_of_its_model():
    scenario = lw.load("purcell-swimmer", {"duration": 19, "engine.time_step": 0.1, "theory.inertia": False})
    model = lw.fit(scenario, lw.predict(scenario)).as_connection()
    assert "strokes are so alike" in lw.analyze(model).values["geometry"]["doubts"][0]


def test_a_connection_that_is_learned_in_sand_is_doubted():
    scenario = lw.load("sand-swimmer", {"engine.time_step": 0.1})
    assert any("not linear" in doubt for doubt in lw.fit(scenario, lw.predict(scenario)).doubts)


def test_a_fit_refuses_a_robot_that_tumbles():
    scenario = lw.load("falling-cat")
    with pytest.raises(lw.TheoryError, match="pitches or rolls"):
        lw.fit(scenario, lw.predict(scenario))
