"""Quasi-static walking: rigid feet that lift, land, stick and slip as the shape changes, without inertia.

Friction acts in the plane of the ground, so it has no moment about any axis in that plane. The problem therefore comes
apart: `resting` finds the attitude and the normal loads, and `sliding` then finds the motion along the ground.
"""
