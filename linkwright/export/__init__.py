"""Writing a scenario for other tools, as MJCF or as plain URDF, with a list of what each file loses."""
