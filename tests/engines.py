"""Marks for tests of physics that every engine must pass, and for those of one engine's own ways."""

import pytest

in_every_engine = pytest.mark.usefixtures("engine")
in_pybullet_alone = pytest.mark.parametrize("engine", ["pybullet"], indirect=True)
