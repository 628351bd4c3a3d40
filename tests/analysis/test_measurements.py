"""Files in the layouts of five trackers, written from motion that is known, and files with lost samples."""

import json
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.analysis.fitting.measurement import Measurement
from linkwright.analysis.fitting.reading_options import ReadingOptions

RATE = 12
LENGTH = 0.2
TIMES = np.arange(120) / RATE
LOST = [7, 40, 41]
# No marker is at its link's origin, and no pair lies along an axis.
MARKERS = {
    "middle": {"left": [-0.06, 0.03, 0.01], "right": [0.08, -0.01, 0.01]},
    "rear": {"tail": [-0.18, 0.02, 0.0]},
    "front": {"neck": [0.03, -0.02, 0.0], "nose": [0.19, 0.01, 0.02]},
}
BODIES = {
    "middle": {"trunk": [0.02, 0.01, 0.015, 0, 0, 0.6]},
    "rear": {"back": [-0.1, 0, 0.01]},
    "front": {"head": [0.1, 0, 0.01, 0.3, -0.2, 1.0]},
}


@dataclass(frozen=True)
class Swim:
    """The motion of a three-link swimmer, with the kinematics written out."""

    poses: np.ndarray
    shapes: np.ndarray

    def link(self, name):
        x, y, heading = self.poses.T
        reach, turn = {"middle": (0, 0), "rear": (-0.5, -self.shapes[:, 0]), "front": (0.5, self.shapes[:, 1])}[name]
        origin = np.column_stack([x + reach * LENGTH * np.cos(heading), y + reach * LENGTH * np.sin(heading), 0 * x])
        return np.add(origin, [0, 0, 0.4]), Rotation.from_rotvec(np.outer(heading + turn, [0, 0, 1]))

    def objects(self, placements):
        """Yield each object's name, its positions in m, and its rotations."""
        for link, places in placements.items():
            origin, rotation = self.link(link)
            for name, place in places.items():
                on_link = Rotation.from_euler("xyz", place[3:] or [0, 0, 0])
                yield name, origin + rotation.apply(place[:3]), rotation * on_link


# The heading passes π, so it wraps.
SWIM = Swim(
    np.column_stack([3 + 0.02 * TIMES, -1 + 0.03 * np.sin(TIMES), 2.5 + 0.1 * TIMES + 0.4 * np.sin(2 * TIMES)]),
    np.column_stack([np.cos(2 * TIMES), 0.8 * np.sin(2 * TIMES)]),
)


def lines(table, delimiter=",", lost=(), columns=slice(-1, None), blank=""):
    cells = np.char.mod("%.10g", table).astype(object)
    cells[list(lost), columns] = blank
    return [delimiter.join(row) for row in cells]


def repeated(names, count):
    return ",".join(name for name in names for _ in range(count))


def tracker(swim):
    names, positions, _ = zip(*swim.objects(MARKERS), strict=True)
    table = np.column_stack([TIMES, *(100 * xyz[:, :2] for xyz in positions)])
    rows = [row.replace(".", ",") + ";" for row in lines(table, ";", LOST, slice(-2, None))]
    return ["#multi:", ";" + ";;".join(names) + ";;", "t;" + "x;y;" * 5, *rows], {"columns": MARKERS, "scale": 0.01}


def motive(swim, bodies=BODIES):
    blocks = []
    for _, xyz, rotation in swim.objects(bodies):
        x, y, z, w = (rotation.as_quat() * np.where(np.arange(len(TIMES)) % 7 < 3, 1, -1)[:, None]).T
        blocks += [x, z, -y, w, 1000 * xyz[:, [0, 2, 1]] * [1, 1, -1]]
    header = [
        f"Format Version,1.23,Take Name,swim,Take Notes,,Capture Frame Rate,120.000000,Export Frame Rate,{RATE}.000000,"
        "Rotation Type,Quaternion,Length Units,Millimeters,Coordinate Space,Global",
        "",
        ",Type," + repeated(["Rigid Body"], 21),
        ",Name," + repeated(["trunk", "back", "head"], 7),
        ",ID," + repeated("123", 7),
        "," + (",Rotation" * 4 + ",Position" * 3) * 3,
        "Frame,Time (Seconds)" + ",X,Y,Z,W,X,Y,Z" * 3,
    ]
    table = np.column_stack([np.arange(len(TIMES)), TIMES.round(3), *blocks])
    return header + lines(table, ",", LOST, slice(-7, None)), {"columns": BODIES}


