"""The efforts that the robot file's own dynamics call for, which model-based controllers build on."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered, evaluate
from linkwright.dynamics.model import model_of, pack
from linkwright.dynamics.motion import reactions
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant


class InverseDynamics:
    """For the driven joints. The base and the passive joints accelerate as wheels, loops and forces make them."""

    def __init__(self, plant: Plant) -> None:
        model, values = model_of(replace(plant, prescribed=True))
        self._robot, self._columns, self._driven = plant.robot, plant.columns, np.array(model.driven)
        self._function, self._call = reactions(model), Buffered(reactions(model))
        self._friction = np.array([joint.friction for joint in plant.driven])
        self._call.inputs[2][:] = values

    def __call__(self, posture: RobotState, positions: ArrayLike, speeds: ArrayLike, accelerations: ArrayLike) -> Array:
        """The efforts for a motion of the driven joints, with the rest of the robot as in `posture`."""
        (state, signal, _), count, driven = self._call.inputs, len(self._robot.independent), self._driven
        state[:] = pack(self._robot, posture)
        state[12 + driven], state[18 + count + driven] = positions, speeds
        rows = signal.reshape(3, -1)
        rows[0], rows[1], rows[2] = positions, speeds, accelerations
        self._call.run()
        return self._call.outputs[0][driven] + self._friction * np.sign(speeds)

    def along(self, postures: RobotState, accelerations: Array) -> Array:
        """The same for rows of postures."""
        positions, speeds = postures.positions[:, self._columns], postures.speeds[:, self._columns]
        signals = np.hstack([positions, speeds, accelerations])
        efforts = evaluate(self._function, pack(self._robot, postures), signals, self._call.inputs[2])[0]
        return efforts[:, self._driven, 0] + self._friction * np.sign(speeds)
