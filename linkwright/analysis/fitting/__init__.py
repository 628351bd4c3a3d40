"""Parameters, or a connection with no model, from measured motion."""