def vicon(swim):
    names, positions, _ = zip(*swim.objects(MARKERS), strict=True)
    frames = np.arange(len(swim.poses))
    table = np.column_stack([frames + 211, 0 * frames, 1000 * np.hstack(positions)])
    devices = ["Devices", "24", ",,Plate - Force,,", "Frame,Sub Frame,Fx,Fy,Fz", ",,N,N,N", "1,0,1,2,3", "1,1,1,2,3"]
    header = ["Trajectories", str(RATE), ",," + ",,,".join(f"Swimmer:{name}" for name in names) + ",,,"]
    header += ["Frame,Sub Frame" + ",X,Y,Z" * 5, "," + ",mm" * 15]
    return [*devices, "", *header, *lines(table, ",", LOST, slice(-3, None)), "", *devices], {"columns": MARKERS}


def vicon_objects(swim):
    blocks = [part for _, xyz, rotation in swim.objects(BODIES) for part in (rotation.as_quat(), 1000 * xyz)]
    header = [
        "Objects",
        str(RATE),
        "," + "".join(f",Global Angle {name}:{name},,,,,," for name in ("trunk", "back", "head")),
    ]
    header += ["Frame,Sub Frame" + ",RX,RY,RZ,RW,TX,TY,TZ" * 3, "," + ",,,,,mm,mm,mm" * 3]
    table = np.column_stack([np.arange(len(TIMES)) + 1, 0 * TIMES, *blocks])
    return header + lines(table, ",", LOST, slice(-7, None)), {"columns": BODIES}


QUALISYS = [f"NO_OF_FRAMES\t{len(TIMES)}", "NO_OF_CAMERAS\t6", f"FREQUENCY\t{RATE}", "NO_OF_ANALOG\t0"]
QUALISYS += ["ANALOG_FREQUENCY\t0", "DESCRIPTION\t--", "TIME_STAMP\t2024-04-15, 10:39:38.777\t4066.6613"]


def qualisys(swim):
    names, positions, _ = zip(*swim.objects(MARKERS), strict=True)
    header = [
        *QUALISYS,
        "DATA_INCLUDED\t3D",
        "\t".join(["MARKER_NAMES", *names]),
        "TRAJECTORY_TYPES" + "\tMeasured" * 5,
    ]
    return header + lines(1000 * np.hstack(positions), "\t", LOST, slice(-3, None), "0.000"), {"columns": MARKERS}


def qualisys_with_names(swim):
    rows, options = qualisys(swim)
    names = [f"{marker} {axis}" for places in MARKERS.values() for marker in places for axis in "XYZ"]
    samples = [f"{frame + 1}\t{frame / RATE:.5f}\t{row}" for frame, row in enumerate(rows[10:])]
    return [*rows[:10], "\t".join(["Frame", "Time", *names, ""]), *samples], options


def qualisys_bodies(swim):
    blocks = []
    for _, xyz, rotation in swim.objects(BODIES):
        by_columns = rotation.as_matrix().swapaxes(1, 2).reshape(-1, 9)
        table = np.column_stack([1000 * xyz, rotation.as_euler("ZYX", degrees=True), 0 * TIMES + 0.4, by_columns])
        blocks.append(lines(table, "\t", LOST, slice(None), "0.00000"))
    names = ["X", "Y", "Z", "Yaw", "Pitch", "Roll", "Residual", *(f"Rot[{entry}]" for entry in range(9))]
    header = [*QUALISYS, "DATA_INCLUDED\t6D", "BODY_NAMES\ttrunk\tback\thead", " " + "\t ".join(names)]
    return header + ["\t\t".join(row) for row in zip(*blocks, strict=True)], {"columns": BODIES}


def deeplabcut(swim):
    names, positions, _ = zip(*swim.objects(MARKERS), strict=True)
    blocks = [np.column_stack([xyz[:, :2] * [2000, -2000], 0 * TIMES + 0.99]) for xyz in positions]
    blocks[-1][LOST] += [3, -4, -0.7]  # near enough to pass for a measurement
    header = ["scorer," + repeated(["DLC_resnet50_swimMay17shuffle1_1000"], 15), "bodyparts," + repeated(names, 3)]
    rows = lines(np.column_stack([np.arange(len(TIMES)), *blocks]))
    return [*header, "coords" + ",x,y,likelihood" * 5, *rows], {"columns": MARKERS, "rate": RATE, "scale": 5e-4}


