"""Reading URDF and xacro files into a `Robot`. Start with `urdf.py`."""
