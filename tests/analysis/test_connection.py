"""A connection that the user supplies, against closed forms and an independent integrator."""

import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from linkwright import InputError
from linkwright.analysis.geometry.connection import Connection

JOINTS = ["a", "b"]
ROWS = {"SE(2)": [0, 1, 5], "SO(3)": [3, 4, 5], "SE(3)": [0, 1, 2, 3, 4, 5]}
CONSTANT, ALONG_A, ALONG_B = np.random.default_rng(5).uniform(-1, 1, (3, 6, 2))
SQUARE = {"kind": "waypoints", "times": [0, 1, 2, 3, 4], "points": [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]}


def circle(radius, centre=(0.2, -0.1)):
    return {"kind": "sine", "amplitude": [radius, radius], "phase": [np.pi / 2, 0], "offset": list(centre)}


def generic(group="SE(2)", **keywords):
    def connection(shape):
        a, b = shape
        return (CONSTANT + ALONG_A * np.sin(a) + ALONG_B * np.cos(a + 2 * b))[ROWS[group]]

    return Connection(connection, joints=JOINTS, group=group, **keywords)


def twist_matrix(group, twist):
    six = np.zeros(6)
    six[ROWS[group]] = twist
    matrix = np.zeros((4, 4))
    matrix[:3, :3] = np.cross(np.eye(3), six[3:])
    matrix[:3, 3] = six[:3]
    return matrix


def pose_of(group, matrix):
    return np.r_[matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]).as_rotvec()][ROWS[group]]


@pytest.mark.parametrize("group", ROWS)
def test_displacement_matches_an_integration_of_matrices(group):
    model = generic(group, gait=circle(0.8))

    def rate(time, flat):
        shape = np.array([0.2, -0.1]) + 0.8 * np.array([np.cos(time), np.sin(time)])
        twist = -model.connection(shape) @ (0.8 * np.array([-np.sin(time), np.cos(time)]))
        return (flat.reshape(4, 4) @ twist_matrix(group, twist)).ravel()

    end = solve_ivp(rate, [0, 2 * np.pi], np.eye(4).ravel(), "DOP853", rtol=1e-13, atol=1e-13).y[:, -1]
    assert model.displacement() == pytest.approx(pose_of(group, end.reshape(4, 4)), abs=1e-10)


@pytest.mark.parametrize("group", ROWS)
def test_a_square_of_a_constant_connection_is_a_commutator(group):
    first, second = (expm(twist_matrix(group, -column)) for column in CONSTANT[ROWS[group]].T)
    expected = pose_of(group, first @ second @ np.linalg.inv(first) @ np.linalg.inv(second))
    model = Connection(lambda shape: CONSTANT[ROWS[group]], joints=JOINTS, group=group)
    assert model.displacement(SQUARE) == pytest.approx(expected, abs=1e-12)
    swapped = SQUARE | {"joints": ["b", "a"], "points": np.array(SQUARE["points"])[:, ::-1], "repeat": True}
    assert model.displacement(swapped) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("kink", [0.0, 0.31, 0.77, 0.999])
def test_error_control_finds_a_kink(kink):
    """With ẋ = max(a − kink, 0)·ḃ, the unit circle moves the body by the area of its segment beyond the kink."""
    model = Connection(lambda shape: [[0, -max(shape[0] - kink, 0)], [0, 0], [0, 0]], joints=JOINTS)
    area = np.arccos(kink) - kink * np.sqrt(1 - kink**2)
    assert model.displacement(circle(1, (0, 0)))[0] == pytest.approx(area, rel=1e-9)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
@pytest.mark.parametrize("has_limits", [False, True])
def test_curvature_is_right_at_any_scale_and_on_the_limits(scale, has_limits):
    def connection(shape):
        a, b = shape / scale
        assert not has_limits or (1 <= a <= 2 and 1 <= b <= 2)
        return [[np.sin(3 * b), 1 / a], [0, 0], [0, 0]]

    limits = [[scale, 2 * scale]] * 2 if has_limits else None
    a, b = shapes = np.array([[1, 1.0001, 1.5, 2], [2, 1.3, 1.9999, 1]])
    curl = Connection(connection, joints=JOINTS, limits=limits).curvature(scale * shapes.T).curl
    assert scale * curl[:, 0, 0, 1] == pytest.approx(3 * np.cos(3 * b) + 1 / a**2, abs=1e-8)


