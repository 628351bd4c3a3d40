"""Each row of a batch is what `predict` gives for that point, whatever the other points are."""

import tracemalloc

import numpy as np
import pytest
import upright_robots
from other_robots import EXAMPLE_ROBOTS
from random_robots import random_chain

import linkwright as lw
from linkwright.analysis.batch.prediction import predict_in_lanes
from linkwright.analysis.batch.variation import VariedKeys
from linkwright.analysis.summary import METRIC_UNITS, run_metrics
from linkwright.scenario.loading import with_filled_lists

TIGHT = 1e-12
SNAKE_CYCLE = [-0.1804370572, -0.0340946506, 0.1247538368]  # from the equations that were derived by hand


@pytest.fixture(scope="module")
def snake():
    return lw.load("two-link-snake")


def assert_rows_are_predictions(scenario, vary, in_lanes=True):
    """Compare every field with `predict`. `in_lanes` says which points the lanes must settle by themselves."""
    batch = predict_in_lanes(scenario, vary, TIGHT, 1)
    assert np.array_equal(batch.status != "pending", np.broadcast_to(in_lanes, batch.status.shape)), batch.status
    if not np.all(in_lanes):
        batch = lw.predict_batch(scenario, vary, tolerance=TIGHT)
    for row, status in enumerate(batch.status):
        point = {key: np.array(values[row]).tolist() for key, values in vary.items()}
        try:
            run = lw.predict(lw.load(scenario, with_filled_lists(scenario, point)))
        except lw.LinkwrightError as error:
            assert status.startswith("invalid: " if isinstance(error, lw.InputError) else "failed: ")
            assert status.endswith(str(error))
            assert np.isnan([*batch.xyz[row], *batch.planar[row], batch.energy[row], batch.speed[row]]).all()
            continue
        metrics = run_metrics(run)
        assert status.startswith("unsuccessful: the robot fell") if "fall" in metrics else status == "ok"
        assert batch.event[row] == next((str(event) for event in run.events if event.kind != "remark"), None)
        assert batch.xyz[row] == pytest.approx(run.xyz[-1], abs=1e-9)
        assert batch.planar[row] == pytest.approx(run.planar[-1], abs=1e-9)
        for name in METRIC_UNITS:
            expected = pytest.approx(metrics.get(name, np.nan), rel=1e-7, abs=1e-10, nan_ok=True)
            assert batch[name][row] == expected, name
    return batch


def test_the_default_tolerance_gives_the_known_cycle(snake):
    batch = lw.predict_batch(snake, {"controller.omega": [1, 3], "duration": [2 * np.pi, 2 * np.pi / 3]})
    assert batch.planar == pytest.approx(np.array([SNAKE_CYCLE] * 2), abs=1e-9)  # its path does not depend on its pace
    assert batch.energy[1] == pytest.approx(9 * batch.energy[0], rel=1e-4)
    assert repr(batch) == "<Batch of 2 points: {'ok': 2}, 0 with an event>"
    assert dict(batch)["speed"] is batch.speed


@pytest.mark.parametrize("sampling", [{}, {"engine.time_step": 0.126}, {"engine.record_every": 37}], ids=str)
def test_gaits_and_starts_vary_without_loading(snake, sampling, monkeypatch):
    scenario = lw.load(snake, sampling)
    vary = {
        "controller.amplitude": [0.3, 0.9, 0.0],
        "controller.omega": [1.0, -2.0, 0.7],
        "controller.phase": [[0.0], [1.0], [-2.0]],
        "controller.offset": [[0.0], [0.4], [-0.6]],
        "duration": [6.0, 1.2345, 40.0],
        "start.xyz": [[0, 0], [3, -4], [1, 1]],
        "start.rpy": [[0, 0, 0], [0, 0, 3.1], [0, 0, -7]],
        "start.velocity": [[0, 0, 0], [0.1, 0.05, 0], [0.3, -0.3, 0]],
    }
    loads, load = [], VariedKeys.load
    monkeypatch.setattr(VariedKeys, "load", lambda *given, **keys: loads.append(given) or load(*given, **keys))
    batch = assert_rows_are_predictions(scenario, vary)
    assert len(loads) == 1
    assert abs(batch.rotation[2]) > 2 * np.pi


