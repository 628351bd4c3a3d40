"""The scene of a scenario, rotated about the vertical."""

from dataclasses import replace

from linkwright.core.arrays import Array, frozen
from linkwright.core.frames import in_axes
from linkwright.core.rotations import axis_angle, to_rpy
from linkwright.robots.kinematics import RobotState, state_in_axes
from linkwright.scenario.resolved import Scenario
from linkwright.world.objects import WorldObject
from linkwright.world.terrain import Ground


def with_engine_start(scenario: Scenario, start: RobotState) -> Scenario:
    """Return a scenario whose engine starts in another state. Its settings, and so its saved form, do not say so."""
    changed = replace(scenario)
    vars(changed)["engine_start"] = start
    return changed


def rotated_scene(scenario: Scenario, angle: float) -> Scenario:
    """Return a scenario for a back end, with all that one reads rotated by `angle` rad about world z.

    That is the start, gravity, the wind, the loads and the `environment`. The controller, the user's elements and the
    tables `world.terrain` and `world.objects` are not rotated.
    """
    rotation = axis_angle((0, 0, 1), angle)
    settings, environment = scenario.settings, scenario.environment
    start, world = settings.start, settings.world
    roll, pitch, yaw = start.rpy
    start_keys = {key: _rotated(rotation, getattr(start, key)) for key in ("xyz", "velocity", "angular_velocity")}
    tables = {
        "start": start.model_copy(update=start_keys | {"rpy": (roll, pitch, yaw + angle)}),
        "world": world.model_copy(update={key: _rotated(rotation, getattr(world, key)) for key in ("gravity", "wind")}),
        "loads": tuple(load.model_copy(update={"force": _rotated(rotation, load.force)}) for load in settings.loads),
    }
    ground = _rotated_ground(environment.ground, angle)
    objects = tuple(_rotated_object(item, rotation, ground) for item in environment.objects)
    rotated = replace(
        scenario,
        settings=settings.model_copy(update=tables),
        environment=replace(environment, ground=ground, objects=objects),
        start=state_in_axes(scenario.start, rotation.T),
    )
    return with_engine_start(rotated, state_in_axes(scenario.engine_start, rotation.T))


def _rotated(rotation: Array, vector: tuple[float, ...]) -> tuple[float, ...]:
    """Rotate a vector of three numbers, or its first two."""
    size = len(vector)
    return tuple((rotation[:size, :size] @ vector).tolist())


def _rotated_ground(ground: Ground, angle: float) -> Ground:
    """A slope gets the axes that it would have at its new heading. An engine that works in them then sees the angle."""
    rotation, field = axis_angle((0, 0, 1), angle), ground.height_field
    return replace(
        ground,
        axes=frozen(rotation @ ground.axes @ rotation.T) if ground.is_sloping else ground.axes,
        blocks=tuple(
            replace(block, xyz=frozen(rotation @ block.xyz), rotation=frozen(rotation @ block.rotation))
            for block in ground.blocks
        ),
        height_field=field and replace(field, heading=field.heading + angle),
    )


def _rotated_object(item: WorldObject, rotation: Array, ground: Ground) -> WorldObject:
    start = in_axes(item.start, rotation.T)
    keys = {"xyz": start.xyz, "rpy": to_rpy(start.rotation), "velocity": start.velocity}
    config = item.config.model_copy(update={key: tuple(values.tolist()) for key, values in keys.items()})
    return replace(item, config=config, ground=item.ground and ground)