def test_leading_axes_are_kept_and_the_metric_defaults_to_the_identity():
    model = generic("SE(3)")
    shapes = np.random.default_rng(0).random((4, 5, 2))
    assert model.velocity(shapes, [1, 0]) == pytest.approx(-model.connection(shapes)[..., 0])
    assert model.curvature(shapes).total.shape == (4, 5, 6, 2, 2)
    assert model.regularity(shapes).shape == (4, 5)
    assert not model.has_metric
    assert (model.metric(shapes) == np.eye(2)).all()
    assert model.with_gait(SQUARE).gait == SQUARE
    assert model.gait is None


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        (lambda shape: np.zeros((2, 3)), r"connection at a = 1, b = 0: returned an array of shape \(2, 3\).*\(3, 2\)"),
        (lambda shape: None, "returned None"),
        (lambda shape: [[1, 2], [3], [4, 5]], r"returned \[\[1, 2\]"),
        (lambda shape: np.full((3, 2), 1j), "real numbers"),
        (lambda shape: np.full((3, 2), np.nan), "at a = 1, b = 0: is NaN"),
        (lambda shape: 1 / int(shape[1]), "raised .*ZeroDivisionError"),
    ],
)
def test_a_wrong_result_is_refused(connection, message):
    with pytest.raises(InputError, match=message):
        Connection(connection, joints=JOINTS).connection([1, 0])


@pytest.mark.parametrize(
    ("metric", "message"),
    [([[1, 0.1], [0, 1]], "symmetric"), ([[1, 2], [2, 1]], "positive definite"), ([[1, 0], [0, 0]], "positive")],
)
def test_a_wrong_metric_is_refused(metric, message):
    with pytest.raises(InputError, match=f"metric at a = 0, b = 0: is not {message}"):
        generic(metric=lambda shape: metric).metric([0, 0])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gait": SQUARE | {"points": [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0.1]]}}, "gait: it is open: b ends 0.1"),
        ({"gait": {"kind": "piecewise", "pieces": [{"amplitude": [1, 1], "duration": 1}]}}, "it is open"),
        ({"gait": circle(1) | {"omega": 0}}, "holds one shape"),
        ({"gait": circle(1) | {"kind": "lqr"}}, "unknown kind of gait"),
        ({"gait": circle(1) | {"amplitude": [1]}}, "gait: amplitude: has 1 values"),
        ({"gait": circle(1) | {"drive": "torque"}}, "drive"),
        ({"gait": circle(1) | {"joints": ["a", "c"]}}, "list each of a, b once"),
        ({"gait": circle(1), "limits": [[-1, 1.2], [-1.0999999, 1]]}, "gait: b reaches -1.1, outside its limits"),
        ({"limits": [[1, 0], [0, 1]]}, "limits"),
        ({"metric": np.eye(2)}, "metric: give a function"),
    ],
)
def test_a_wrong_argument_is_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        generic(**keywords)


def test_a_singular_or_jumping_connection_is_refused():
    singular = Connection(lambda shape: [[1 / (shape[0] - 0.3) ** 2, 0], [0, 0], [0, 0]], joints=JOINTS)
    with pytest.raises(InputError, match=r"singular|infinite"):
        singular.displacement(circle(1))
    with pytest.raises(InputError, match="is not smooth in a"):
        Connection(lambda shape: [[0, shape[0] > 0], [0, 0], [0, 0]], joints=JOINTS).curvature([0, 0])
    with pytest.raises(InputError, match="has no gait"):
        singular.displacement()


def tabulated(count, group="SE(2)"):
    grid = [np.linspace(-1, 1.2, count), np.linspace(-1, 1, count + 1)]
    shapes = np.stack(np.meshgrid(*grid, indexing="ij"), axis=-1)
    return grid, shapes, generic(group).connection(shapes)


