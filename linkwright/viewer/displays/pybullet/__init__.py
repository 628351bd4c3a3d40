"""PyBullet's window, and its software renderer."""
