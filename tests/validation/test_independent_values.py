"""The constants of the spatial robots' and the serpenoid's claims, computed without Linkwright's dynamics."""

import numpy as np
import pinocchio
import pytest
from numpy.polynomial import legendre
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.validation.spatial import HELIX_FINAL_POSITION, SATELLITE_TURN
from linkwright.validation.swimmers import BACKBONE_DISPLACEMENT

EXACT = {"method": "DOP853", "rtol": 1e-12, "atol": 1e-13}


def test_the_continuous_backbones_displacement():
    """Resistive force theory on the curve whose direction is sin(2π·s − t), with points as complex numbers."""
    nodes, weights = legendre.leggauss(60)
    s = nodes / 2
    antiderivatives = legendre.legval(nodes, legendre.legint(np.eye(len(s)))).T
    integral = antiderivatives @ np.linalg.inv(legendre.legvander(nodes, len(s) - 1)) / 2

    def rate(time, pose):
        tangent = np.exp(1j * (pose[2] + np.sin(2 * np.pi * s - time)))
        bending = integral @ (-1j * np.cos(2 * np.pi * s - time) * tangent)
        motions = np.array([np.ones_like(s), 1j * np.ones_like(s), 1j * (integral @ tangent), bending]) / tangent
        drag = (motions.real * weights) @ motions.real.T + 2 * (motions.imag * weights) @ motions.imag.T
        return np.linalg.solve(drag[:3, :3], -drag[:3, 3])

    x, y, turn = solve_ivp(rate, (0, 2 * np.pi), np.zeros(3), **EXACT).y[:, -1]
    assert (np.hypot(x, y), turn) == pytest.approx((BACKBONE_DISPLACEMENT, 0), abs=1e-10)


def test_the_satellites_turn():
    """Pinocchio's centroidal momentum is held at zero along each side of the arm's loop."""
    scenario = lw.load("satellite")
    model = pinocchio.buildModelFromXML(scenario.robot.urdf, pinocchio.JointModelFreeFlyer())
    data = model.createData()

    def rate(part, rotation, start, change):
        momentum = pinocchio.computeCentroidalMap(model, data, np.r_[0, 0, 0, 0, 0, 0, 1, start + part * change])
        twist = np.linalg.solve(momentum[:, :6], -momentum[:, 6:] @ change)
        return (rotation.reshape(3, 3) @ pinocchio.skew(twist[3:])).ravel()

    points = np.array(scenario.settings.controller["points"])
    rotation = np.eye(3).ravel()
    for side in zip(points, np.diff(points, axis=0), strict=False):
        rotation = solve_ivp(rate, (0, 1), rotation, args=side, **EXACT).y[:, -1]
    assert Rotation.from_matrix(rotation.reshape(3, 3)).as_rotvec() == pytest.approx(SATELLITE_TURN, abs=1e-10)


def test_the_helical_swimmers_position():
    """The head is a Stokes sphere, so the drag is constant in the tail's axes, and the tail moves on a screw."""
    radius, viscosity = 0.15, 0.5
    head = np.diag(np.repeat([6 * np.pi * viscosity * radius, 8 * np.pi * viscosity * radius**3], 3))
    along_tail = np.linspace(0, 1, 10)
    angles = -3 * np.pi * along_tail
    corners = np.column_stack([-radius - along_tail, 0.12 * np.cos(angles), 0.12 * np.sin(angles)])
    tail = np.zeros((6, 6))
    for start, span in zip(corners, np.diff(corners, axis=0), strict=False):
        per_length = 2 * np.eye(3) - np.outer(span, span) / (span @ span)
        for node in legendre.leggauss(2)[0]:
            jacobian = np.hstack([np.eye(3), -pinocchio.skew(start + (1 + node) / 2 * span)])
            tail += np.linalg.norm(span) / 2 * jacobian.T @ per_length @ jacobian
    twist = np.linalg.solve(head + tail, head[:, 3] * 2 * np.pi)
    screw = np.block([[pinocchio.skew(twist[3:]), twist[:3, None]], [np.zeros(4)]])
    assert expm(screw)[:3, 3] == pytest.approx(HELIX_FINAL_POSITION, abs=1e-10)
