"""What a mechanism is: its description, the checks on it, and its kinematics and dynamics."""
