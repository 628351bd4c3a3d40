"""The physics engines that can run a scenario."""
