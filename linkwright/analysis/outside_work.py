"""The work that pushes and the wind do on a robot. It enters the balance of energy beside that of the drives."""

import numpy as np

from linkwright.analysis.quadrature import running_integral
from linkwright.core.arrays import Array
from linkwright.core.rotations import rotate
from linkwright.elements import AddedMass
from linkwright.trajectory import Trajectory


def outside_work(run: Trajectory) -> dict[str, Array]:
    """Return the "push_work" and the "wind_work" up to each sample in J, as far as the scenario has them.

    A load that acts throughout is no push: it counts as potential energy. The wind's work is the fluid's force times
    the wind's velocity. The channel "drag_power" is the part that the fluid then dissipates.
    """
    settings = run.scenario.settings
    work = {}
    if pushes := [load for load in settings.loads if load.is_push]:
        work["push_work"] = np.zeros(len(run.time))
        frames = run.frames()
        for push in pushes:
            # The impulse times the mean velocity. The engine moves a point by its velocity at the end of a step, so
            # force times distance would count a push of one step twice.
            frame = frames[run.robot.link_index(push.link)]
            power = frame.velocity_at(frame.point(push.xyz)) @ push.force
            work["push_work"] += running_integral(power, run.time.clip(push.start, push.stop))
    if any(settings.world.wind) and "drag_force" in run.channels:
        power = run.channels["drag_force"].sum(axis=1) @ settings.world.wind
        work["wind_work"] = running_integral(power, run.time)
    if any(settings.world.wind) and (tags := run.robot.tagged(AddedMass)):
        frames = run.frames()
        for tag in tags:  # its force is minus the rate of the fluid's impulse
            frame = frames[run.robot.link_index(tag.link)]
            impulse = rotate(frame.rotation, tag.twist(frame, settings.world.wind)[0] * tag.mass)
            work["wind_work"] = work.get("wind_work", 0.0) - (impulse - impulse[0]) @ settings.world.wind
    return work
