"""The Gymnasium environment. Importing this registers it as "Linkwright-v0"."""

from linkwright.core.errors import missing_extra

with missing_extra("gym", "The environment"):
    import gymnasium

from linkwright.gym.environment import Env

__all__ = ["Env"]

gymnasium.register("Linkwright-v0", "linkwright.gym:Env")
