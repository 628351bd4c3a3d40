"""The kinds of controller that a scenario can name."""

from typing import Any

from linkwright.controllers.external import External
from linkwright.controllers.gait_kinds import Fourier, Piecewise, Sine, StepGait, Wave
from linkwright.controllers.lqr import Lqr
from linkwright.controllers.path_follower import PathFollower
from linkwright.controllers.paths import Spline, Waypoints
from linkwright.controllers.relay import Relay
from linkwright.controllers.serpenoid import Serpenoid
from linkwright.controllers.staged import Staged
from linkwright.controllers.user import Python
from linkwright.controllers.wholebody.controller import WholeBody

KINDS: dict[str, Any] = {
    "step": StepGait,
    "sine": Sine,
    "wave": Wave,
    "fourier": Fourier,
    "piecewise": Piecewise,
    "waypoints": Waypoints,
    "spline": Spline,
    "staged": Staged,
    "relay": Relay,
    "serpenoid": Serpenoid,
    "path": PathFollower,
    "lqr": Lqr,
    "python": Python,
    "external": External,
    "whole-body": WholeBody,
}
"""The class that declares the keys of each `kind` of controller."""
