"""The effects that a scenario needs."""

from linkwright.scenario import Scenario
from linkwright.sim.contacts import Contacts
from linkwright.sim.drag import Drags
from linkwright.sim.effect import Effect
from linkwright.sim.forces import Loads, RollingDamping, Springs
from linkwright.sim.loops import Loops

_KINDS = (Contacts, RollingDamping, Loads, Drags, Loops, Springs)


def effects_of(scenario: Scenario) -> list[Effect]:
    return [effect for effect in (kind(scenario) for kind in _KINDS) if effect.active]
