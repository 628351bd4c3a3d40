"""Reading a robot file into a `Robot`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from linkwright.core.errors import InputError, errors_about, unknown
from linkwright.robots.description import Link, Robot
from linkwright.robots.findings import Findings
from linkwright.robots.inertia import with_possible_inertia
from linkwright.robots.loop_rounding import with_free_loops
from linkwright.robots.loops import with_both_axes
from linkwright.robots.reading.checks import check_elements
from linkwright.robots.reading.compound_joints import split_compound_joints
from linkwright.robots.reading.detected_wheels import take_detection_notes, with_detected_wheels
from linkwright.robots.reading.estimates import note_estimates, with_estimates
from linkwright.robots.reading.expand import expand
from linkwright.robots.reading.foreign_loops import convert_foreign_loops
from linkwright.robots.reading.joints import override_joints, read_joint, read_mimics
from linkwright.robots.reading.links import named_colours, read_link
from linkwright.robots.reading.options import ReadOptions
from linkwright.robots.reading.overrides import check_link_names, with_mass_properties, with_surfaces
from linkwright.robots.reading.packages import GUESSED_PACKAGE, PACKAGE_REMEDY
from linkwright.robots.reading.tags import read_actuators, read_tags
from linkwright.robots.reading.tree import check_tree, require_links, rigid_bodies
from linkwright.robots.wheels import with_wheel_axes


def load_robot(path: Path, arguments: Mapping[str, Any], options: ReadOptions) -> Robot:
    """Read a URDF or xacro file, with xacro `arguments`."""
    urdf, used = robot_text(path, arguments, options)
    with errors_about(path):
        return parse_robot(urdf, options, used.items())


def robot_text(path: Path, arguments: Mapping[str, Any], options: ReadOptions) -> tuple[str, dict[str, str]]:
    """Return a file as plain URDF with any estimated inertias and detected wheels, and each xacro argument's value."""
    urdf, used = expand(path, arguments)
    if options.links:  # the text must not depend on them, and they may replace an impossible inertia
        options = options._replace(links=(), repair_inertia=True)
    with errors_about(path):
        if options.estimate_inertia:
            urdf = with_estimates(urdf, parse_robot(urdf, options), options.estimate_inertia)
        if options.detect_wheels:  # after the estimates, which need the shapes that casters replace
            urdf = with_detected_wheels(parse_robot(urdf, options), options)
    return urdf, used


def parse_robot(urdf: str, options: ReadOptions, arguments: Iterable[tuple[str, str]] = ()) -> Robot:
    """Read the text from `robot_text`, which was expanded with the xacro `arguments`. This opens no file.

    Raises:
        InputError: The robot is ambiguous or impossible. The message lists every problem.
    """
    try:
        root = ElementTree.fromstring(urdf)
    except ElementTree.ParseError as error:
        raise InputError(f"not well-formed XML once it is expanded: {error}; correct the names in it") from None
    require_links(root)
    findings = Findings()
    link_overrides = dict(options.links)
    for note in take_detection_notes(root, link_overrides):
        findings.note(note)
    broken = _rewrite_and_check(root, options, findings)
    link_order = check_tree(root, findings)

    joint_elements = {joint.get("name", ""): joint for joint in root.findall("joint")}
    mimics = read_mimics(joint_elements, broken, findings)
    joints = [
        read_joint(element, mimics.get(name), findings)
        for name, element in joint_elements.items()
        if element not in broken
    ]
    links = _read_links(root, next(iter(link_order), ""), broken, options, findings)
    moving = [name for name, joint in joint_elements.items() if joint.get("type") != "fixed"]
    link_names = [link.get("name", "") for link in root.findall("link")]
    tags = read_tags(root, link_names, moving, findings)
    check_link_names(link_overrides, link_names, findings)
    findings.refuse_if_any()

    note_estimates(root, links, findings)
    for mesh in root.findall(f"link/*/geometry/mesh[@{GUESSED_PACKAGE}]"):
        note = "took {places}, which holds such meshes; if that is wrong, "
        findings.note(note + PACKAGE_REMEDY, mesh.attrib[GUESSED_PACKAGE])
    by_child = {joint.child: joint for joint in joints}
    ordered_links = tuple(links[name] for name in link_order)
    ordered_joints = tuple(by_child[name] for name in link_order[1:])
    robot = Robot(
        root.get("name", "robot"), ordered_links, ordered_joints, tags, urdf, tuple(arguments), findings.notes
    )
    robot = replace(robot, _actuators=read_actuators(root, robot, findings))
    robot = with_surfaces(robot, link_overrides, findings)
    findings.refuse_if_any()
    return with_free_loops(with_both_axes(with_wheel_axes(robot)), adjust=options.close_loops)


def _rewrite_and_check(root: Element, options: ReadOptions, findings: Findings) -> set[Element]:
    """Reduce the XML to what can be converted, and return the links and joints that lack a name or a type."""
    overrides = dict(options.joints)
    override_joints(root, overrides, findings)
    convert_foreign_loops(root, options.close_loops, findings)
    broken = check_elements(root, findings)
    split_compound_joints(root, broken, options.free_base, findings)
    override_joints(root, overrides, findings)  # for the joints that have only now been made
    for name in overrides:
        findings.problem("joints", unknown("joint", name, [joint.get("name", "") for joint in root.findall("joint")]))
    return broken


def _read_links(
    root: Element, root_link: str, broken: set[Element], options: ReadOptions, findings: Findings
) -> dict[str, Link]:
    """Convert the links that are not `broken`, give them the scenario's masses, and check their inertias."""
    overrides = dict(options.links)
    colours = named_colours(root)
    bodies = rigid_bodies(root)
    body_at_rest = root_link if root_link == "world" or not options.free_base else None  # its inertia changes nothing
    bodies_with_inertial = {bodies.get(link.get("name", "")) for link in root.findall("link[inertial]")}
    bodies_with_inertial |= {bodies.get(name) for name, values in overrides.items() if values.mass is not None}
    links = {}
    for element in root.findall("link"):
        if element in broken:
            continue
        link = read_link(element, colours, findings)
        if link.name in overrides:
            link = with_mass_properties(link, overrides[link.name], findings)
        body = bodies[link.name]
        links[link.name] = with_possible_inertia(link, options.repair_inertia or body == body_at_rest, findings)
        if (link.collisions or link.visuals) and body != body_at_rest and body not in bodies_with_inertial:
            findings.note(
                "took {places} for massless, with shapes but no <inertial>; "
                "to compute one, set estimate_inertia to a density in kg/m³",
                f"link '{link.name}'",
            )
    return links
