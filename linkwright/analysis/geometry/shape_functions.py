"""Calling a user's function of the shape, and checking what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.python_files import describe_exception


@dataclass(frozen=True)
class ManyShapes:
    """Marks one of Linkwright's own functions, which takes all the rows of an array of shapes in one call."""

    function: Callable[[Array], Array]

    def __call__(self, shapes: Array) -> Array:
        return self.function(shapes)


@dataclass(frozen=True)
class ShapeFunction:
    """A function from a shape to a matrix of finite numbers. Whatever else it does raises `InputError`."""

    function: Callable[[Array], ArrayLike]
    where: str
    """What messages call it."""
    joints: Sequence[str]
    rows: Sequence[str]
    """A name for each row of the matrix. It has a column for each joint."""

    def __call__(self, shapes: Array) -> Array:
        """Return the matrix for each row of `shapes`."""
        matrices = np.empty((len(shapes), len(self.rows), len(self.joints)))
        if isinstance(self.function, ManyShapes):
            matrices[:] = self.function(shapes)
        else:
            for index, shape in enumerate(shapes):
                matrices[index] = self._at(shape)
        is_finite = np.isfinite(matrices).all(axis=(1, 2))
        if not is_finite.all():
            raise self.error(
                shapes[is_finite.argmin()],
                "is NaN or infinite; correct the function, or set limits that avoid this shape",
            )
        return matrices

    def error(self, shape: Array, problem: str) -> InputError:
        """Return the error for a problem with the function at one shape."""
        place = ", ".join(f"{name} = {position:.6g}" for name, position in zip(self.joints, shape, strict=True))
        return InputError(f"{self.where} at {place}: {problem}")

    def _at(self, shape: Array) -> Array:
        try:
            result = self.function(shape.copy())
        except Exception as error:
            problem = f"{describe_exception(error)}; correct the function, or set limits that avoid this shape"
            raise self.error(shape, problem) from error
        expected = (len(self.rows), len(self.joints))
        try:
            matrix = np.asarray(result)
            if matrix.dtype == object and result is not None:  # such as SymPy's numbers
                matrix = matrix.astype(float)
        except (TypeError, ValueError):
            matrix = np.asarray(None)
        if matrix.dtype.kind in "fiu" and matrix.shape == expected:
            return matrix
        found = f"an array of shape {matrix.shape}" if matrix.dtype.kind in "fiu" else f"{result!r:.80}"
        raise self.error(
            shape,
            f"returned {found}; return real numbers in the shape {expected}, with a row for each of "
            f"{', '.join(self.rows)} and a column for each of {', '.join(self.joints)}",
        )