def logger(swim):
    """A log with names of its own, a reversed encoder, and a quaternion whose scalar part comes first."""
    x, y, heading = swim.poses.T
    alpha1, alpha2 = np.degrees(swim.shapes.T)
    quaternion = [np.cos(heading / 2), 0 * x, 0 * x, np.sin(heading / 2)]
    table = np.column_stack([1000 * TIMES + 500, 100 * x, 100 * y, *quaternion, -alpha1, alpha2])
    header = ["Tank trial 4", "Length units: centimetres", "", "stamp,x,y,q0,q1,q2,q3,enc A,alpha2 (Degrees)"]
    columns = {"time": "stamp (ms)", "alpha1": "-enc A (deg)", "qw": "q0", "qx": "q1", "qy": "q2", "qz": "q3"}
    return header + lines(table, ",", LOST, blank="NaN"), {"columns": columns}


LAYOUTS = [tracker, motive, vicon, vicon_objects, qualisys, qualisys_with_names, qualisys_bodies, deeplabcut, logger]


@cache
def swimmer():
    return lw.load("purcell-swimmer", {"parameters.length": LENGTH})


@cache
def pendulum():
    return lw.load("pendulum")


@pytest.fixture
def save(tmp_path):
    def save(rows):
        (tmp_path / "data.csv").write_text("\r\n".join(rows) + "\r\n", "utf-8")
        return tmp_path / "data.csv"

    return save


def measure(scenario, path, **options):
    return Measurement(scenario, path, ReadingOptions(**options))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_motion_that_was_written(save, layout):
    rows, options = layout(SWIM)
    measurement = measure(swimmer(), save(rows), **options)
    (stretch,) = measurement.stretches
    assert measurement.samples == {"used": 117, "lost": 3, "unused": 0}
    assert measurement.doubts(swimmer()) == []
    for found, written in ((stretch.times, TIMES), (stretch.poses, SWIM.poses), (stretch.shapes, SWIM.shapes)):
        assert_allclose(found, np.delete(written, LOST, axis=0), atol=1e-6)


def without(rows, index):
    return rows[:index] + rows[index + 1 :]


def replaced(old, new):
    return lambda rows: [row.replace(old, new) for row in rows]


def exchanged_at(index):
    def exchange(rows):
        cells = rows[index].split("\t")
        return [*rows[:index], "\t".join(cells[:9] + cells[12:] + cells[9:12]), *rows[index + 1 :]]

    return exchange


JOINTS = {"alpha1": "back Rotation Y", "alpha2": "head Position X"}


