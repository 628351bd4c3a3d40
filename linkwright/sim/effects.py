"""The effects that a scenario needs."""

from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.contacts import Contacts
from linkwright.sim.backends.pybullet.effect import Effect
from linkwright.sim.backends.pybullet.loops import Loops
from linkwright.sim.drag import Drags
from linkwright.sim.forces import Loads, RollingDamping, Springs

_KINDS = (Contacts, RollingDamping, Loads, Drags, Loops, Springs)


def effects_of(scenario: Scenario) -> list[Effect]:
    return [effect for effect in (kind(scenario) for kind in _KINDS) if effect.active]
