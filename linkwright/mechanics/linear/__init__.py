"""Linear models of a plant about rest or steady motion. Start with `linearizer.py`."""
