"""Why a robot's rolling wheels cannot all roll, from where their axles point. States are in the ground's axes."""

from dataclasses import replace

import numpy as np

from linkwright.core.rotations import rotate
from linkwright.elements import Rolling
from linkwright.robots.ground import lowest_point
from linkwright.robots.kinematics import RobotState, link_frames
from linkwright.robots.plant import Plant
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.robots.wheels import spin_joint

_NEARLY_ALIGNED = 1e-2  # robot sizes; parallel axles this near each other were meant to be one
_FLAT = 1e-2  # rad; a wheel whose axle is this near the vertical lies on its side


def why_wheels_skid(plant: Plant, posture: RobotState, aligned: float = 1e-9) -> str | None:
    """Return what in the layout of the wheels makes them skid in this posture, or None if they could all roll.

    Wheels can roll together only about a point that lies on all their axle lines. Those that a passive joint can swing
    sideways, such as a caster's or a trailer's, turn to suit the others, and are left out. Lines that miss by less than
    `aligned`, in rad or robot sizes, count as parallel, or as meeting.
    """
    robot = plant.robot
    if not robot.tagged(Rolling):
        return None
    size = typical_length(robot)
    passive = [column for column, name in enumerate(robot.independent) if name not in plant.joints]
    unit_speeds = (robot.gearing[0] * joint_scales(robot, size)[:, None]).T
    at_rest = replace(posture.root, velocity=np.zeros(3), angular_velocity=np.zeros(3))
    frames = dict(zip(robot.link_names, link_frames(robot, at_rest, posture.positions, unit_speeds), strict=True))
    links, axles, points = [], [], []
    can_steer = False
    for wheel in robot.tagged(Rolling):
        if joint := spin_joint(robot, wheel.link):
            axle = rotate(frames[joint.child].rotation, joint.axis) * (1, 1, 0)
            point = lowest_point(wheel, frames[wheel.link])
            swings = np.any(np.abs(frames[wheel.link].velocity_at(point)[passive] @ axle) > _NEARLY_ALIGNED * size)
            if np.linalg.norm(axle) > _FLAT and not swings:
                can_steer |= bool(np.any(np.abs(frames[joint.parent].angular_velocity[..., 2]) > 0.5))
                links.append(f"'{wheel.link}'")
                axles.append(complex(*axle[:2]) / np.linalg.norm(axle))
                points.append(complex(*point[:2]))
    if len(links) < 2:
        return None

    directions = np.array(axles)
    offsets = (np.array(points) - np.mean(points)) / size
    wheels = f"the axles of the wheels on {', '.join(links)}"
    if np.abs((directions / directions[0]).imag).max() < aligned:
        spread = np.ptp((offsets / directions[0]).imag)
        if spread < aligned or can_steer:
            return None
        if spread < _NEARLY_ALIGNED:
            return (
                f"{wheels} miss one line by {spread * size:.1g} m, so they must slip sideways for the robot to turn; "
                "if that comes from a rounded angle in the file, such as 1.57, give it more digits"
            )
        return (
            f"{wheels} are parallel and {spread * size:.3g} m apart, so they must slip sideways for the robot to "
            "turn (skid steering)"
        )
    sideways_speeds = np.column_stack([directions.real, directions.imag, (directions * offsets.conj()).imag])
    miss = np.linalg.svd(sideways_speeds, compute_uv=False)[2:].sum()
    if miss < aligned:
        return None
    return (
        f"{wheels} do not point at one centre of turning, as Ackermann steering would have them; they miss it by about "
        f"{miss:.1g} rad, so some wheel must slip whenever the robot moves"
    )


def skidding_notes(plant: Plant, posture: RobotState) -> list[str]:
    """Warn of wheels that will skid with the default friction, which is meant for those that never do."""
    has_default = any("friction" not in wheel.model_fields_set for wheel in plant.robot.tagged(Rolling))
    if has_default and (layout := why_wheels_skid(plant, posture, aligned=1e-4)):
        return [
            f"{layout}. At the default friction of 10 they would hop, so give each <rolling> tag its tyre's friction"
        ]
    return []


def wheel_lying_flat(plant: Plant, posture: RobotState) -> str | None:
    """Return the link of a rolling wheel that lies on its side, where it has no single point of contact."""
    frames = dict(zip(plant.robot.link_names, posture.frames(plant.robot), strict=True))
    for wheel in plant.robot.tagged(Rolling):
        if wheel.axis and np.hypot(*rotate(frames[wheel.link].rotation, wheel.axis)[:2]) < _FLAT:
            return wheel.link
    return None
