"""The `caster` tag."""

from linkwright.elements.support import Support


class Caster(Support):
    """A frictionless support."""
