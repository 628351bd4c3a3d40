"""The parts of a cross-check: which runs to make, what to compare, and what may be concluded."""
