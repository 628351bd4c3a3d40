"""Estimating the inertia of links that have none, as uniform solids of their shapes.

An estimate is written into the URDF's text, so that a saved run keeps it even if the meshes change or go.
"""

from collections import Counter
from collections.abc import Mapping
from xml.dom import minidom
from xml.etree.ElementTree import Element

from linkwright.core.errors import InputError
from linkwright.robots.description import Link, Robot
from linkwright.robots.findings import Findings
from linkwright.robots.reading.numbers import as_text, number
from linkwright.robots.reading.tree import rigid_bodies
from linkwright.robots.solids import Solid, combined, solid_of

# The attributes of an <inertial> that say how it was estimated.
_DENSITY = "linkwright_density"
_CAVEATS = "linkwright_caveats"
_CAVEAT_NOTES = {
    "visual": "estimated {places} from visual shapes, for lack of collision shapes",
    "hull": "estimated {places} from the convex hull of a mesh that is not closed, which can only add mass",
    "several": "estimated {places} from several shapes or shells each; where those overlap, the mass counts twice",
}
_WELDED_NOTE = "estimated {places} though welded to other mass; if both stand for one part, it counts twice"


def with_estimates(urdf: str, robot: Robot, density: float) -> str:
    """Return the URDF text of `robot` with an `<inertial>` for each link that has shapes but none.

    `density` is in kg/m³.

    Raises:
        InputError: Meshes cannot be read. The message lists them all.
    """
    document = minidom.parseString(urdf)
    findings = Findings()
    for element in document.getElementsByTagName("link"):
        name = element.getAttribute("name")
        is_robots_link = element.parentNode is document.documentElement and name in robot.link_names
        if is_robots_link and not any(part.nodeName == "inertial" for part in element.childNodes):
            text = _estimate(robot.links[robot.link_index(name)], density, findings)
            if text and (inertial := minidom.parseString(text).documentElement):
                element.appendChild(document.importNode(inertial, True))
    findings.refuse_if_any()
    return document.toxml()


def _estimate(link: Link, density: float, findings: Findings) -> str | None:
    """Return the text of a link's `<inertial>`, or None if its shapes have no volume."""
    solids: list[Solid] = []
    for shape in link.collisions or link.visuals:
        try:
            solids.append(solid_of(shape))
        except InputError as error:
            findings.problem(f"estimate_inertia: link '{link.name}'", str(error))
    solids = [solid for solid in solids if solid.volume]
    if not solids:
        return None
    whole = combined(solids)
    applies = {"visual": not link.collisions, "hull": whole.is_hull, "several": whole.pieces > 1}
    caveats = " ".join(name for name in _CAVEAT_NOTES if applies[name])
    moments = " ".join(
        f'i{"xyz"[row]}{"xyz"[column]}="{as_text([density * whole.inertia[row, column]])}"'
        for row in range(3)
        for column in range(row, 3)
    )
    return (
        f'<inertial {_DENSITY}="{density!r}" {_CAVEATS}="{caveats}"><origin xyz="{as_text(whole.centre)}"/>'
        f'<mass value="{as_text([density * whole.volume])}"/><inertia {moments}/></inertial>'
    )


def note_estimates(robot: Element, links: Mapping[str, Link], findings: Findings) -> None:
    """Say which inertias of a checked URDF are estimates, and how they were made. `links` have the final masses."""
    inertials = {
        link.attrib["name"]: inertial
        for link in robot.findall("link")
        for inertial in link.findall(f"inertial[@{_DENSITY}]")
    }
    masses = {name: links[name].mass for name in inertials}
    bodies = rigid_bodies(robot)
    masses_in_body = Counter(bodies[name] for name, link in links.items() if link.mass)
    for name, inertial in inertials.items():
        density = inertial.attrib[_DENSITY].removesuffix(".0")
        text = f"estimated the inertia of {{places}} as solids of {density} kg/m³, {sum(masses.values()):.4g} kg in all"
        is_estimate = masses[name] == number(inertial.find("mass"), "value")
        findings.note(text, f"'{name}' ({'' if is_estimate else 'set to '}{masses[name]:.4g} kg)")
        for caveat in _CAVEAT_NOTES:
            if caveat in inertial.get(_CAVEATS, "").split():
                findings.note(_CAVEAT_NOTES[caveat], f"'{name}'")
        if masses_in_body[bodies[name]] > 1:
            findings.note(_WELDED_NOTE, f"'{name}'")
