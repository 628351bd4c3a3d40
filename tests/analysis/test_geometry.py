"""Curvature, minimum-perturbation coordinates and the readable equations."""

import numpy as np
import pytest

import linkwright as lw


def circular_gait(name, centre, radius):
    keys = {"controller.offset": centre, "controller.cos": [[radius, 0]], "controller.sin": [[0, radius]]}
    keys["engine.time_step"] = 0.02
    if "purcell" in name:
        keys["theory.inertia"] = False
    return lw.load(name, keys)


def geometry(scenario, **options):
    return lw.analyze(lw.predict(scenario), **options).values["geometry"]


@pytest.mark.parametrize(
    ("name", "centre"), [("purcell-swimmer", [0.5, 0.5]), ("three-link-snake", [1.2, -0.6]), ("floating-snake", [1, 1])]
)
def test_the_curvature_integral_errs_at_third_order_and_the_height_functions_at_second(name, centre):
    errors = []
    for radius in (0.04, 0.02):
        scenario = circular_gait(name, centre, radius)
        estimates = geometry(scenario)["displacement"]
        truth = lw.predict(scenario).planar[-1]
        assert estimates["exact"] == pytest.approx(truth, abs=1e-10)
        errors.append([np.linalg.norm(estimates[key] - truth) for key in ("curvature_root", "bvi_root")])
    assert np.log2(np.divide(*errors)) == pytest.approx([3, 2], abs=0.15)


def test_minimum_perturbation_coordinates_are_five_times_better_on_the_unit_circle():
    estimates = geometry(circular_gait("purcell-swimmer", [0, 0], 1))["displacement"]
    truth = (-0.1484970643, 0.0402010991, 0)
    for kind in ("curvature", "bvi"):
        root, best = (
            np.linalg.norm(np.subtract(estimates[f"{kind}_{at}"], truth)) for at in ("root", "minimum_perturbation")
        )
        assert root > 5 * best


def test_singular_shapes_are_those_of_the_closed_form():
    arrays = lw.analyze(lw.predict(circular_gait("three-link-snake", [1, -1], 0.5))).arrays
    a, b = np.moveaxis(arrays["shapes"], -1, 0)
    ratio = arrays["regularity"] / (np.sin(a) - np.sin(b) + np.sin(a - b))
    assert np.ptp(ratio) < 1e-9 < np.abs(ratio).min()


def test_the_two_link_snake_moves_by_dynamic_phase_alone():
    values = geometry(lw.load("two-link-snake"))
    assert values["geometric_phase"] == pytest.approx([0, 0, 0], abs=1e-6)
    assert values["dynamic_phase"][2] == pytest.approx(0.1247538368, abs=1e-6)


def test_the_printed_equations_give_the_connection():
    scenario = circular_gait("three-link-snake", [1, -1], 0.5)
    names = {"alpha1": 0.7, "alpha2": -0.4, "dalpha1": 0.3, "dalpha2": -1.1, "sin": np.sin, "cos": np.cos}
    sides = dict(line.split(" = ") for line in geometry(scenario)["equations"])

    def value(side):
        text = sides[side].replace("alpha1′", "dalpha1").replace("alpha2′", "dalpha2")
        return eval(text.translate(str.maketrans("·−\n", "*- ")), names)

    twist = [value(f"D·ξ{axis}") / value("D") for axis in "xyθ"]
    assert twist == pytest.approx(-lw.reduce(scenario).connection([0.7, -0.4]) @ [0.3, -1.1], abs=1e-5)


def test_many_joints_are_drawn_on_the_principal_plane_or_a_slice(tmp_path):
    run = lw.predict(lw.load("n-link-swimmer", {"parameters.links": 4, "engine.time_step": 0.02}))
    shapes = lw.analyze(run).arrays["shapes"].reshape(-1, 3)
    assert np.linalg.matrix_rank(np.vstack([shapes, run.positions]) - shapes[0], 1e-6) == 2
    sliced = lw.analyze(run, plane=["alpha1", "alpha3"])
    assert np.ptp(sliced.arrays["shapes"][..., 1]) == 0
    assert sliced.figures["curvature"].axes[0].get_ylabel() == "alpha3"
    with pytest.raises(lw.InputError, match="unknown joint 'alpha9'"):
        lw.analyze(run, plane=["alpha1", "alpha9"])
