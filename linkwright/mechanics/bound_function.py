"""A CasADi function of one plant, which is quick to call and safe to share."""

from threading import Lock

import casadi as ca
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered
from linkwright.mechanics.model import TIME_PARAMETER, Model


class BoundFunction:
    """A function whose last argument is a model's parameters, with those fixed at a plant's `values`."""

    def __init__(self, function: ca.Function, model: Model, values: Array) -> None:
        self._buffered = Buffered(function)
        *self._arguments, self._parameters = self._buffered.inputs
        self._parameters[:] = values
        self._depends_on_time = model.has_user_elements
        self._results = [
            output.reshape(function.size_out(index), order="F") for index, output in enumerate(self._buffered.outputs)
        ]
        self._lock = Lock()

    def __call__(self, time: float, *arguments: ArrayLike) -> list[Array]:
        """Return the outputs as matrices that the caller may keep. Only a user's element depends on the `time`."""
        with self._lock:
            for target, argument in zip(self._arguments, arguments, strict=True):
                target[:] = argument
            if self._depends_on_time:
                self._parameters[TIME_PARAMETER] = time
            self._buffered.run()
            return [result.copy() for result in self._results]