def test_a_table_converges_at_fourth_order_and_is_not_extrapolated():
    exact = generic("SO(3)").displacement(circle(0.8))
    tables = []
    for count in (5, 11, 41):
        grid, _, values = tabulated(count, "SO(3)")
        tables.append(Connection.from_table(grid, values, joints=JOINTS, group="SO(3)"))
    _, coarse, fine = (np.abs(table.displacement(circle(0.8)) - exact).max() for table in tables)
    assert fine < min(1e-6, coarse / 4**3.5)
    assert "coarse" in tables[0].doubts[0]
    assert not tables[2].doubts
    assert pickle.loads(pickle.dumps(tables[2])).limits.tolist() == [[-1, 1.2], [-1, 1]]
    with pytest.raises(InputError, match=r"a reaches 1\.21, outside its limits -1 to 1\.2"):
        tables[2].connection([1.21, 0])


def write_table(path, change=lambda lines: lines):
    _, shapes, values = tabulated(9)
    a, b = shapes.reshape(-1, 2).T
    rows = np.column_stack([np.degrees(a), 1000 * b, values.reshape(-1, 6), 2 + a, b / 2, 3 + 0 * a])
    header = "a (deg),b_mm,A_x_a,A_x_b,A_y_a,A_y_b,A_theta_a,A_θ_b,M_a_a,M_b_a,M_b_b"
    lines = [",".join(map(repr, row)) for row in np.random.default_rng(0).permutation(rows).tolist()]
    path.write_text("\n".join(change([header, *lines])), encoding="utf-8")
    return path


def test_a_csv_file_is_read_in_any_order_of_rows(tmp_path):
    model = Connection.from_table(write_table(tmp_path / "table.csv"), joints=JOINTS)
    _, shapes, values = tabulated(9)
    assert model.connection(shapes) == pytest.approx(values, abs=1e-12)
    assert model.metric([0.13, 0.4]) == pytest.approx(np.array([[2.13, 0.2], [0.2, 3]]))
    assert "a was converted" in model.doubts[0]
    (tmp_path / "gait.csv").write_text("time,b,a\n0,0,0\n1,0,1\n2,1,1\n3,1,0\n4,0,0\n")
    from_file = model.displacement({"kind": "waypoints", "file": tmp_path / "gait.csv"})
    assert from_file == pytest.approx(model.displacement(SQUARE))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:-1], "89 rows are no full grid of the 9 by 10"),
        (lambda lines: [*lines[:-1], lines[1]], "no full grid"),
        (lambda lines: [lines[0].replace("A_y_b", "A_y_c"), *lines[1:]], "unknown column 'A_y_b'"),
        (lambda lines: [lines[0].replace("M_b_b", "other"), *lines[1:]], "unknown column 'M_b_b'"),
        (lambda lines: [lines[0].replace("A_x_a", "A_x_a (mm/rad)"), *lines[1:]], "is in mm/rad"),
        (lambda lines: [lines[0].replace("M_a_a", "M_a_a (N s/mm)"), *lines[1:]], "has mm in its unit"),
        (lambda lines: [lines[0].replace(" (deg)", ""), *lines[1:]], "degrees or radians"),
        (lambda lines: [lines[0].replace("M_b_a,M_b_b", "M_b_b,M_b_a"), *lines[1:]], "not positive definite"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        Connection.from_table(write_table(tmp_path / "table.csv", change), joints=JOINTS)


def test_wrong_arrays_are_refused():
    grid, _, values = tabulated(5)
    with pytest.raises(InputError, match=r"has the shape \(6, 5, 3, 2\); give \(5, 6, 3, 2\)"):
        Connection.from_table(grid, values.swapaxes(0, 1), joints=JOINTS)
    with pytest.raises(InputError, match=r"a: give .* increasing"):
        Connection.from_table([grid[0][::-1], grid[1]], values, joints=JOINTS)
    values[1, 2, 0, 0] = np.nan
    with pytest.raises(InputError, match=r"entry \[1, 2, 0, 0\]"):
        Connection.from_table(grid, values, joints=JOINTS)
