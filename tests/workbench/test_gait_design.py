"""A gait that is designed by hand: its figures, its height functions, its limits and its optimum."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scaled_robots import scaled_robot
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.analysis.gaits.measures import measure_objective
from linkwright.workbench.gait_design import GaitDesign

PHASES = 2 * np.pi * np.arange(9) / 9
CIRCLE = np.column_stack([np.cos(PHASES), np.sin(PHASES)])
SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}
COVERED = [
    "floating-snake",
    "three-link-snake",
    *(
        pytest.param(name, marks=pytest.mark.slow)
        for name in (
            "car-with-trailer",
            "differential-drive",
            "falling-cat",
            "ideal-fluid-swimmer",
            "n-link-swimmer",
            "purcell-swimmer",
            "sand-swimmer",
            "satellite",
            "serpenoid-swimmer",
        )
    ),
]


def drag_to(design, points):
    for index, point in enumerate(points):
        design.move(index, point)
    return design


def disturbed(scenario):
    """A design with every handle moved by about 2 % of the region."""
    design = GaitDesign(scenario)
    steps = 0.02 * np.ptp(design.bounds, axis=1) * np.random.default_rng(0).normal(size=(9, 2))
    return drag_to(design, design.points + steps)


def grid_of(design):
    count = len(design.height(design.components[0]))
    return np.stack(np.meshgrid(*(np.linspace(*ends, count) for ends in design.bounds)), axis=-1)


def net_motion(run, entries):
    """The root's last pose in its frame at the start, which in the plane is level and at the scenario's yaw."""
    rotations = Rotation.from_matrix(run.posture.root.rotation[[0, -1]])
    step = run.xyz[-1] - run.xyz[0]
    if entries == 6:
        return np.r_[rotations[0].inv().apply(step), (rotations[0].inv() * rotations[1]).as_rotvec()]
    heading = Rotation.from_euler("z", run.scenario.settings.start.rpy[2])
    return np.r_[heading.inv().apply(step)[:2], run.planar[-1, 2] - run.planar[0, 2]]


def assert_matches_predict(design):
    scenario, figures = design.scenario(), design.figures
    run = lw.predict(scenario)
    expected = net_motion(run, len(figures.displacement))
    lengths = 2 if len(expected) == 3 else 3
    errors = figures.displacement - expected
    assert np.linalg.norm(errors[:lengths]) < 1e-6 * np.linalg.norm(expected[:lengths])
    # No closed gait turns a differential drive, which leaves the integrator's tolerance.
    assert np.linalg.norm(errors[lengths:]) < 1e-6 * np.linalg.norm(expected[lengths:]) + 1e-10
    assert figures.efficiency == pytest.approx(measure_objective(figures.objective, lw.reduce(scenario), run), 1e-3)

    times, states = design.ghost
    assert times == pytest.approx(np.linspace(0, scenario.duration, 101))
    assert states.root.xyz[0] == pytest.approx(scenario.start.root.xyz)
    assert states.root.rotation[[0, -1]] == pytest.approx(run.posture.root.rotation[[0, -1]], abs=1e-7)
    for ours, theirs in ((states.root.xyz, run.xyz), (states.positions, run.positions)):
        between = np.column_stack([np.interp(times, run.time, column) for column in theirs.T])
        assert ours == pytest.approx(between, abs=1e-4 * np.ptp(theirs, axis=0).max())  # the interpolation's error


@pytest.mark.parametrize("name", COVERED)
def test_figures_and_ghost_are_those_of_predict(name):
    design = disturbed(lw.load(name))
    assert_matches_predict(design)
    assert np.all((design.bounds[:, 0] <= design.points + 1e-12) & (design.points - 1e-12 <= design.bounds[:, 1]))
    assert design.curve[:-1:20] == pytest.approx(design.points)
    assert design.curve[-1] == pytest.approx(design.curve[0])
    for component in design.components:
        assert np.isfinite(design.height(component)).mean() > 0.9
        assert component in design.height_caption(component)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["wheeled", "floating", "swimmer"])
@pytest.mark.parametrize("size", [1e-4, 30.0])
def test_robots_of_any_size_and_heading(shop, family, size):
    assert_matches_predict(disturbed(scaled_robot(shop, family, 3, size, 10)))


@pytest.mark.parametrize(("size", "rpy"), [(1.0, [0, 0, 0]), (1e-3, [np.pi, 0, 2.2])])
def test_a_mass_that_circles_in_a_floating_body_turns_it_by_the_closed_form(shop, size, rpy):
    body, slider, inertia, radius = 3.0, 1.5, 0.25 * size**2, 0.4 * size
    limit = f'<limit lower="{-0.42 * size}" upper="{0.42 * size}"/>'
    parts = [
        shop.link("body", body, 3 * [0.8 * inertia]),
        '<link name="rail"/>',
        shop.link("mass", slider, 3 * [0.2 * inertia]),
        shop.joint("u", "body", "rail", "prismatic", axis=(1, 0, 0), extra=limit),
        shop.joint("v", "rail", "mass", "prismatic", axis=(0, 1, 0), extra=limit),
    ]
    gait = {"kind": "sine", "joints": ["v", "u"], "amplitude": [0.1 * size, 0.2 * size], "phase": [0, 1], "omega": 3}
    design = GaitDesign(shop.load(parts, SPACE | {"controller": gait, "start.rpy": rpy, "start.xyz": [5, 6, 7]}))
    assert design.axis_labels == ("u (m)", "v (m)")
    assert design.bounds == pytest.approx(0.42 * size * np.array([[-1, 1], [-1, 1]]))
    assert design.components == ("θ",)
    assert design.note == ""

    figures = drag_to(design, radius * CIRCLE).figures
    reduced_mass = body * slider / (body + slider)
    orbital = reduced_mass * radius**2
    side = np.cos(rpy[0])  # an upturned body turns the other way about the vertical
    turn = -side * 2 * np.pi * orbital / (inertia + orbital)
    assert figures.displacement[2] == pytest.approx(turn, 1e-8)
    assert figures.efficiency == pytest.approx(turn**2 * (1 / inertia + 1 / orbital) / (2 * np.pi) ** 2, 1e-8)
    assert (figures.objective, figures.efficiency_unit, figures.warnings) == ("attitude", "rad²/(J·s²)", ())
    assert dict(figures.rows)["θ"] == f"{turn:.4g} rad"
    squares = (grid_of(design) ** 2).sum(axis=-1)
    height = -side * 2 * reduced_mass * inertia / (inertia + reduced_mass * squares) ** 2
    assert design.height("θ") == pytest.approx(height, 1e-9)


def test_the_saved_scenario_moves_as_far_in_the_engine(tmp_path):
    design = disturbed(lw.load("three-link-snake", {"start.rpy": [0, 0, 2.0], "controller.omega": 2.0}))
    design.scenario().save(tmp_path / "gait.toml")
    saved = lw.load(tmp_path / "gait.toml")
    assert net_motion(lw.simulate(saved), 3) == pytest.approx(design.figures.displacement, abs=2e-3)  # of 0.3 m
    reopened = GaitDesign(saved)
    assert reopened.points == pytest.approx(design.points, abs=1e-12)
    assert reopened.note == ""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["three-link-snake", "purcell-swimmer", "differential-drive"])
def test_a_dragged_gait_cross_checks(name):
    assert lw.check(disturbed(lw.load(name)).scenario()).verdict == "agree"


def test_a_small_anticlockwise_loop_moves_the_robot_by_the_volume_under_the_heights():
    design = GaitDesign(lw.load("three-link-snake"))
    centre, radius = np.array([1.3, -0.8]), 0.01  # off the diagonals, where swapped axes would not show
    axes = grid_of(design)[0, :, 0], grid_of(design)[:, 0, 1]
    heights = [RegularGridInterpolator(axes, design.height(name).T)(centre)[0] for name in design.components]
    volumes = np.pi * radius**2 * np.array(heights)
    *step, turn = drag_to(design, centre + radius * CIRCLE).figures.displacement
    assert turn == pytest.approx(volumes[2], 0.01)
    assert np.sign(step[0]) == np.sign(volumes[0])
    # The frames' origins differ, so the turn adds a little.
    assert np.hypot(*step) == pytest.approx(np.hypot(*volumes[:2]), abs=0.01 * volumes[0] + 0.3 * abs(turn))


@pytest.mark.slow
def test_the_heights_are_those_that_analyze_plots():
    scenario = lw.load("purcell-swimmer")
    design = GaitDesign(scenario)
    figure = lw.analyze(lw.predict(scenario)).figures["curvature_minimum_perturbation"]
    panels = {panel.get_title("left"): panel for panel in figure.axes}
    for component in design.components:
        panel = panels[f"Total curvature, {component}"]
        assert design.bounds == pytest.approx(np.array([panel.get_xlim(), panel.get_ylim()]), 1e-6)
        assert design.height(component) == pytest.approx(np.array(panel.images[0].get_array()), abs=1e-6)


@pytest.mark.slow
def test_the_figures_include_momentum_and_say_so(shop):
    parts = [shop.link(f"l{i}", 1 + i, xyz=(0.4, 0, 0)) for i in range(3)]
    parts += [shop.joint(f"j{i}", f"l{i - 1}", f"l{i}", xyz=(1, 0, 0)) for i in (1, 2)]
    parts += [shop.tag("wheel", link, (0.5, 0, 0), track=4, friction=10) for link in ("l0", "l2")]
    gait = {"kind": "sine", "amplitude": [0.4, 0.3], "phase": [0, 1], "offset": [0.1, 0]}
    design = disturbed(shop.load(parts, {"controller": gait, "start.velocity": [0.1, 0, 0]}))
    assert_matches_predict(design)
    geometric = lw.analyze(lw.predict(design.scenario())).values["geometry"]["displacement"]["exact"]
    assert np.abs(design.figures.displacement - geometric).max() > 0.5 * np.abs(geometric).max()
    assert any("gains momentum" in warning for warning in design.figures.warnings)
    assert "leaves out the momentum" in design.height_caption("x")
    assert "starts at rest" in design.note


def test_a_gait_across_a_singular_shape_has_no_figures():
    design = GaitDesign(lw.load("three-link-snake", {"controller.offset": [0.6, -0.6]}))
    grid = grid_of(design)
    gap = np.abs(grid[..., 0] - grid[..., 1])[np.isnan(design.height("x"))]  # singular where the angles are equal
    assert len(gap) > 10
    assert gap.max() < grid[0, 1, 0] - grid[0, 0, 0]

    before, labels = design.points[3], [label for label, _ in design.figures.rows]
    design.move(3, [0.0, -0.06])
    assert "near a singular shape" in design.figures.warnings[0]
    design.move(3, [-0.2, 0.2])
    figures = design.figures
    assert (figures.displacement, figures.efficiency) == (None, None)
    assert figures.rows == [(label, "–") for label in labels]
    assert "crosses a singular shape" in figures.warnings[0]
    first, second = design.ghost.states.positions.T
    assert len(first) > 10
    assert np.all(first > second)
    with pytest.raises(lw.TheoryError, match="no cycle to optimise from"):
        design.optimized()

    design.move(0, [0.1, 0.1])
    assert design.figures.displacement is None
    assert design.ghost.states.positions == pytest.approx(np.full((1, 2), 0.1))
    design.move(0, [1.1, -0.6])
    design.move(3, before)
    assert design.figures.efficiency > 0


def test_handles_stay_within_the_limits_and_the_curve_is_warned_of():
    limits = {f"joints.alpha1.{key}": value for key, value in (("lower", -0.2), ("upper", 2.1))}
    design = GaitDesign(lw.load("floating-snake", limits))
    assert design.bounds == pytest.approx(np.array([[-0.2, 2.1], [-0.7, 2.7]]))
    assert design.figures.warnings == ()
    design.move(0, [50, -50])
    design.move(1, [50, 1])
    assert design.points[:2] == pytest.approx(np.array([[2.1, -0.7], [2.1, 1]]))
    assert design.curve[:, 0].max() > 2.11
    assert "joint 'alpha1' hit a limit" in design.figures.warnings[0]


def test_a_robot_that_starts_at_a_limit_gets_a_gait_within_it():
    keys = {"controller": None, "joints.alpha2.lower": 0, "joints.alpha2.upper": 1.2}
    design = GaitDesign(lw.load("floating-snake", keys))
    assert design.points[:, 1].min() >= 0
    design.move(0, [0.3, -1])
    assert design.scenario().start.positions == pytest.approx([0.3, 0], abs=1e-10)


@pytest.mark.slow
def test_in_modes_a_handle_stops_where_any_joint_meets_its_limit():
    design = GaitDesign(lw.load("serpenoid-swimmer"))
    assert design.axis_labels == ("even (rad)", "odd (rad)")
    assert np.isnan(design.height("x")[-1, -1])
    design.move(0, design.bounds[:, 1])
    assert np.abs(design.scenario().start.positions).max() == pytest.approx(2.0)


def test_joints_that_hold_still_have_no_efficiency():
    figures = drag_to(GaitDesign(lw.load("floating-snake")), np.full((9, 2), 0.7)).figures
    assert figures.displacement == pytest.approx(np.zeros(3), abs=1e-12)
    assert figures.efficiency is None
    assert "hold still" in figures.warnings[0]


@pytest.mark.slow
def test_a_turn_past_half_a_turn_in_space_is_warned_of():
    design = GaitDesign(lw.load("falling-cat"))
    assert drag_to(design, 0.9 * design.points).figures.warnings == ()
    assert "shorter way round" in drag_to(design, 1.2 * design.points).figures.warnings[0]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"controller.cos": [[1, 0], [0, 0], [0, 0], [0, 0], [0.1, 0]]}, "is up to 0.2 from it"),
        ({"controller": None}, "no gait that is a closed loop"),
        ({"controller.drive": "torque"}, "in place of the scenario's torques"),
    ],
)
def test_the_note_says_how_the_start_differs_from_the_scenario(overrides, words):
    assert words in GaitDesign(lw.load("floating-snake", overrides)).note


@pytest.mark.parametrize(
    ("name", "overrides", "words"),
    [
        ("pendulum", {}, "its base is fixed"),
        ("two-link-snake", {}, "fewer than two joints"),
        ("elastic-swimmer", {}, "'spring' is passive"),
        ("inchworm", {}, "feet lift and land"),
        ("three-link-snake", {"loads": [{"link": "middle", "force": [1, 0, 0]}]}, "depend on the heading"),
        ("sand-swimmer", {"theory.inertia": False}, "only linear drag"),
        pytest.param("n-link-snake-scales", {}, "controller.modes", marks=pytest.mark.slow),
    ],
)
def test_refusals(name, overrides, words):
    with pytest.raises(lw.TheoryError, match=f"^{name}: its gait cannot be designed by hand: .*{words}"):
        GaitDesign(lw.load(name, overrides))


def test_wrong_arguments_change_nothing():
    design = GaitDesign(lw.load("floating-snake"))
    scenario = design.scenario()
    for index, point in [(9, [0, 0]), (-1, [0, 0]), (0.5, [0, 0]), (0, [0, np.nan]), (0, [0]), (0, "up")]:
        with pytest.raises(lw.InputError, match=r"^(index|point): "):
            design.move(index, point)
    assert design.scenario() is scenario
    with pytest.raises(lw.InputError, match="choose from θ"):
        design.height("x")
    with pytest.raises(lw.InputError, match="is not a scenario"):
        GaitDesign("floating-snake")


@pytest.mark.slow
def test_the_optimum_is_that_of_optimize_and_the_old_design_stays():
    design = disturbed(lw.load("purcell-swimmer", {"theory.inertia": False}))
    points, figures, values, expected = design.points, design.figures, [], []
    with ThreadPoolExecutor(1) as pool:
        best = pool.submit(design.optimized, lambda _, value: values.append(value)).result()
    optimum = lw.optimize(design.scenario(), "efficiency", 4, progress=lambda _, value: expected.append(value))
    assert best.figures.efficiency == pytest.approx(optimum.objective, 1e-6)
    assert best.figures.efficiency == pytest.approx(0.01236415, 1e-3)  # computed independently, at order 7
    assert values[:5] == pytest.approx(expected[:5])
    assert best.points == pytest.approx(optimum.scenario.drive.gait.at(PHASES), abs=1e-9)
    assert best.note == "This design began as the gait that is best for efficiency, with no net turn."
    assert np.array_equal(design.points, points)
    assert design.figures is figures


@pytest.mark.slow
@pytest.mark.parametrize("name", ["floating-snake", "satellite"])
def test_a_floating_robot_is_optimised_to_make_the_same_turn_for_less(name):
    design = disturbed(lw.load(name, {"start.rpy": [0, 0, 1.0]}))
    best = design.optimized()
    assert best.ghost.states.root.rotation[-1] == pytest.approx(design.ghost.states.root.rotation[-1], abs=1e-3)
    assert best.figures.efficiency > 1.5 * design.figures.efficiency
    assert "cannot represent" not in best.note
    assert_matches_predict(best)
