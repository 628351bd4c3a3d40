"""The kinds of controller that a scenario can name."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

_CLASSES = {
    "step": "gait_kinds.StepGait",
    "sine": "gait_kinds.Sine",
    "wave": "gait_kinds.Wave",
    "fourier": "gait_kinds.Fourier",
    "piecewise": "gait_kinds.Piecewise",
    "waypoints": "paths.Waypoints",
    "spline": "paths.Spline",
    "staged": "staged.Staged",
    "relay": "relay.Relay",
    "serpenoid": "serpenoid.Serpenoid",
    "path": "path_follower.PathFollower",
    "route": "route_follower.RouteFollower",
    "lqr": "lqr.Lqr",
    "python": "user.Python",
    "external": "external.External",
    "whole-body": "wholebody.controller.WholeBody",
}


class _Kinds(Mapping[str, Any]):
    """Imports each class when it is first asked for, since a scenario needs only one."""

    def __getitem__(self, kind: str) -> Any:
        module, _, name = _CLASSES[kind].rpartition(".")
        return getattr(import_module(f"linkwright.controllers.{module}"), name)

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


KINDS: Mapping[str, Any] = _Kinds()
"""The class that declares the keys of each `kind` of controller."""