def test_robot_parameters_vary_beside_the_gait(snake):
    vary = {"parameters.length2": [0.3, 0.5, 0.3], "links.link1.mass": [0.05, 5.0, 0.05], "controller.omega": [1, 2, 3]}
    assert_rows_are_predictions(lw.load(snake, {"duration": 2}), vary)


def test_the_first_event_is_that_of_predict(snake):
    limited = {"joints.alpha": {"type": "revolute", "lower": -0.8, "upper": 0.75}}
    scenario = lw.load(snake, limited | {"controller.speed_limit": 3, "controller.effort_limit": 0.02, "duration": 3})
    vary = {
        "controller.amplitude": [0.1, 0.7500001, 0.7499999, -0.9, 0.7, 0.7, 0.7],
        "controller.omega": [1, 1, 1, 1, 2, 3.5, 5],
    }
    batch = assert_rows_are_predictions(scenario, vary)
    assert batch.event[0] is batch.event[2] is None
    for words in ("hit a limit", "saturated", "speed limit"):
        assert any(words in (event or "") for event in batch.event), words
    slippery = lw.load(snake, {"parameters.friction": 0.02, "duration": 3})
    batch = assert_rows_are_predictions(slippery, {"controller.omega": [1, 2, 3, 9]})
    assert "slipped" in batch.event[2]


def test_a_gait_of_several_pieces_has_its_impulses():
    scenario = lw.load("two-link-snake-two-rate", {"engine.record_every": 7})
    batch = assert_rows_are_predictions(scenario, {"start.rpy": [[0, 0, 0], [0, 0, 2]]})
    assert "a jump in joint speed" in batch.event[0]


def test_a_bad_point_costs_only_its_own_row():
    """The second gait passes through a singular shape."""
    scenario = lw.load("three-link-snake", {"engine.time_step": 0.05})
    offsets = [[1, -1], [0.2, -0.2], [np.nan, 0], "wide", [1], [True, 1], [1.1, -0.9]]
    batch = lw.predict_batch(scenario, {"controller.offset": offsets})
    kinds = [status.partition(":")[0] for status in batch.status]
    assert kinds == ["ok", "failed", "invalid", "invalid", "invalid", "invalid", "ok"]
    assert "singular shape" in batch.status[1]
    assert "offset: has 1 values for 2 joints" in batch.status[4]
    good = lw.predict_batch(scenario, {"controller.offset": [offsets[0], offsets[-1]]})
    assert np.array_equal(batch.planar[[0, -1]], good.planar)
    assert_rows_are_predictions(scenario, {"controller.offset": offsets[:2]})
    assert_rows_are_predictions(scenario, {"duration": [1.0, 0.0, -1.0, 1e9]})


def test_no_result_depends_on_its_neighbours_the_threads_or_the_compiler(snake, native, forget_programs):
    random = np.random.default_rng(0)
    scenario = lw.load(snake, {"parameters.friction": 0.05})
    vary = {"controller.amplitude": random.uniform(0, 1.5, 5000), "controller.omega": random.uniform(0.2, 4, 5000)}
    vary |= {"duration": random.uniform(0.01, 5, 5000), "controller.phase": random.uniform(-3, 3, (5000, 1))}
    forget_programs()
    native("never")
    some = random.choice(5000, 6)
    alone = [lw.predict_batch(scenario, {key: values[[row]] for key, values in vary.items()}) for row in some]
    native("always")
    whole = lw.predict_batch(scenario, vary, workers=3)
    backward = lw.predict_batch(scenario, {key: values[::-1] for key, values in vary.items()}, workers=1)
    assert 500 < sum(event is None for event in whole.event) < 4500
    for name in whole:
        np.testing.assert_array_equal(whole[name], backward[name][::-1], name)
        np.testing.assert_array_equal(whole[name][some], np.concatenate([each[name] for each in alone]), name)


