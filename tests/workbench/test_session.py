"""The workbench's state without its page."""

import signal
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import linkwright as lw
from linkwright.viewer.sliders import controller_sliders, slider_labels
from linkwright.workbench.actions import ActionQueue
from linkwright.workbench.edits import mass_fields
from linkwright.workbench.gait_design import GaitDesign
from linkwright.workbench.offers import given_offer
from linkwright.workbench.series import channel_names, channel_title, curves, rows_to_plot
from linkwright.workbench.session import WorkbenchSession

ROBOT = """<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:arg name="mass" default="{mass}"/>
<link name="base"/><xacro:include filename="parts/arm.xacro"/></robot>"""
ARM = """<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><link name="arm.1"><inertial><mass value="$(arg mass)"/>
<inertia ixx="1" iyy="1" izz="{inertia}" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="j" type="continuous"><parent link="base"/><child link="arm.1"/><axis xyz="0 0 1"/></joint></robot>"""
SCENARIO = """robot = "robot.xacro"
duration = 0.1
world = {{ base = "fixed", ground = false }}
controller = {{ kind = "sine", amplitude = [{amplitude}], omega = {omega} }}
"""


@contextmanager
def silently(title):
    yield lambda detail: None


def opened(*sources):
    offers = [given_offer(str(source), {}) for source in sources]
    session = WorkbenchSession(offers, 1.0, silently)
    session.open(offers[0].label)
    return session


