"""The best steady gait: its variables, the programme on its cycle, the result, and the Pareto front."""
