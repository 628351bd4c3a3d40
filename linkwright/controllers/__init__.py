"""State in, command out: gaits, and the drives that apply them. Both solvers use these unchanged."""
