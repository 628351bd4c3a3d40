"""Conversions between rotations, against SciPy."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from linkwright.core.rotations import from_quaternion


@pytest.mark.parametrize("batch", [(), (1,), (4,), (2, 5)])
def test_quaternions_of_any_length_give_scipys_matrices(batch):
    quaternions = np.random.default_rng(0).normal(size=(*batch, 4))
    expected = Rotation.from_quat(quaternions.reshape(-1, 4)).as_matrix().reshape(*batch, 3, 3)
    np.testing.assert_allclose(from_quaternion(quaternions), expected, rtol=0, atol=1e-15, strict=True)


@pytest.mark.parametrize("wrong", [0.0, np.nan])
def test_a_quaternion_that_is_no_rotation_is_refused(wrong):
    with pytest.raises(ValueError, match="zero or not a number"):
        from_quaternion([[0, 0, 0, 1], [wrong, 0, 0, 0]])
