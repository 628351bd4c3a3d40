"""How large an input may be. Each limit is far above real use, and docs/limits.md states it."""

MB = 1_000_000

DESCRIPTION_BYTES = 10 * MB
"""The size of a robot, scenario or study file, and of the text that xacro makes."""
TEXT_BYTES = 100 * MB
"""The size of a CSV file or of a Python source file."""
BINARY_BYTES = 4000 * MB
"""The size of a mesh, and of a run file both before and after it is unpacked."""
HULL_CORNERS = 100_000
"""The number of corners of the convex hull of a link's collision meshes."""
MUJOCO_HULL_CORNERS = 20_000
"""The same for one convex part in MuJoCo, whose compiler can take minutes for more."""
XACRO_ELEMENTS = 30_000
"""The number of XML elements that xacro evaluates in expanding one file."""
LINKS = 500
"""The number of links in a robot."""
STEPS = 1_000_000_000
"""The number of time steps in a run."""
RECORDED_BYTES = 2000 * MB
"""The size of the arrays that a run records."""
SWEEP_POINTS = 10_000_000
"""The number of points in a sweep."""
ELEMENTS = 1000
"""The number of entries in a scenario's `[[elements]]`."""
PYTHON_FILES = 200
"""The number of files in a controller or an element: its own, and those beside it that it imports."""
LOGGED_NUMBERS = 1000
"""The count of numbers in all the signals that a controller logs, at one time."""
TERRAIN_NODES = 1_100_000
"""The number of heights in rough ground or a height map, which allows an image of 1025 by 1025 pixels."""
STAIRS = 200
"""The number of steps in a flight of stairs."""
OBJECTS = 500
"""The number of entries in a scenario's `[[world.objects]]`."""
OBJECT_MASS_RATIO = 1e6
"""The mass of a free object divided by that of the robot's moving links, or the reverse."""
MOTION_JOINTS = 30
"""The number of independent joints of a robot whose motion is optimised."""
MOTION_INTERVALS = 200
"""The number of pieces of that motion's spline."""
SOLE_CORNERS = 1000
"""The number of corners that are given for its sole."""
BATCH_POINTS = 10_000_000
"""The number of points in one call of `predict_batch`."""
CACHED_CODE_BYTES = 200 * MB
"""The size of the compiled code that is kept on disk. Beyond it, what was used longest ago is removed."""
AUDIT_SECONDS = 300.0
"""The wall time of an audit, unless it is given another limit."""
EQUATION_SECONDS = 60.0
"""The wall time of deriving equations in closed form, unless it is given another limit."""
EQUATION_JOINTS = 12
"""The number of moving joints of a robot whose equations are derived in closed form, with its wheels."""
EQUATION_VARIABLES = 4
"""The number of its shape variables and trailing joints."""
EQUATION_TERMS = 40_000
"""The number of terms in all of its equations, in which a sine or a cosine counts twice."""
