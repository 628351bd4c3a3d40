"""The efforts that the robot file's own dynamics call for, which model-based controllers build on."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered, evaluate
from linkwright.mechanics.layout import ACCELERATION, POSITION, SPEED
from linkwright.mechanics.model import model_of, pack_state
from linkwright.mechanics.motion import reactions
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant


class InverseDynamics:
    """Computes the efforts that give a plant's driven joints a chosen motion, dry joint friction included.

    The base and the passive joints accelerate as the wheels, loops and applied forces make them. So do the driven
    joints that are listed in `by_torque`, under their given torques.
    """

    def __init__(self, plant: Plant, by_torque: Collection[str] = ()) -> None:
        prescribed = tuple(name for name in plant.joints if name not in by_torque)
        model, values = model_of(replace(plant, prescribed=prescribed))
        self._torque_columns = [plant.joints.index(name) for name in by_torque]
        self._robot = plant.robot
        self._model = model
        self._layout = model.layout
        self._driven_columns = plant.driven_indices  # among the moving joints
        self._driven_indices = np.array(model.driven)  # among the independent joints
        self._friction = np.array([joint.friction for joint in plant.driven])
        self._reactions = reactions(model)
        self._buffered = Buffered(self._reactions)
        self._state, self._signal, self._parameters = self._buffered.inputs
        self._efforts, _ = self._buffered.outputs
        self._parameters[:] = values

    def __call__(
        self,
        posture: RobotState,
        positions: ArrayLike,
        speeds: ArrayLike,
        accelerations: ArrayLike,
        torques: Array | None = None,
    ) -> Array:
        """Return the driven joints' efforts for their given motion, with the rest of the robot as in `posture`.

        `torques` has an entry for each driven joint, of which only those `by_torque` are used.
        """
        driven = self._driven_indices
        state = self._state
        state[:] = pack_state(self._robot, posture)
        state[self._layout.joint_positions][driven] = positions
        state[self._layout.joint_speeds][driven] = speeds
        signal = self._signal.reshape(3, -1)
        signal[POSITION] = positions
        signal[SPEED] = speeds
        signal[ACCELERATION] = accelerations
        if self._torque_columns:
            assert torques is not None
            signal[POSITION, self._torque_columns] = torques[self._torque_columns]
        self._buffered.run()
        return self._efforts[driven] + self._friction * np.sign(speeds)

    def along(self, times: Array, postures: RobotState, accelerations: Array) -> Array:
        """Return the efforts for rows of states. They and `accelerations` have shape (samples, driven joints)."""
        positions = postures.positions[:, self._driven_columns]
        speeds = postures.speeds[:, self._driven_columns]
        signals = np.hstack([positions, speeds, accelerations])
        values = self._model.values_at(self._parameters, times)
        efforts, _ = evaluate(self._reactions, pack_state(self._robot, postures), signals, values)
        return efforts[:, self._driven_indices, 0] + self._friction * np.sign(speeds)
