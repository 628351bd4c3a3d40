"""The forces that act on every robot, whatever its elements."""

from linkwright.elements.terms import AppliedForce
from linkwright.mechanics.tree import Tree
from linkwright.robots.description import leader_name
from linkwright.robots.plant import Plant


def weight(tree: Tree) -> list[AppliedForce]:
    """Return the weight of each link, at its centre of mass and in its own axes."""
    gravity = tree.gravity
    return [
        AppliedForce(body.velocity_at(tree.value["com", name]), body.rotation.T @ gravity * tree.value["mass", name])
        for name, body in tree.bodies.items()
    ]


def joint_damping(tree: Tree) -> list[AppliedForce]:
    """Return the effort of viscous damping in each moving joint."""
    return [AppliedForce(speed, -tree.value["damping", name] * speed) for name, speed in tree.speeds.items()]


def joints_with_unmodelled_friction(plant: Plant) -> list[str]:
    """Return the joints whose dry friction the equations leave out, although it would change their motion."""
    return [joint.name for joint in plant.robot.moving if joint.friction and leader_name(joint) not in plant.prescribed]
