"""The reduced equations with exact coefficients, and with a robot file's arguments as symbols."""
