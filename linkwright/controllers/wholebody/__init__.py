"""Quasi-static control of a robot that stands on some limbs and moves the others. See docs/whole-body.md."""
