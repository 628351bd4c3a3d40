"""The parts of an analysis. Each takes a run, and gives nothing if it has nothing to say about that robot."""
