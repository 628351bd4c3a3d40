"""A robot's xacro arguments and notes survive variation, saving and sweeps."""

import pytest

import linkwright as lw

ARM = """<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="mass" default="1"/>
  <xacro:arg name="offset" default="0.2"/>
  <link name="world"/>
  <link name="arm">
    <inertial>
      <origin xyz="$(arg offset) 0 0"/><mass value="$(arg mass)"/>
      <inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="j" type="continuous">
    <parent link="world"/><child link="arm"/><axis xyz="0 1 0"/><joint_properties friction="0"/>
  </joint>
</robot>"""


@pytest.fixture
def arm(tmp_path):
    """One of its notes comes from reading the file, and one from what is assumed for a bare robot."""
    (tmp_path / "arm.xacro").write_text(ARM)
    scenario = lw.load(tmp_path / "arm.xacro", {"duration": 0.01})
    assert [note.split()[0] for note in scenario.notes] == ["skipped", "fixed"]
    return scenario


def test_a_variation_keeps_the_notes_that_still_hold(arm):
    assert lw.load(arm, {"parameters.mass": 2}).notes == arm.notes
    assert lw.load(arm, {"world.gravity": [0, 0, -1]}).notes == arm.notes
    assert not any("no ground" in note for note in lw.load(arm, {"world.ground": True}).notes)


def test_a_saved_run_keeps_its_notes_and_the_arguments_of_both_robots(arm, tmp_path):
    lw.simulate(lw.load(arm, {"engine.parameters.mass": 3})).save(tmp_path / "run.npz")
    scenario = lw.load_run(tmp_path / "run.npz").scenario
    assert scenario.notes == arm.notes
    assert dict(scenario.robot.arguments) == {"mass": "1", "offset": "0.2"}
    assert dict(scenario.engine_robot.arguments) == {"mass": "3", "offset": "0.2"}


@pytest.mark.slow
def test_the_runs_of_a_sweep_keep_their_arguments_and_notes(arm, tmp_path):
    result = lw.sweep(arm, tmp_path / "out", vary={"parameters.mass": [2, 3]}, trajectories=True, workers=1)
    for row, mass in zip(result.rows, "23", strict=True):
        scenario = result.trajectory(row).scenario
        assert dict(scenario.robot.arguments) == {"mass": mass, "offset": "0.2"}
        assert scenario.notes == arm.notes
