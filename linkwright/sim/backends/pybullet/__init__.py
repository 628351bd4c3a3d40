"""The PyBullet back end. docs/engine.md lists the traps in PyBullet that this package works around.

`backend.py` is the entry point. These terms are used throughout:

- An *index* is PyBullet's number for a link, and also for the joint that carries it. The root link has index -1.
- A *column* is the place of a joint in `robot.moving`, and so in every array over joints.
- A *probe* is a massless link that is added to the robot to carry a contact, a constraint or a force (`body.py`).
- *PyBullet's units* are the units in which PyBullet is given the robot. For most robots they are SI (`../units.py`).
- An *attempt* is one call of `stepSimulation`. It may be undone and repeated before it is committed (`attempts.py`).
"""