def test_a_chain_with_toed_wheels_and_off_centre_masses(shop):
    scenario = random_chain(shop, np.random.default_rng(3), 2)
    assert_rows_are_predictions(scenario, {"controller.phase.0": [0.5, -1.0], "start.rpy.2": [1.0, 4.0]})


def test_a_swimmer_with_a_wave_and_without_inertia():
    scenario = lw.load("n-link-swimmer", {"parameters.links": 3, "theory.inertia": False, "engine.time_step": 0.01})
    assert_rows_are_predictions(scenario, {"controller.lag": [0.5, 2.0], "controller.offset": [0.0, 0.3]})


def test_fourier_gaits_of_another_order():
    scenario = lw.load("three-link-snake", {"engine.time_step": 0.01})
    assert_rows_are_predictions(scenario, {"controller.sin": np.array([[[0, 0.4], [0.1, 0]], [[0, 0.3], [0, -0.1]]])})


def test_harmonics_that_the_scenario_lacks(snake):
    scenario = lw.load(snake, {"controller": {"kind": "fourier", "cos": [[0.2]]}, "engine.time_step": 0.05})
    batch = assert_rows_are_predictions(scenario, {"controller.sin": [[[0.5]], [[0.5], [0.3]], [0.5], 0.5, "wide"]})
    assert [status[:7] for status in batch.status] == ["ok", "ok", "invalid", "invalid", "invalid"]
    alone = lw.predict_batch(scenario, {"controller.sin": [[[0.5]]]}, tolerance=TIGHT)
    assert np.array_equal(alone.planar[0], batch.planar[0])


def test_no_turn_of_a_fast_spin_is_lost(shop):
    """A torque τ on a reaction wheel turns the body by −τ·t²/2I. That is a polynomial, so the steps are huge."""
    parts = [shop.link("body", moments=(0.02,) * 3), shop.link("wheel"), shop.joint("j", "body", "wheel")]
    controller = {"kind": "step", "target": [0.1], "drive": "torque"}
    world = {"base": "free", "ground": False, "gravity": [0, 0, 0]}
    scenario = shop.load(parts, {"world": world, "controller": controller, "duration": 10})
    torques = np.linspace(0.01, 0.6, 3000)
    batch = lw.predict_batch(scenario, {"controller.target": torques})
    assert batch.rotation == pytest.approx(-torques * 10**2 / (2 * 0.02), rel=1e-8)


def test_a_spinning_arm_that_grazes_the_ground_is_seen(shop):
    arm = shop.link("arm", shape='<sphere radius="0.01"/>').replace("<collision>", '<collision><origin xyz="1 0 0"/>')
    parts = ['<link name="base"/>', arm, shop.joint("j", "base", "arm", xyz=(0, 0, 1), axis=(0, 1, 0))]
    controller = {"kind": "step", "target": [1.0], "drive": "velocity"}
    scenario = shop.load(parts, {"world.base": "fixed", "world.ground": True, "controller": controller})
    scenario = lw.load(scenario, {"duration": 0.1, "engine.time_step": 1e-4})  # the integrator takes one step
    batch = predict_in_lanes(scenario, {"controller.target": np.linspace(200, 1000, 5000)}, TIGHT, 1)
    assert (batch.status == "pending").all()


def test_a_gait_of_speeds_whose_frequency_is_zero_but_for_rounding(shop):
    controller = {"kind": "sine", "amplitude": [2.0], "phase": [1.0], "drive": "velocity", "omega": -2.2e-16}
    run = lw.predict(shop.rotor({"controller": controller, "duration": 1.5}))
    assert run.positions[[0, -1], 0] == pytest.approx([0, 1.5 * 2 * np.sin(1.0)], abs=1e-12)


