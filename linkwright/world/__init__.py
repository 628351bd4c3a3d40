"""What surrounds a robot: the ground, its terrain and other objects, and the contacts that they make."""
