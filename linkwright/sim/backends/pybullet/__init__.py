"""The PyBullet back end. docs/engine.md lists the traps that this package cures."""
