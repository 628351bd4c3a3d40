"""Why the integrator could not go on, in words."""

from linkwright.core.arrays import Array
from linkwright.mechanics.model import Model, unpack_state
from linkwright.robots.skidding import wheel_lying_flat, why_wheels_skid
from linkwright.scenario import Scenario
from linkwright.theory.rollout import IntegrationStalled
from linkwright.theory.scope import walking_remedy


def _why_rolling_stalls(scenario: Scenario, stall: IntegrationStalled, state: Array) -> str | None:
    """Say why a robot's rolling wheels stopped the integrator, or return None if they are not the cause."""
    plant = scenario.plant
    posture = plant.in_ground_axes(unpack_state(scenario.robot, state))
    if link := wheel_lying_flat(plant, posture):
        return f"the wheel on link '{link}' has fallen flat"
    if not scenario.free_base and stall.guard_vanished:
        return 'its base is fixed, so they must slip, unless you set world.base = "free" or world.ground = false'
    if layout := why_wheels_skid(plant, posture):
        return layout
    if stall.guard_vanished and len(scenario.prescribed) > 1:
        names = ", ".join(f"'{name}'" for name in scenario.prescribed)
        return f"no motion of the robot fits the speeds of all of the joints {names}, so some wheel must slip or lift"
    return "no motion suits all of their axles, so some wheel must slip or lift" if stall.guard_vanished else None


def stall_message(scenario: Scenario, model: Model, stall: IntegrationStalled, time: float, state: Array) -> str:
    """Say when and in what shape the integrator stalled, the likely cause, and a remedy."""
    positions = state[model.layout.joint_positions].round(9) + 0.0  # adding 0.0 turns −0.0 into 0.0
    shape = ", ".join(f"{name} = {value:.6g}" for name, value in zip(model.joints, positions, strict=True))
    where = f"at t = {time:.6g} s"
    if shape:
        where += f" ({shape})"
    if model.rows_of("rolling") and (cause := _why_rolling_stalls(scenario, stall, state)):
        return f"{scenario.name}: its wheels cannot all roll at t = {round(time, 4):g} s: {cause}; use the engine"
    if not stall.guard_vanished:
        remedy = "check the masses and forces"
        if model.has_user_elements:
            remedy += ", and round off any element's law that switches without end, as dry friction does at rest"
        return f"{scenario.name}: the equations become too stiff or unbounded {where}; {remedy}"
    if user_rows := model.rows_of("user"):
        names = ", ".join(dict.fromkeys(model.rows[row].link for row in user_rows))
        return (
            f"{scenario.name}: the constraints of {names} cannot all hold {where}, together with the robot's own and "
            "its prescribed joints; remove one, or leave a joint passive"
        )
    axle_rows = model.rows_of("lateral")
    links = model.quoted_links(axle_rows or range(len(model.rows)))
    if model.rows_of("loop") and not axle_rows:
        return (
            f"{scenario.name}: the loops on {links} cannot follow the prescribed joints {where}: this is a singular "
            "pose, or more joints are prescribed than the linkage has freedoms; shorten the stroke, or drive fewer"
        )
    if axle_rows and not scenario.free_base:
        return f"{scenario.name}: the wheels on {links} and the fixed base lock the robot {where}; free the base"
    if len(axle_rows) > 3:
        return (
            f"{scenario.name}: the wheels on {links} lock the robot {where}: no motion satisfies them all, so real "
            "ones must slip; leave some joints passive, remove wheels, or use the engine"
        )
    return (
        f"{scenario.name}: the gait reaches a singular shape {where}, where the constraints on {links} "
        "cannot all hold or no longer decide the motion; move the gait away from it, or use the engine"
        f"{walking_remedy(scenario)}"
    )
