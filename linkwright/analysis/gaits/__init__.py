"""Finding the best Fourier gait of a planar robot."""
