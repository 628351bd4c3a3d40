"""What the steps of a gait family do: the table that the controller steers by, and the area that the body sweeps."""

import numpy as np
from scipy.interpolate import CubicSpline

from linkwright.analysis.planning.family import GaitFamily
from linkwright.analysis.planning.outlines import BodyOutline, Points, placed
from linkwright.analysis.planning.scope import starting_shape
from linkwright.controllers.gait_table import BLEND, FamilyConfig, GaitTable, step_shapes, table_amplitudes
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.core.groups import SE2
from linkwright.scenario import Scenario
from linkwright.theory import reduce

_SAMPLES = 512  # in a cycle
_TRANSFER_SAMPLES = 64  # on the way to a gait's first shape
_TABLE_STEERING = 21
_TABLE_AMPLITUDES = 11


class StepModel:
    """Integrates the connection along the steps that `gait_table` describes, for a robot that starts in a scenario."""

    def __init__(self, family: GaitFamily, scenario: Scenario, body: BodyOutline) -> None:
        self._name = scenario.name
        self._gaits = CubicSpline(family.steering, family.coefficients)
        self._reduction = reduction = reduce(family.scenario(0.0))
        self._body = body
        neutral = self._first_shapes(np.zeros(1))[0]
        self._side = np.sign(reduction.regularity(neutral))
        columns = scenario.robot.independent_indices
        to_joints = reduction.joint_positions(np.eye(len(neutral)))[:, columns]
        rest = starting_shape(scenario, to_joints)
        entry_shapes = np.linspace(rest, neutral, _SAMPLES + 1)
        poses = self._poses(entry_shapes)
        self.entry_area = self._area(entry_shapes, poses).ravel()
        """The points that the body passes between rest and the neutral shape, in the root's frame at rest."""
        steering = np.linspace(family.steering[0], family.steering[-1], _TABLE_STEERING)
        self.config = FamilyConfig(
            length=family.length,
            steering=family.steering.tolist(),
            gaits=(family.coefficients @ to_joints).tolist(),
            poses=np.array([self._table_row(angle) for angle in steering]).tolist(),
            rest=(rest @ to_joints).tolist(),
            entry=poses[-1].tolist(),
        )
        self.table = GaitTable(self.config)

    def swept(self, step: Array) -> Points:
        """Return points that cover what the body passes in a step, in the frame of the neutral pose before it."""
        steering, throttle = step
        transfer, transfer_poses = self._transfer(steering)
        cycle, cycle_poses = self._cycle(steering, throttle, transfer_poses[-1])
        return_poses = SE2.compose(SE2.compose(cycle_poses[-1], SE2.inverse(transfer_poses[-1])), transfer_poses)
        return self._area(
            np.vstack([transfer, cycle, transfer]), np.vstack([transfer_poses, cycle_poses, return_poses])
        ).ravel()

    def _table_row(self, steering: float) -> list[list[float]]:
        start = self._transfer(steering)[1][-1]
        blend = round(BLEND * _SAMPLES)
        row = []
        for amplitude in table_amplitudes(_TABLE_AMPLITUDES):
            _, poses = self._cycle(steering, amplitude**2, start)
            row.append([*poses[blend], *poses[-1 - blend], *SE2.compose(poses[-1], SE2.inverse(start))])
        return row

    def _first_shapes(self, steering: Array) -> Array:
        return step_shapes(self._gaits(steering), 0.0, np.zeros(len(steering)))

    def _transfer(self, steering: float) -> tuple[Array, Array]:
        """The shapes and the poses on the way from the neutral shape to a gait's first."""
        shapes = self._first_shapes(np.linspace(0, steering, _TRANSFER_SAMPLES + 1))
        return shapes, self._poses(shapes)

    def _cycle(self, steering: float, throttle: float, start: Array) -> tuple[Array, Array]:
        shapes = step_shapes(self._gaits(steering), throttle, np.linspace(0, 1, _SAMPLES + 1))
        return shapes, SE2.compose(start, self._poses(shapes))

    def _poses(self, shapes: Array) -> Array:
        """The root's pose along a path of close shapes, by the midpoint rule."""
        if not (self._side * self._reduction.regularity(shapes) > 0).all():
            raise SimulationError(
                f"{self._name}: the way from its starting shape to the gaits, or between two of those, crosses a "
                "singular shape; start it nearer to the gaits, or lower max_excursion"
            )
        twists = self._reduction.velocity((shapes[1:] + shapes[:-1]) / 2, np.diff(shapes, axis=0))
        return SE2.chain(SE2.exp(twists))

    def _area(self, shapes: Array, poses: Array) -> Points:
        return placed(poses, self._body.at(self._reduction.joint_positions(shapes)))
