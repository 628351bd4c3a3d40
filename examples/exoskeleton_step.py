"""Find the exoskeleton's step of least energy, and the figures on its page.

The step is written to `exoskeleton-step.toml` in the current folder.
The three built-in scenarios hold its `points`.
"""

import numpy as np

import linkwright as lw

# The leg with its limits. The foot's own weight, which would steady it, is left out.
LEG = lw.load("exoskeleton-leg-free", {"world.base": "fixed", "start.xyz": [0, 0, 0.07], "parameters.foot_mass": 0})
BOLTED = lw.load("exoskeleton-leg-servo")
FREE = lw.load("exoskeleton-leg-free", {"controller.drive": "computed-torque", "controller.fixed_base": True})
TELESCOPES = ("shank_length", "thigh_length")
START = {"ankle_yaw": 0.07, "ankle_pitch": 0.19, "ankle_roll": 0.02, "knee_pitch": -0.4, "knee_roll": 0.0}
START |= dict.fromkeys(TELESCOPES, 0.05)


def best_step(rise: float = 0.0, locked: tuple[str, ...] = ()) -> lw.OptimalMotion:
    """The hip goes from 7 mm behind the ankle to 0.1 m ahead of it, while the leg turns by 0.14 rad."""
    hip = {"link": "body", "target": [0.1, -0.017, 0.9127 + rise]}
    return lw.optimize_motion(
        LEG, {"ankle_yaw": -0.07}, start=START, reach=hip, locked=locked, sole=True, reserve=0.1, degree=5
    )


def disturbed(scenario: lw.Scenario, mass: float = 1.0, delay: float = 0.0) -> lw.Trajectory:
    """Run a scenario whose servo does not know that the leg is `mass` times as heavy, or that its readings are late."""
    masses = {"shank_mass": 3.5 * mass, "thigh_mass": 7.5 * mass, "body_mass": 63 * mass}
    return lw.simulate(lw.load(scenario, {"engine.parameters": masses, "controller.delay": delay}))


def largest_errors(run: lw.Trajectory) -> tuple[float, float]:
    """In mrad for the hinges, and in mm for the telescopes."""
    errors = {name: 1000 * each["max_error"] for name, each in lw.compare({"run": run}).values["runs"]["run"].items()}
    return max(errors[name] for name in errors if name not in TELESCOPES), max(errors[name] for name in TELESCOPES)


def foot_motion(run: lw.Trajectory) -> tuple[float, float]:
    """The foot's largest tilt in mrad, and the furthest that a corner of its sole slid in mm."""
    corners = [run.point("foot", (x, y, -0.07))[:, :2] for x in (-0.07, 0.19) for y in (-0.05, 0.05)]
    slide = max(np.linalg.norm(path - path[0], axis=1).max() for path in corners)
    return 1000 * np.hypot(*run.rpy.T[:2]).max(), 1000 * slide


if __name__ == "__main__":
    for rise in (0.0, 0.01):
        variable, rigid = best_step(rise), best_step(rise, TELESCOPES)
        print(f"rising {1000 * rise:g} mm: {variable.energy:.3f} J, and {rigid.energy:.3f} J with locked telescopes")
        if not rise:
            variable.scenario.save("exoskeleton-step.toml")
            shipped = LEG.settings.controller["points"]
            gap = np.abs(np.subtract(variable.scenario.settings.controller["points"], shipped)).max()
            work = lw.analyze(lw.predict(LEG)).values["energy"]["absolute_work"]
            print(f"the built-in step takes {work / 0.7:.3f} J, and is within {gap:.6f} rad or m of this one")

    for mass, delay in ((1, 0), (1.1, 0), (0.9, 0), (1, 0.01), (1.1, 0.01)):
        angle, length = largest_errors(disturbed(BOLTED, mass, delay))
        tilt, slide = foot_motion(disturbed(FREE, mass, delay))
        print(
            f"mass {mass - 1:+.0%}, delay {1000 * delay:g} ms: errors of {angle:.3f} mrad and {length:.3f} mm; "
            f"the free foot tilts {tilt:.4f} mrad and slides {slide:.4f} mm"
        )