@pytest.mark.parametrize(
    ("layout", "change", "options", "cause"),
    [
        (deeplabcut, list, {"rate": None, "scale": None}, r"states no rate; give `rate`.*\n.*give `scale`"),
        (deeplabcut, list, {"scale": 1e-3}, "'middle' has its markers 2 times as far apart"),
        (deeplabcut, list, {"up": "y"}, "does not turn in the plane"),
        (deeplabcut, list, {"min_likelihood": 1}, r"0 rows that are complete, and 120 lost \('left' is lost most"),
        (deeplabcut, list, {"columns": {"x": "left x"}}, "'left x': is in pixels"),
        (tracker, list, {"scale": None}, "100 times as far apart"),
        (tracker, list, {"rate": 240}, "not a rate of 240 Hz"),
        (motive, list, {"up": "z"}, "'middle' is tilted by"),
        (motive, list, {"columns": {"middle": BODIES["middle"], **JOINTS}}, "'.*back Rotation Y': is one part of a"),
        (motive, list, {"columns": {"x": "trunk Position X"}}, "its y axis points up"),
        (motive, list, {"columns": {"middle": {"trunc": [0, 0, 0]}}}, "did you mean 'trunk'.* trunk, back, head"),
        (motive, replaced("X,Y,Z,W", "W,X,Y,Z"), {}, "tilted by .* order of the quaternion"),
        (motive, replaced("Millimeters", "Cubits"), {}, "unknown unit 'cubits'"),
        (vicon, list, {"rate": 100}, "states a rate of 12 Hz, not 100"),
        (vicon, list, {"scale": 1e-3}, "leave `scale` out"),
        (vicon, list, {"up": "y"}, "link 'middle' .*`up`"),
        (vicon, lambda rows: [*rows, "", *rows], {}, "lines 12 and 154 each start a table"),
        (vicon, list, {"columns": {"middle": MARKERS["middle"], "alpha1": "Fx"}}, "all the columns must be in one"),
        (vicon, list, {"columns": MARKERS | {"middle": {"left": [0, 0, 0]}}}, "has only the marker 'left'"),
        (vicon, list, {"columns": MARKERS | {"rear": {"tail": [-0.1, 0, 0]}}}, "0.1811 m from its joint's axis"),
        (vicon, list, {"columns": MARKERS | {"rear": {"tail": [0.18, 0.02, 0]}}}, "'alpha1' outside its limits"),
        (vicon, list, {"columns": MARKERS | {"alpha1": "tail X"}}, "'alpha1' would not be used"),
        (qualisys, lambda rows: without(rows, 50), {}, "119 rows for its 120 frames"),
        (qualisys, replaced("\tnose", ""), {}, "15 columns have no names"),
        (logger, replaced("Length units: centimetres", "All in cm"), {}, "'x': .* title mentions 'cm'.*\n.*'y'"),
        (logger, replaced("enc A", "enc A [rad]"), {}, "both rad and deg"),
        (logger, replaced("NaN", "ERR"), {}, "line 12 holds 'ERR'"),
        (logger, list, {"columns": {"alpha": "a", "middle": "b"}, "rate": 0}, "rate: .*\n.*'alpha'.*\n.*link 'middle'"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(save, layout, change, options, cause):
    rows, right_options = layout(SWIM)
    with pytest.raises(lw.InputError, match=cause):
        lw.fit(swimmer(), save(change(rows)), **right_options | options)


def test_markers_that_jump_are_lost_and_exchanged_ones_are_refused(save):
    rows, options = qualisys(SWIM)
    rows[30] = rows[30].rpartition("\t")[0].rpartition("\t")[0] + "\t900\t400"
    assert measure(swimmer(), save(rows), **options).samples["lost"] == 4
    with pytest.raises(lw.InputError, match="line 61: a link turns round"):
        measure(swimmer(), save(exchanged_at(60)(rows)), columns=MARKERS)


def test_a_wrong_axis_place_or_dimension_is_noticed(save):
    rows, _ = motive(SWIM)
    gentle = Swim(SWIM.poses * [1, 1, 0] + np.outer(np.sin(TIMES), [0, 0, 0.15]), 0.1 * SWIM.shapes)
    upright = {link: {name: place[:3]} for link, places in BODIES.items() for name, place in places.items()}
    with pytest.raises(lw.InputError, match=r"'middle' swings by .* out of the plane"):
        measure(swimmer(), save(motive(gentle, upright)[0]), columns=upright, up="z")
    askew = BODIES | {"middle": {"trunk": [0.02, 0.01, 0.015]}}
    assert "put joint 'alpha1' in places" in measure(swimmer(), save(rows), columns=askew).doubts(swimmer())[0]
    longer = lw.load(swimmer(), {"parameters.middle_length": 1.05 * LENGTH})
    assert "fit again" in measure(swimmer(), save(vicon(SWIM)[0]), columns=MARKERS).doubts(longer)[0]


def swing(times, length=0.62):
    """The angle of a pendulum that is released from 0.5 rad."""

    def rates(_, state):
        return state[1], -9.81 / length * np.sin(state[0])

    return solve_ivp(rates, (0, times[-1]), [0.5, 0], "DOP853", t_eval=times, rtol=1e-9, atol=1e-9).y[0]


def test_a_pendulum_seen_from_the_side_needs_no_angle_column(save):
    angles = swing(TIMES)
    bob = 0.62 * np.column_stack([np.sin(angles), -np.cos(angles)])
    columns = {"bob": {"mass_A": [0, 0, -0.62]}}
    path = save(["mass_A", "t\tx\ty", *lines(np.column_stack([TIMES, bob]), "\t")])
    assert_allclose(measure(pendulum(), path, columns=columns, up="y").stretches[0].shapes[:, 0], angles, atol=1e-8)
    with pytest.raises(lw.InputError, match="y for a view from the side"):
        measure(pendulum(), path, columns=columns)

    # In a laboratory, the pendulum hangs somewhere else and swings in another plane.
    turned = Rotation.from_rotvec([0, 0, 0.5])
    points = [np.insert(bob, 1, 0, axis=1), np.tile([0, 0.1, 0], (120, 1)), np.tile([0, -0.1, 0], (120, 1))]
    table = np.column_stack([TIMES, *(np.add(turned.apply(xyz), [1, 2, 1.5]) for xyz in points)])
    path = save(
        [",".join(["t", *(f"{name}.{axis}" for name in ("mass_A", "a", "b") for axis in "xyz")]), *lines(table)]
    )
    axle = {"a": [0, 0.1, 0], "b": [0, -0.1, 0]}
    assert_allclose(
        measure(pendulum(), path, columns=columns | {"pivot": axle}).stretches[0].shapes.T[0], angles, atol=1e-8
    )
    with pytest.raises(lw.InputError, match="out of the plane that it turns in"):
        measure(pendulum(), path, columns=columns | {"pivot": {"a": axle["a"]}})


def test_a_slide_is_found_from_a_marker_on_a_fixed_bracket(save, tmp_path):
    mass = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
    (tmp_path / "rail.urdf").write_text(
        f"""<robot name="rail"><link name="base"/><link name="cart">{mass}</link><link name="bracket"/>
        <joint name="s" type="prismatic"><parent link="base"/><child link="cart"/><axis xyz="0 1 0"/>
        <limit lower="-1" upper="1" effort="1" velocity="1"/></joint>
        <joint name="f" type="fixed"><parent link="cart"/><child link="bracket"/>
        <origin xyz="0 0.1 0" rpy="0 0 {np.pi / 2}"/></joint></robot>"""
    )
    rail = lw.load(tmp_path / "rail.urdf", {"world.base": "fixed", "world.ground": False})
    travel = 0.3 * np.sin(TIMES)
    path = save(["t,dot x,dot y", *lines(np.column_stack([TIMES, 0 * TIMES, travel + 0.1 + 0.05]))])
    found = measure(rail, path, columns={"bracket": {"dot": [0.05, 0, 0]}})
    assert_allclose(found.stretches[0].shapes[:, 0], travel, atol=1e-8)


def test_sub_frames_count_at_the_stated_rate(save):
    table = np.column_stack([np.arange(120) // 4 + 1, np.arange(120) % 4, np.degrees(swing(TIMES))])
    path = save(["Devices", str(RATE), ",,Goniometer", "Frame,Sub Frame,swing", ",,deg", *lines(table)])
    (stretch,) = measure(pendulum(), path).stretches
    assert_allclose([stretch.times, stretch.shapes[:, 0]], [TIMES, swing(TIMES)], atol=1e-8)


@pytest.mark.parametrize(
    ("lost", "stretches", "unused"),
    [([0, 70, 119], 1, 0), (np.r_[50:70], 2, 0), (np.r_[40:50, 60:70], 2, 10), (np.r_[3:119:3], 1, 0)],
)
def test_removed_rows_count_as_empty_ones_do(save, lost, stretches, unused):
    table = np.column_stack([TIMES.round(4), swing(TIMES)])
    emptied = measure(pendulum(), save(["t,swing", *lines(table, lost=lost)]))
    assert emptied.samples == {"used": 120 - len(lost) - unused, "lost": len(lost), "unused": unused}
    inside = [row for row in lost if 0 < row < 119]
    removed = measure(pendulum(), save(["t,swing", *lines(np.delete(table, inside, axis=0))]))
    assert (removed.samples["lost"], len(removed.stretches), len(emptied.stretches)) == (len(inside), *[stretches] * 2)


def test_uneven_times_are_not_lost_samples(save):
    times = np.r_[0, np.cumsum(np.random.default_rng(0).uniform(0.02, 0.09, 99))]
    found = measure(pendulum(), save(["t,swing", *lines(np.column_stack([times, swing(times)]))]))
    assert (found.samples["lost"], found.notes) == (0, [])


def test_an_angle_is_not_unwrapped_across_a_gap_that_could_hide_a_turn(save):
    angles = 20 * TIMES  # 1.7 rad a sample, so one lost sample makes it seem to turn back
    path = save(["t,swing", *lines(np.column_stack([TIMES, angles % (2 * np.pi)]), lost=[60])])
    steps = [np.diff(stretch.shapes[:, 0]) for stretch in measure(pendulum(), path).stretches]
    assert_allclose(np.concatenate(steps), np.full(117, 20 / RATE), atol=1e-7)


def test_the_command_fits_a_titled_file_with_lost_samples_and_reports_them(save, command, tmp_path):
    times = np.arange(90) / 30
    rows = lines(np.column_stack([times, np.degrees(swing(times))]), "\t", lost=[5])
    path = save(["<b>bob", "Time (Seconds)\t<i>angle", *rows[:40], *rows[50:]])
    flags = ["--parameter", "length", "--column", "swing=<i>angle (degrees)", "--set", "parameters.length=0.63"]
    status, out, err = command("fit", "pendulum", path, *flags, "--json", "--out", tmp_path / "fit.html")
    result = json.loads(out)
    assert (status, result["parameters"], result["doubts"]) == (0, {"length": pytest.approx(0.62, rel=1e-4)}, [])
    assert result["samples"] == {"used": 79, "lost": 11, "unused": 0}
    assert result["held_out"]["joint_error"] < 1e-3
    for text in (err, " ".join(result["notes"]), (tmp_path / "fit.html").read_text()):
        assert "skipped 11 lost samples of 90" in text and "1 long gap, the first from 1.3 to 1.667 s" in text


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("swing", "has no source"),
        ("bob={a=[0,0", "not a TOML table"),
        ("bob={a=[0,0]}", "give 3 finite numbers"),
        ('bob={"mass A"=[0,0,-1]}', "unknown marker or rigid body 'mass A'"),
    ],
)
def test_a_wrong_column_flag_is_explained(save, command, column, cause):
    status, _, err = command("fit", "pendulum", save(["t,a x,a y", "0,0,1", "0.1,0,1"]), "--column", column)
    assert status == 2 and cause in err


def engine_swim(across):
    keys = {"parameters.across": across, "start.rpy": [0, 0, 2.5], "start.xyz": [3, -1], "duration": 6.5}
    keys |= {"controller.omega": 2, "engine.time_step": 1 / RATE / 20, "engine.record_every": 20}
    run = lw.simulate(lw.load(swimmer(), keys))
    return Swim(run.planar, run.positions)


@pytest.mark.slow
def test_a_drag_ratio_is_recovered_from_markers_that_were_hidden_for_part_of_a_stroke(save):
    rows, options = vicon(engine_swim(across=1.7))
    result = lw.fit(swimmer(), save(rows[:44] + rows[60:]), ["across"], **options)
    assert result.parameters["across"] == pytest.approx(1.7, rel=0.02)
    assert (result.samples, result.doubts) == ({"used": 62, "lost": 17, "unused": 0}, ())


def test_a_connection_is_learned_from_both_sides_of_a_gap_and_not_from_within(save):
    shapes = SWIM.shapes
    x = 0.05 * shapes[:, 0] - 0.02 * shapes[:, 1] + np.where(TIMES > 5, 0.7, 0)  # it is carried away while hidden
    table = np.column_stack([TIMES, x * np.cos(2), x * np.sin(2), 0 * x + 2, shapes])
    result = lw.fit(swimmer(), save(["t,x,y,theta,alpha1,alpha2", *lines(table, lost=range(55, 70))]))
    assert_allclose(result.connection([0.6, 0.64]), [[-0.05, 0.02], [0, 0], [0, 0]], atol=1e-3)
    assert result.held_out["position_error"] < 1e-4


def framed(*titles):
    return [*titles, "frame\tswing", *lines(np.column_stack([np.arange(120), np.sin(TIMES)]), "\t")]


@pytest.mark.parametrize(
    ("titles", "options", "is_noted"),
    [
        (["Frequency\t2", "Sample rate\t12"], {}, False),
        (["Frequency\t12"], {}, True),
        (["Frequency\t2"], {"rate": 12}, False),
        (["Sample rate\t0.012\tkHz"], {}, False),
        (["Sample rate (kHz): 0.012"], {}, False),
        (["Frame rate: 12 fps", "Sample rate: 1 kHz"], {"rate": 12}, False),
    ],
)
def test_the_rate_is_that_of_the_frames(save, titles, options, is_noted):
    found = measure(pendulum(), save(framed(*titles)), **options)
    assert_allclose(found.stretches[0].times, TIMES)
    assert any("taken to be the frame rate" in note for note in found.notes) == is_noted


@pytest.mark.parametrize("titles", [["fps: 12", "Sample rate: 1000"], ["Sample rate: 1,000 Hz"], ["fps\t29\t97"]])
def test_an_ambiguous_rate_is_asked_for(save, titles):
    with pytest.raises(lw.InputError, match="give `rate`"):
        measure(pendulum(), save(framed(*titles)))


def test_a_nominal_rate_replaces_only_times_that_were_rounded(save):
    for times, expected in ((TIMES.round(2), TIMES), (1.005 * TIMES, 1.005 * TIMES)):
        rows = lines(np.column_stack([np.arange(120), times, np.sin(TIMES)]))
        found = measure(pendulum(), save(["Frame rate,12", "frame,time,swing", *rows]))
        assert_allclose(found.stretches[0].times, expected, atol=1e-8)


def test_zeros_for_a_lost_body_are_lost_and_other_leaps_are_doubted(save):
    quaternions = Rotation.from_rotvec(np.outer(SWIM.poses[:, 2] - 2.5, [0, 0, 1])).as_quat()
    table = np.column_stack([TIMES, SWIM.shapes, SWIM.poses[:, :2], quaternions])
    header = "t,alpha1,alpha2,b x,b y,b qx,b qy,b qz,b qw"
    columns = {"middle": {"b": [0, 0, 0]}}
    from_origin = table - np.r_[0, 0, 0, table[0, 3:5], 0, 0, 0, 0]
    assert measure(swimmer(), save([header, *lines(from_origin)]), columns=columns).samples["lost"] == 0
    table[LOST, 3:] = [0, 0, 0, 0, 0, 1]
    found = measure(swimmer(), save([header, *lines(table)]), columns=columns)
    assert (found.samples["lost"], found.doubts(swimmer())) == (3, [])

    table = np.column_stack([TIMES, SWIM.shapes, SWIM.poses])
    table[LOST, 3:5] = 0
    (doubt,) = measure(swimmer(), save(["t,alpha1,alpha2,x_m,y_m,theta", *lines(table)])).doubts(swimmer())
    assert "first on line 9" in doubt


def test_noise_impacts_and_steps_are_not_leaps(save):
    noise = np.random.default_rng(0).normal(0, 0.05, 120)
    for angles in (np.sin(TIMES) + noise, np.abs(np.sin(2 * TIMES)), np.sign(np.sin(TIMES)) + noise / 50):
        path = save(["t,swing", *lines(np.column_stack([TIMES, angles]))])
        assert measure(pendulum(), path).doubts(pendulum()) == []


def test_a_title_in_feet_is_not_taken_for_metres(save):
    rows = ["t,alpha1,alpha2,x,y,theta", *lines(np.column_stack([TIMES, SWIM.shapes, SWIM.poses]))]
    assert measure(swimmer(), save(["Robot with two feet", *rows])).samples["used"] == 120
    with pytest.raises(lw.InputError, match="a title mentions 'feet'"):
        measure(swimmer(), save(["All lengths in feet", *rows]))


def test_a_degree_sign_in_the_cells_is_their_unit(save):
    rows = [f"{time:.6f}\t{3 * np.sin(time):.6f}°".replace(".", ",") for time in TIMES]
    found = measure(pendulum(), save(["t\tswing", *rows]))
    assert_allclose(found.stretches[0].shapes[:, 0], np.radians(3 * np.sin(TIMES)), atol=1e-7)
    with pytest.raises(lw.InputError, match="both rad and °"):
        measure(pendulum(), save(["t\tswing (rad)", *rows]))


@pytest.mark.parametrize(("header", "name"), [("t,x1,y1", "1"), ("t,x_tip (m),y_tip (m)", "tip")])
def test_a_marker_can_be_named_after_its_axis(save, header, name):
    angles = 1.2 * np.sin(TIMES)
    table = np.column_stack([TIMES, np.sin(angles), -np.cos(angles)])
    options = {"columns": {"bob": {name: [0, 0, -1]}}, "up": "y"}
    path = save([header, *lines(table)])
    assert_allclose(measure(pendulum(), path, **options).stretches[0].shapes[:, 0], angles, atol=1e-8)
    with pytest.raises(lw.InputError, match=f"choose from {name}"):
        measure(pendulum(), path, columns={"bob": {"nose": [0, 0, -1]}})
    with pytest.raises(lw.InputError, match="axis that varies by"):
        measure(pendulum(), save([header, *lines(np.add(table, [0, 0.1, 0]))]), **options)


def test_a_quoted_time_header_is_the_clock(save):
    rows = [f"{row},frame" for row in lines(np.column_stack([TIMES, np.sin(TIMES)]))]
    assert measure(pendulum(), save(["'time,swing,kind", *rows])).samples == {"used": 120, "lost": 0, "unused": 0}
