"""The `caster` tag: a sphere without friction. Each back end builds its contact with the ground."""

from linkwright.elements.support import Support


class Caster(Support):
    """A frictionless support."""

    tag = "caster"
    force_channel = "caster_force"
    channels = ("caster_force",)
