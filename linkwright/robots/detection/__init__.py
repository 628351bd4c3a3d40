"""Finding the wheels and casters of a plain URDF from its shapes and joints, for `detect_wheels`. No name is used."""
