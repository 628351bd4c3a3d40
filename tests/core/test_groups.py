"""The three groups against the matrix exponential of 4 × 4 transforms."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from linkwright.core.groups import GROUPS
from linkwright.core.rotations import hat

pytestmark = pytest.mark.parametrize("group", GROUPS.values(), ids=GROUPS)


def transform(group, pose):
    six = group.spatial(pose)
    return np.block([[Rotation.from_rotvec(six[3:]).as_matrix(), six[:3, None]], [np.eye(4)[3]]])


def generator(group, twist):
    six = group.spatial(twist)
    return np.block([[hat(six[3:]), six[:3, None]], [np.zeros(4)]])


@pytest.mark.parametrize("size", [0, 1e-9, 0.3, 1.7])
def test_each_operation_is_that_of_the_matrices(group, size):
    a, b = size * np.random.default_rng(0).uniform(-1, 1, (2, group.dimension))
    first, second = transform(group, a), transform(group, b)
    twist, other = generator(group, a), generator(group, b)
    close = {"rtol": 0, "atol": 1e-14}
    assert_allclose(transform(group, group.compose(a, b)), first @ second, **close)
    assert_allclose(transform(group, group.inverse(a)), np.linalg.inv(first), **close)
    assert_allclose(transform(group, group.exp(a)), expm(twist), **close)
    assert_allclose(group.log(group.exp(a)), a, **close)
    assert_allclose(generator(group, group.inverse_adjoint(a) @ b), np.linalg.inv(first) @ other @ first, **close)
    assert_allclose(generator(group, group.bracket(a, b)), twist @ other - other @ twist, **close)
    assert_allclose(group.brackets(np.column_stack([a, b]))[:, 0, 1], group.bracket(a, b), **close)


def test_a_chain_is_the_product_in_order(group):
    steps = np.random.default_rng(1).uniform(-1, 1, (11, group.dimension))
    product = np.eye(4)
    for step, pose in zip(steps, group.chain(steps)[1:], strict=True):
        product = product @ transform(group, step)
        assert_allclose(transform(group, pose), product, rtol=0, atol=1e-13)


def test_a_copy_is_the_same_group(group):
    assert copy.deepcopy(group) is group