def test_a_joint_that_is_swung_through_many_periods_in_one_step(shop):
    """Nothing is integrated, so the steps are huge. The work of a sine on an inertia is I·A²·ω² in a half period."""
    controller = {"kind": "sine", "amplitude": [0.5], "omega": 1.0}
    scenario = shop.rotor({"controller": controller, "duration": 10 * np.pi})
    batch = assert_rows_are_predictions(scenario, {"controller.omega": [1.0, 8.0]})
    omega = np.array([1.0, 8.0])
    assert batch.energy == pytest.approx(0.1 * 0.5**2 * omega**2 * 10 * omega, rel=1e-4)


def test_dry_friction_a_mimic_and_a_velocity_drive(shop):
    follower = [
        shop.link("gear"),
        shop.joint("k", "base", "gear", extra='<mimic joint="j" multiplier="-2"/><dynamics friction="0.3"/>'),
    ]
    controller = {"kind": "sine", "amplitude": [2.0], "omega": 3.0, "offset": [0.5], "drive": "velocity"}
    scenario = shop.rotor({"controller": controller, "duration": 2}, '<dynamics friction="0.2"/>', more=follower)
    assert_rows_are_predictions(scenario, {"controller.omega": [3.0, 0.0, 7.0], "start.joints.j": [0.0, 1.0, -2.0]})


def test_a_start_that_needs_solving_is_loaded(shop):
    """The wheels' spins follow from the velocity, and the other joints of a loop from the crank."""
    cart = shop.load(upright_robots.differential_drive(shop), {"duration": 0.2, "engine.time_step": 0.01})
    assert_rows_are_predictions(cart, {"start.velocity": [[0, 0, 0], [0.5, 0, 0]], "start.rpy": [[0, 0, 1], [0, 0, 0]]})
    four_bar = lw.load("four-bar", {"duration": 0.1})
    ((joint, position),) = list(four_bar.settings.start.joints.items())[:1]
    assert_rows_are_predictions(four_bar, {f"start.joints.{joint}": [position, position + 0.2]})


def test_a_loose_tolerance_is_not_taken_for_a_slip():
    batch = predict_in_lanes(lw.load("car-with-trailer"), {"duration": [3.0]}, 1e-6, 1)
    assert (batch.status[0], batch.event[0]) == ("ok", None)


def test_a_start_that_moves_the_supports_is_loaded(shop):
    """The hinge is level, so its starting angle decides whether both casters touch the ground."""
    parts = [shop.link("a"), shop.link("b", xyz=(0.2, 0, 0)), shop.joint("j", "a", "b", axis=(0, 1, 0))]
    parts += [shop.tag("caster", "a", (-0.3, side, 0)) for side in (-0.2, 0.2)] + [shop.tag("caster", "b", (0.4, 0, 0))]
    scenario = shop.load(parts, {"controller": {"kind": "step", "target": [0.0]}, "duration": 0.05})
    batch = assert_rows_are_predictions(scenario, {"controller.target": [0.0, 0.3]})
    assert "above the ground" in batch.status[1]


@pytest.mark.parametrize(
    "shape", ['<box size="0.2 0.2 0.2"/>', '<sphere radius="0.1"/>', '<cylinder radius="0.1" length="0.2"/>']
)
def test_a_shape_that_meets_the_ground_is_handed_to_predict(shop, shape):
    arm = shop.link("arm", shape=shape).replace("<collision>", '<collision><origin xyz="1 0 0" rpy="0.3 0.2 0.1"/>')
    parts = ['<link name="base"/>', arm, shop.joint("j", "base", "arm", xyz=(0, 0, 0.5), axis=(0, 1, 0))]
    controller = {"kind": "sine", "amplitude": [0.1]}
    scenario = shop.load(parts, {"world.base": "fixed", "world.ground": True, "controller": controller, "duration": 3})
    batch = assert_rows_are_predictions(scenario, {"controller.amplitude": [0.3, 0.45]}, in_lanes=[True, False])
    assert "touched the ground" in batch.event[1]


