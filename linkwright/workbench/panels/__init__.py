"""The parts of the workbench's control panel. Each builds its controls, and has a `refresh` for every frame."""
