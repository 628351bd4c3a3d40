"""The work that pushes and the wind do on a robot. It enters the balance of energy beside that of the drives."""

import numpy as np
from scipy.integrate import cumulative_trapezoid

from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory


def outside_work(run: Trajectory) -> dict[str, Array]:
    """Return the "push_work" and the "wind_work" up to each sample in J, as far as the scenario has them.

    A load that acts throughout is no push: it counts as potential energy. The wind's work is the drag times the
    wind's velocity. The channel "drag_power" is the part that the fluid then dissipates.
    """
    settings = run.scenario.settings
    work = {}
    if pushes := [load for load in settings.loads if load.is_push]:
        work["push_work"] = np.zeros(len(run.time))
        for push in pushes:
            along_force = run.point(push.link, push.xyz) @ push.force
            reached = np.interp(run.time.clip(push.start, push.stop), run.time, along_force)
            work["push_work"] += reached - reached[0]
    if any(settings.world.wind) and "drag_force" in run.channels:
        power = run.channels["drag_force"].sum(axis=1) @ settings.world.wind
        work["wind_work"] = cumulative_trapezoid(power, run.time, initial=0)
    return work