def test_a_fall_is_handed_to_predict(shop):
    pole = [shop.link("pole", xyz=(0, 0, 0.5)), shop.tag("caster", "pole")]
    scenario = shop.load(pole, {"duration": 0.9, "engine.record_every": 100})
    vary = {"start.angular_velocity": [[0, 1e-3, 0], [0, 1.0, 0]]}
    batch = assert_rows_are_predictions(scenario, vary, in_lanes=[True, False])
    assert 0 < batch.fall[1] < 0.9


def test_feedback_and_motors_are_handed_to_predict():
    servo = {"kind": "step", "target": [0.2], "drive": "pid", "kp": 20, "kd": 2}
    scenario = lw.load("pendulum", {"controller": servo, "duration": 0.05})
    motor = {f"actuators.{scenario.robot.joint_names[0]}": {"stall_torque": 50, "no_load_speed": 20}}
    batch = assert_rows_are_predictions(lw.load(scenario, motor), {"controller.kp": [10, 20]}, in_lanes=False)
    assert np.isfinite(batch.electrical_energy).all()


@pytest.mark.slow
def test_somebody_elses_arm():
    controller = {"kind": "wave", "amplitude": 0.3, "lag": 0.5, "omega": 2.0}
    settings = {"world.base": "fixed", "world.ground": False, "controller": controller, "duration": 1}
    scenario = lw.load(EXAMPLE_ROBOTS / "ur_description/urdf/ur5_robot.urdf", settings)
    batch = assert_rows_are_predictions(scenario, {"controller.omega": [1.0, 4.0, 15.0]})
    assert batch.event[0] is None
    assert batch.event[2]


@pytest.mark.slow
def test_memory_grows_only_with_the_results(snake):
    scenario = lw.load(snake, {"duration": 0.1})

    def peak(count):
        vary = {"controller.omega": np.linspace(1, 2, count)}
        tracemalloc.start()
        batch = lw.predict_batch(scenario, vary, workers=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most, sum(array.nbytes for array in batch.values())

    peak(20_000)
    (small, small_results), (large, large_results) = peak(20_000), peak(300_000)
    assert large - small < 1.25 * (large_results - small_results)


def test_values_can_be_any_sequence(snake):
    scenario = lw.load(snake, {"duration": 0.1})
    expected = lw.predict_batch(scenario, {"controller.omega": [1.0, 2.0]}).planar
    for values in ((1, 2), range(1, 3), np.array([1, 2]), np.array([1, 2], dtype=np.float32), ["1", 2]):
        assert lw.predict_batch(scenario, {"controller.omega": values}).planar == pytest.approx(expected, abs=1e-15)
    assert lw.predict_batch(scenario, {"controller.omega": []}).planar.shape == (0, 3)


@pytest.mark.parametrize(
    "vary, options, message",
    [
        ({}, {}, "vary: got"),
        ([1, 2], {}, "vary: got"),
        ({"controller.omega": 2}, {}, "controller.omega: got 2; give a list"),
        ({"controller.omega": "12"}, {}, "give a list"),
        ({"controller.omega": [1, 2], "duration": [1]}, {}, "controller.omega has 2, duration has 1"),
        ({"controller.omega": range(10**7 + 1)}, {}, "past the limit of 10,000,000"),
        ({"controller.omgea": [1, 2]}, {}, "did you mean 'omega'"),
        ({"parameters.lenght2": [1, 2]}, {}, "did you mean 'length2'"),
        ({"controller.amplitude.3": [1, 2]}, {}, "cannot set 'controller.amplitude.3'"),
        ({"start.velocity.0": [1, 2]}, {}, "give the whole list"),
        ({"controller.omega": [1]}, {"tolerance": 0.1}, "tolerance: got 0.1"),
        ({"controller.omega": [1]}, {"tolerance": 10**400}, "tolerance: got 1000"),
        ({"controller.omega": [1]}, {"workers": 0}, "workers: got 0"),
    ],
)
def test_a_wrong_argument_is_named(snake, vary, options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.predict_batch(snake, vary, **options)
