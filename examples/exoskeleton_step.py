"""Find the exoskeleton's stride of least energy, and the figures on its page.

The stride is written to `exoskeleton-step.toml` in the current folder. The three built-in scenarios hold its `points`.
An argument gives another number of spline pieces than 20.
"""

import sys

import numpy as np

import linkwright as lw

# The leg with its limits. The foot's own weight, which would steady it, is left out.
LEG = lw.load("exoskeleton-leg-free", {"world.base": "fixed", "start.xyz": [0, 0, 0.07], "parameters.foot_mass": 0})
BOLTED = lw.load("exoskeleton-leg-servo")
FREE = lw.load("exoskeleton-leg-free", {"controller.drive": "computed-torque", "controller.fixed_base": True})
TELESCOPES = ("shank_length", "thigh_length")
START = {"ankle_yaw": 0.07, "ankle_pitch": -0.089, "ankle_roll": 0.02, "knee_pitch": -0.4, "knee_roll": 0.0}
START |= dict.fromkeys(TELESCOPES, 0.05)


def best_stride(intervals: int, locked: tuple[str, ...] = ()) -> lw.OptimalMotion:
    """The hip goes 0.48 m straight ahead, at the same velocity at both ends, while the leg turns by 0.14 rad."""
    standing = lw.load(LEG, {"controller": None, "start.joints": START})
    hip = standing.start.point(standing.robot, "body", (0, 0, 0))
    ends = {"start": START, "reach": {"link": "body", "target": np.add(hip, [0.48, 0, 0])}, "periodic": True}
    return lw.optimize_motion(
        LEG, {"ankle_yaw": -0.07}, **ends, locked=locked, sole=True, reserve=0.1, intervals=intervals
    )


def disturbed(scenario: lw.Scenario, mass: float, delay: float, known_delay: float) -> lw.Trajectory:
    """Run a scenario whose servo has late readings, and does not know that the leg is `mass` times as heavy."""
    masses = {"shank_mass": 3.5 * mass, "thigh_mass": 7.5 * mass, "body_mass": 63 * mass}
    keys = {"engine.parameters": masses, "controller.delay": delay, "controller.known_delay": known_delay}
    return lw.simulate(lw.load(scenario, keys))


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
    pieces = int(sys.argv[1]) if sys.argv[1:] else 20
    variable, rigid = best_stride(pieces), best_stride(pieces, TELESCOPES)
    variable.scenario.save("exoskeleton-step.toml")
    print(f"a stride takes {variable.energy:.3f} J, and {rigid.energy:.3f} J with locked telescopes")
    shipped = lw.analyze(lw.predict(LEG)).values["energy"]
    drives, lost = shipped["absolute_work"] / 0.7, -shipped["energy_gained"] / 0.7
    print(f"the built-in takes {drives:.3f} J for its drives, and {lost:.3f} J to restore its mechanical energy")

    late = [(1, 0.01, 0), (1.1, 0.01, 0), (1, 0.01, 0.01), (1.1, 0.01, 0.01), (0.9, 0.01, 0.01), (1, 0.01, 0.008)]
    for mass, delay, known in [(1, 0, 0), (1.1, 0, 0), (0.9, 0, 0), *late]:
        angle, length = largest_errors(disturbed(BOLTED, mass, delay, known))
        tilt, slide = foot_motion(disturbed(FREE, mass, delay, known))
        print(
            f"mass {mass - 1:+.0%}, delay {1000 * delay:g} ms, of which {1000 * known:g} ms are known: errors of "
            f"{angle:.3f} mrad and {length:.3f} mm; the free foot tilts {tilt:.4f} mrad and slides {slide:.4f} mm"
        )