@pytest.fixture
def files(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/arm.xacro").write_text(ARM.format(inertia=1))
    (tmp_path / "robot.xacro").write_text(ROBOT.format(mass=1))
    (tmp_path / "mine.toml").write_text(SCENARIO.format(amplitude=0.1, omega=1))
    return tmp_path


def rewrite(session, path, text):
    assert not session.files_changed()
    path.write_text(text)
    assert not session.files_changed()  # it may still be being written
    assert session.files_changed()
    session.reload()


def test_the_later_of_a_change_in_the_page_and_one_in_a_file_holds(files):
    session = opened(files / "mine.toml")
    session.tune({"amplitude.0": 0.5, "omega": 2.0})
    session.change({"parameters.mass": 3})
    rewrite(session, files / "mine.toml", SCENARIO.format(amplitude=0.25, omega=1))
    assert session.edits == {"controller.omega": 2.0, "parameters.mass": 3}
    assert session.scenario.settings.controller["amplitude"] == [0.25] and "controller.amplitude" in session.message

    rewrite(session, files / "parts/arm.xacro", ARM.format(inertia=1.5))
    arm = session.scenario.robot.links[1]
    assert (arm.mass, arm.inertia[2, 2]) == (3, 1.5)
    rewrite(session, files / "robot.xacro", ROBOT.format(mass=20))
    assert session.scenario.robot.mass == 20
    session.undo_edits()
    assert session.edits == {} and session.scenario.settings.controller["omega"] == 1


def test_a_broken_file_leaves_the_last_version_playing_with_its_changes(files):
    session = opened(files / "mine.toml")
    session.change({'links."arm.1".mass': 7.0})
    rewrite(session, files / "parts/arm.xacro", "<robot")
    assert "arm.xacro" in session.load_error and session.scenario.robot.mass == 7
    session.viewer.step()
    assert session.viewer.time > 0
    rewrite(session, files / "parts/arm.xacro", ARM.format(inertia=1.25))
    assert not session.load_error and session.edits == {'links."arm.1".mass': 7.0}


def test_each_offer_keeps_its_changes_and_a_change_drops_the_verdict(files):
    session = opened("pendulum", files / "mine.toml")
    session.change({"duration": 0.25})
    session.open("mine.toml (your file)")
    session.cross_check()
    assert session.check and session.edits == {}
    session.tune({"omega": 3.0})
    assert session.check is None
    session.open("pendulum")
    assert session.scenario.duration == 0.25


def test_a_file_s_later_value_holds_for_a_mass_and_while_another_offer_is_open(files):
    session = opened(files / "mine.toml", "pendulum")
    session.change({'links."arm.1".mass': 3.0, "duration": 0.2, "controller.omega": 4.0})
    rewrite(session, files / "robot.xacro", ROBOT.format(mass=10))
    assert session.scenario.robot.mass == 10
    session.open("pendulum")
    (files / "mine.toml").write_text(SCENARIO.format(amplitude=0.1, omega=5))
    session.open("mine.toml (your file)")
    assert session.edits == {"duration": 0.2} and session.scenario.settings.controller["omega"] == 5


def test_a_file_that_is_saved_during_loading_or_whose_loading_is_cancelled_is_not_passed_over(files):
    during_loading = [lambda: (files / "robot.xacro").write_text(ROBOT.format(mass=40))]

    @contextmanager
    def task(title):
        yield lambda detail: "ghost" in detail and during_loading and during_loading.pop()()

    session = WorkbenchSession([given_offer(str(files / "mine.toml"), {})], 1.0, task)
    session.open(session.offer.label)
    assert session.scenario.robot.mass == 1 and session.files_changed()
    during_loading.append(lambda: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        session.reload()
    assert session.scenario.robot.mass == 1 and "cut short" in session.load_error
    session.reload()
    assert session.scenario.robot.mass == 40 and not session.load_error


def test_a_file_in_a_subfolder_that_never_loaded_is_watched(files):
    (files / "parts/arm.xacro").unlink()
    session = opened(files / "mine.toml")
    assert session.load_error and not session.viewer
    rewrite(session, files / "parts/arm.xacro", ARM.format(inertia=1))
    assert not session.load_error and session.scenario.robot.mass == 1


@pytest.mark.slow
def test_a_designed_gait_outlives_a_change_of_the_file_s_controller(tmp_path):
    path = tmp_path / "swimmer.toml"
    lw.load("purcell-swimmer").save(path)
    session = opened(path)
    session.begin_design()
    session.discard_design()
    assert session.edits == {}
    session.begin_design()
    session.design.move(0, [0.7, 0.1])
    session.end_design()
    designed = session.scenario.settings
    rewrite(session, path, path.read_text() + "omega = 0.25\n")
    assert session.scenario.settings == designed and "gait designed here stays" in session.message


@pytest.fixture
def swimmer(tmp_path):
    """A session on a file with a gait on two joints, and a function that saves the file with some keys changed."""
    path = tmp_path / "swimmer.toml"
    gait = {"kind": "sine", "joints": ["alpha1", "alpha2"], "amplitude": [0.9, 0.5], "phase": [0, 1], "omega": 3}
    scenario = lw.load("purcell-swimmer", {"controller": gait, "duration": 0.1})
    lw.load(scenario, {"links.rear.mass": 0.002}).save(path)
    session = opened(path)

    def save(keys):
        lw.load(scenario, keys).save(path)
        session.reload()

    return session, save


def test_a_reload_drops_only_the_edits_whose_values_or_joints_the_file_changed(swimmer):
    session, save = swimmer
    session.tune({"amplitude.0": 0.7})
    session.change({"links.front.mass": 0.004})
    save({"controller.amplitude.1": 0.25})  # and the table `links` is gone
    assert session.scenario.settings.controller["amplitude"] == [0.7, 0.25]
    assert session.edits == {"controller.amplitude.0": 0.7, "links.front.mass": 0.004}
    save({"controller.amplitude.1": 0.25, "controller.joints": ["alpha2", "alpha1"]})
    assert session.edits == {"links.front.mass": 0.004} and "controller.amplitude.0" in session.message


@pytest.mark.slow
def test_discarding_a_design_goes_back_to_the_tuned_gait_with_the_later_changes_of_the_robot(swimmer):
    session, save = swimmer
    session.tune({"amplitude.0": 0.7})
    tuned = session.scenario.settings.controller
    session.begin_design()
    session.design.move(0, [0.7, 0.1])
    points = session.design.points
    session.change({"controller.omega": 5.0})
    session.change({"parameters.across": 2.5, "links.front.mass": 0.004})
    save({"parameters.across": 3})
    assert "replace those set here for parameters.across" in session.message and "stays" in session.message
    assert session.design.points == pytest.approx(points) and session.scenario.settings.controller["omega"] == 5
    session.discard_design()
    assert session.scenario.settings.controller == tuned
    assert session.edits == {"controller.amplitude.0": 0.7, "links.front.mass": 0.004}


@pytest.mark.slow
def test_a_design_on_top_of_a_saved_design_stays_whole_and_optimising_keeps_a_short_step(tmp_path):
    path = tmp_path / "designed.toml"
    saved = GaitDesign(lw.load("purcell-swimmer", {"engine.time_step": 1e-4})).scenario()
    saved.save(path)
    session = opened(path)
    session.begin_design()
    session.design.move(0, [0.7, 0.1])
    points = session.design.points
    lw.load(saved, {"controller.cos.0.0": 0.1}).save(path)
    session.reload()
    assert session.design.points == pytest.approx(points) and "stays" in session.message
    session.optimise()
    assert session.scenario.settings.engine.time_step == 1e-4


def test_a_mass_of_zero_is_refused_or_keeps_its_field(shop):
    parts = [shop.link("load"), shop.joint("weld", "rotor", "load", "fixed")]
    shop.rotor({"duration": 0.1}, more=parts).save(shop.folder / "loaded.toml")
    session = opened(shop.folder / "loaded.toml")
    session.change({"links.load.mass": 0.0})
    assert mass_fields(session.scenario)["links.load.mass"] == ("load", 0)
    with pytest.raises(lw.InputError, match="mass"):
        session.change({"links.rotor.mass": 0.0})
    assert session.viewer.live and session.scenario.robot.mass == 1


def test_a_gain_that_all_joints_share_is_not_labelled_with_one_of_them():
    gait = {"kind": "sine", "amplitude": [0.9, 0.5], "omega": 3, "drive": "pid", "kp": 0.05, "kd": [0.001, 0.002]}
    scenario = lw.load("purcell-swimmer", {"controller": gait})
    labels = slider_labels(scenario, controller_sliders(scenario)).values()
    assert {"kp.0", "kd.0 (alpha1)", "kd.1 (alpha2)", "amplitude.1 (alpha2)"} <= set(labels)


def test_a_saved_run_that_was_tuned_has_no_ghost(files, monkeypatch):
    monkeypatch.chdir(files)
    session = opened("mine.toml")
    session.viewer.step()
    session.save_run()
    session.tune({"omega": 2.0})
    session.save_run()
    assert opened("mine-1.npz").viewer.ghost
    viewer = opened("mine-2.npz").viewer
    assert viewer.ghost is None and "was tuned" in viewer.note


def test_the_drawing_of_a_robot_without_mass_never_passes_for_a_run(shop, tmp_path, command):
    path = tmp_path / "bare.urdf"
    path.write_text(f'<robot name="r"><link name="a"/><link name="b"/>{shop.joint("j", "a", "b")}</robot>')
    with pytest.raises(lw.InputError, match="mass"):
        opened(path).save_run()
    status, output, _ = command("gui", path, "--web", "--port", 0, "--json", "--out", tmp_path / "run.npz")
    assert status == 2 and "final" not in output and not (tmp_path / "run.npz").exists()
    assert command("render", path, "--out", tmp_path / "bare.html")[0] == 0
    assert "with no simulation" in (tmp_path / "bare.html").read_text()


def test_only_what_is_offered_opens_and_a_refused_change_changes_nothing(files):
    session = opened("pendulum")
    viewer = session.viewer
    with pytest.raises(lw.InputError, match="not on offer"):
        session.open(str(files / "mine.toml"))
    with pytest.raises(lw.InputError, match="duration"):
        session.change({"duration": -1})
    assert session.viewer is viewer and session.edits == {}


def test_a_run_s_name_cannot_lead_a_saved_file_out_of_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    lw.simulate(replace(lw.load("pendulum", {"duration": 0.01}), name="../outside")).save("run.npz")
    opened("run.npz").save_run()
    assert sorted(path.name for path in tmp_path.rglob("*.npz")) == ["outside-1.npz", "run.npz"]
    assert not list(tmp_path.glob("*.npz"))


@pytest.mark.slow
def test_a_point_without_a_run_is_simulated_again(files, monkeypatch):
    vary = {"controller.amplitude": [0.2, 0.4], "parameters.mass": [None, 5]}
    rows = lw.sweep(lw.load(files / "mine.toml", {"parameters.mass": 9}), files / "study", vary=vary, workers=1).rows
    session = opened(files / "study")
    assert "Work in the folder of that scenario" in session.load_error
    monkeypatch.chdir(files)
    session.open(session.offer.label, 2)
    assert session.scenario.robot.mass == 1 and "no parameters.mass" in session.source_note
    session.open(session.offer.label, 3)
    assert "from the files as they are now" in session.source_note
    assert session.scenario.robot.mass == rows[3]["parameters.mass"] == 5
    session.viewer.live.play(1.0)
    assert session.viewer.live.run.positions[-1, 0] == pytest.approx(0.4 * np.sin(0.1))


def test_every_channel_of_a_run_has_labelled_curves():
    run = lw.simulate(lw.load("two-link-snake", {"duration": 0.05}))
    assert set(channel_names(run)) >= {"positions", "efforts", "rpy", *run.channels}
    assert np.array_equal(curves(run, "positions")["alpha"], run.joint("alpha"))
    assert np.array_equal(curves(run, "wheel_force")["1 link2 z"], run.channels["wheel_force"][:, 1, 2])
    assert [channel_title(name) for name in ("wheel_slip", "my_force")] == ["wheel_slip (m/s)", "my_force"]


def test_a_thinned_curve_keeps_a_peak_of_one_sample():
    curve = np.sin(np.arange(100_003) / 7.0)
    curve[[31_415, 100_001]] = 9, -9
    rows = rows_to_plot([curve], 300)
    assert len(rows) < 620 and {0, 31_415, 100_001, 100_002} <= set(rows)


def test_a_typed_number_is_used_before_a_later_click_and_only_its_last_value():
    actions, done = ActionQueue(), []
    for typed in (0, 0.2, 0.25):
        actions.post(lambda typed=typed: done.append(typed), "field", delay=60)
    assert actions.take(0) is None
    actions.post(lambda: done.append("save"))
    while action := actions.take(0):
        action()
    assert done == [0.25, "save"]
