"""How large an input may be. Each limit is far above real use, and docs/limits.md states it."""

MB = 1_000_000

DESCRIPTION_BYTES = 10 * MB
"""Of a robot, scenario or study file, and of the text that xacro makes."""
TEXT_BYTES = 100 * MB
"""Of a CSV file or a controller's source."""
BINARY_BYTES = 4000 * MB
"""Of a mesh, and of a run file before and after it is unpacked."""
XACRO_ELEMENTS = 30_000
LINKS = 500
STEPS = 1_000_000_000
RECORDED_BYTES = 2000 * MB
SWEEP_POINTS = 10_000_000
ELEMENTS = 1000
"""Of a scenario's `[[elements]]`."""
PYTHON_FILES = 200
"""That a controller or an element consists of: its own file, and those beside it that it imports."""
LOGGED_NUMBERS = 1000
"""In all the signals that a controller logs, at one time."""
