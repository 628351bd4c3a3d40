"""Why a planar robot moves: its connection over the shapes, in good coordinates, and what that predicts."""
