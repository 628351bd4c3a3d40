"""Names for the positions in the plain tuples that PyBullet returns."""

# A link state, from `getLinkState` or `getLinkStates`. It describes the link's principal-inertia frame in world axes.
LINK_POSITION = 0
LINK_QUATERNION = 1
LINK_VELOCITY = 6
LINK_ANGULAR_VELOCITY = 7

# A joint state, from `getJointStates`.
JOINT_POSITION = 0
JOINT_SPEED = 1

# A joint's description, from `getJointInfo`.
JOINT_CHILD_NAME = 12

# A contact point, from `getContactPoints`.
CONTACT_BODIES = slice(1, 3)
CONTACT_LINK = 3
CONTACT_DISTANCE = 8
CONTACT_LOAD = 9
CONTACT_FRICTIONS = slice(10, None)  # two of them, each a size followed by a direction

# A hit, from `rayTestBatch`.
RAY_FRACTION = 2
