"""Walkers of other builds than the built-ins, as scenarios."""

import numpy as np

import linkwright as lw

CORNERS = {"fl": (1, 1), "rl": (-1, 1), "rr": (-1, -1), "fr": (1, -1)}
HALF_LENGTH, HALF_WIDTH, HEIGHT, RADIUS = 0.15, 0.1, 0.05, 0.01
BODY_MASS, RIDER_MASS, LEG_MASS = 1.0, 1.0, 0.02


def _link(name, mass, inside=""):
    moment = mass * 2e-3
    inertia = f'<inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/>'
    return f'<link name="{name}"><inertial><mass value="{mass}"/>{inertia}</inertial>{inside}</link>'


def _joint(name, parent, child, axis, xyz="0 0 0", kind="prismatic"):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/>'
        f'<axis xyz="{axis}"/><limit lower="-1" upper="1" effort="0" velocity="0"/></joint>'
    )


def foot(link, xyz, radius=RADIUS, forward=0.7, backward=0.7, sideways=0.7, yaw=0.0):
    friction = f'forward="{forward}" backward="{backward}" sideways="{sideways}" yaw="{yaw}"'
    return f'<foot link="{link}" xyz="{xyz}" radius="{radius}" {friction}/>'


def _load(folder, parts, tags, keys):
    path = folder / "walker.urdf"
    path.write_text(f'<robot name="walker">{"".join(parts)}<linkwright>{"".join(tags)}</linkwright></robot>')
    return lw.load(path, {"world.base": "free", "theory.inertia": False, "engine.time_step": 0.004} | keys)


def quadruped(folder, keys, sprawled=False, belly="", **feet):
    """A body with a rider that slides along x and y, on four legs with a joint that steps and one that lifts.

    The legs' joints are sliders along x and z or, if `sprawled`, hinges as on the hexapod.
    """
    parts = [_link("body", BODY_MASS, belly), _link("rail", LEG_MASS), _link("rider", RIDER_MASS)]
    parts += [_joint("x", "body", "rail", "1 0 0"), _joint("y", "rail", "rider", "0 1 0")]
    tags = []
    for name, (end, side) in CORNERS.items():
        reach = 0.06 * side * sprawled
        hip = f"{end * HALF_LENGTH} {side * HALF_WIDTH - reach} 0"
        kind, step, lift = ("revolute", f"0 0 {-side}", f"{side} 0 0") if sprawled else ("prismatic", "1 0 0", "0 0 1")
        parts += [_link(f"{name}_hip", LEG_MASS), _joint(f"{name}_step", "body", f"{name}_hip", step, hip, kind)]
        parts += [_link(name, LEG_MASS), _joint(f"{name}_lift", f"{name}_hip", name, lift, kind=kind)]
        tags.append(foot(name, f"0 {reach} {-HEIGHT}", **feet))
    return _load(folder, parts, tags, keys)


JOINTS = ["x", "y", *(f"{name}_step" for name in CORNERS), *(f"{name}_lift" for name in CORNERS)]


def crawl(step=0.04, period=12.0):
    """The keys of a gait in which no foot slips: the rider moves away from each leg in turn, which then steps."""
    points = [np.zeros(len(JOINTS))]

    def move(**changes):
        points.append(np.array([changes.get(name, value) for name, value in zip(JOINTS, points[-1], strict=True)]))

    for name, (end, side) in CORNERS.items():
        move(x=-0.12 * end, y=-0.08 * side)
        move(**{f"{name}_lift": 0.01, f"{name}_step": step / 2})
        move(**{f"{name}_lift": 0.0, f"{name}_step": step})
    points.append(points[0])
    times = np.linspace(0, period, len(points)).tolist()
    controller = {"kind": "waypoints", "joints": JOINTS, "points": np.array(points).tolist(), "times": times}
    return {"duration": period, "controller": controller | {"repeat": True}}


def scuffle(period=8.0):
    """The keys of a gait for sprawled legs, in which feet must slip. The rider circles opposite the leg that is up."""
    lags = np.pi / 4 + np.pi / 2 * np.arange(4)
    cos = [[-0.1, 0, *(-0.3 * np.sin(lags)), 0, 0, 0, 0]]
    sin = [[0, -0.07, *(0.3 * np.cos(lags)), 0, 0, 0, 0], [0] * 6 + [0.06, -0.06, 0.06, -0.06]]
    controller = {"kind": "fourier", "joints": JOINTS, "omega": 2 * np.pi / period, "cos": cos, "sin": sin}
    return {"duration": period, "controller": controller}


def ramp(duration, **targets):
    """The keys that move some of the quadruped's joints at constant speeds from zero to their targets."""
    speeds = [targets.get(name, 0.0) / duration for name in JOINTS]
    return {
        "duration": duration,
        "controller": {"kind": "step", "drive": "velocity", "joints": JOINTS, "target": speeds},
    }


def shuffler(folder, tags, keys=None):
    """Two equal links, "back" and "front", 0.2 m apart on a slider that goes out and in by 0.04 m."""
    parts = [_link("back", 1.0), _link("front", 1.0), _joint("slide", "back", "front", "1 0 0", "0.2 0 0")]
    controller = {"kind": "fourier", "joints": ["slide"], "omega": np.pi / 4, "offset": [0.02], "cos": [[-0.02]]}
    return _load(folder, parts, tags, {"duration": 8.0, "controller": controller} | (keys or {}))


def pairs(back, front):
    """The tags of two feet under each of the shuffler's links, from the keywords of `foot` for each link."""
    return [
        foot(link, f"0 {y} -0.02", **keys) for link, keys in (("back", back), ("front", front)) for y in (0.1, -0.1)
    ]


def spoked(folder, spoke):
    """Six legs that each turn once about y, in two tripods that are half a turn apart."""
    parts, tags, angles = [_link("body", BODY_MASS)], [], {}
    for index, (x, y) in enumerate([(0.15, 0.1), (0, 0.14), (-0.15, 0.1), (0.15, -0.1), (0, -0.14), (-0.15, -0.1)]):
        leg, hip = f"leg{index}", f"hip{index}"
        parts += [_link(leg, LEG_MASS), _joint(hip, "body", leg, "0 1 0", f"{x} {y} 0", "continuous")]
        tags.append(foot(leg, f"0 0 {-spoke}"))
        angles[hip] = np.pi * (index % 2)
    controller = {"kind": "step", "drive": "velocity", "joints": list(angles), "target": [np.pi / 4] * 6}
    return _load(folder, parts, tags, {"duration": 8.0, "start.joints": angles, "controller": controller})
