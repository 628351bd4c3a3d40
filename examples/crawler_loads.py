"""The speed of the motor-driven Sarrus crawler against a pull, a slope and a payload, up to where it stalls.

Each case runs in the engine for one cycle, and is compared with statics, which leave inertia out. The script prints a
table and draws `crawler_loads.png`. An argument such as `engine.time_step=0.001` or `engine.backend=mujoco` is set in
every run.
"""

import sys
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from linkwright.cli.options import parse_overrides
from linkwright.validation.crawler_statics import CrawlerStatics
from linkwright.validation.crawler_trials import loaded_crawler, trial

FULL_VOLTAGE = CrawlerStatics()
HALF_VOLTAGE = CrawlerStatics(FULL_VOLTAGE.stall_torque / 2, FULL_VOLTAGE.no_load_speed / 2)
# For each kind of load: its label, the label's unit in SI units, and a load in that unit that is sure to stall it.
LOADS = {"pull": ("drawbar pull (N)", 1, 3), "slope": ("slope (°)", np.pi / 180, 26), "payload": ("payload (kg)", 1, 4)}
SERIES = [
    ("pull", "full voltage", FULL_VOLTAGE, [0, 0.6, 1.2, 1.8, 2.3, 2.6, 3.1]),
    ("pull", "half voltage", HALF_VOLTAGE, [0.6, 1.2, 1.8, 2.0]),
    ("slope", "full voltage", FULL_VOLTAGE, [0, 5, 10, 15, 20, 24, 26]),
    ("payload", "full voltage", FULL_VOLTAGE, [0, 0.6, 1.5, 2.4, 3.3]),
]

overrides = {"engine.time_step": 0.002, "controller.rate": 500} | parse_overrides(sys.argv[1:])
figure = Figure(figsize=(10, 3.4), layout="constrained")
panels = dict(zip(LOADS, figure.subplots(1, len(LOADS), sharey=True), strict=True))
for kind, voltage, motor, loads in SERIES:
    label, unit, beyond = LOADS[kind]
    panel = panels[kind]
    limit = motor.stall_load(kind, beyond * unit)
    cause = replace(motor, **{kind: 1.001 * limit}).crawl().stall
    print(f"\n{label}, {voltage}: by statics its {cause} stalls it at {limit / unit:.2f}")
    dense = np.linspace(0, 0.999 * limit, 50)
    speeds = [replace(motor, **{kind: load}).crawl().speed for load in dense]
    (curve,) = panel.plot([*dense / unit, limit / unit], [*speeds, 0], label=f"statics, {voltage}")

    print("load   engine (m/s)  statics (m/s)  stalled by")
    points = []
    for load in loads:
        case = replace(motor, **{kind: load * unit})
        crawl = trial(loaded_crawler(case, overrides))
        print(f"{load:<6.1f} {crawl.speed:<13.4f} {case.crawl().speed:<14.4f} {crawl.stall or ''}")
        points.append(crawl.speed)
        if crawl.stall:
            panel.annotate(crawl.stall, (load, crawl.speed), (0, -13), textcoords="offset points", ha="center")
    panel.plot(loads, points, "o", color=curve.get_color(), label=f"engine, {voltage}")

for kind, panel in panels.items():
    panel.axhline(0, color="grey", linewidth=0.5)
    panel.set_xlabel(LOADS[kind][0])
    panel.margins(0.08, 0.12)
panels["pull"].set_ylabel("mean speed (m/s)")
panels["pull"].legend(frameon=False, fontsize="small")
figure.savefig("crawler_loads.png", dpi=100)
