"""Finding the best Fourier gait of a robot or of a supplied connection, from rest or on its steady cycle."""
