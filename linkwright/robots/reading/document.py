"""Reading the XML of a robot file as leniently as urdfdom does, and writing it so that a strict parser accepts it."""

import re
from pathlib import Path
from xml.dom import expatbuilder, minidom
from xml.parsers.expat import ExpatError

from linkwright.core import limits
from linkwright.core.errors import InputError
from linkwright.core.files import read_bytes

_LENIENCIES = re.compile(rb"<!\[CDATA\[|<!--|&(?![\w#.-]+;)")
_XML_VERSION = re.compile(rb"""\A((?:\xef\xbb\xbf)?<\?xml\s+version\s*=\s*)["'][^"']*["']""")
_URDF_ELEMENTS = ("robot", "link", "joint", "material")


def read_document(path: Path) -> minidom.Document:
    """Parse a file. Prefixes need not be declared, comments may hold `--`, and `&` may stand for itself."""
    content = _without_comments(read_bytes(path, limits.DESCRIPTION_BYTES)).lstrip()
    content = _XML_VERSION.sub(rb'\1"1.0"', content)  # many files state 0.0, which recent versions of expat refuse
    if content.endswith(b"\0") and content.count(b"\0") == 1:  # some exporters write the end of a C string
        content = content[:-1]
    try:
        document = expatbuilder.parseString(content, namespaces=False)
        document.normalize()  # this raises RecursionError if the document is nested too deeply to walk
    except (ExpatError, LookupError, RecursionError, ValueError) as error:
        causes = "is the file cut short, a tag left open, or the text not saved as UTF-8?"
        raise InputError(f"{path}: not well-formed XML: {error}; {causes}") from error
    return document


def _without_comments(content: bytes) -> bytes:
    """Replace each comment by its line ends, so that line numbers stay, and escape each bare ampersand."""
    if b"<\0" in content:  # UTF-16, whose bytes cannot be edited as if they were characters
        return content
    parts = []
    position = 0
    while found := _LENIENCIES.search(content, position):
        parts.append(content[position : found.start()])
        if found[0] == b"&":
            parts.append(b"&amp;")
            position = found.end()
            continue
        is_comment = found[0] == b"<!--"
        end = content.find(b"-->" if is_comment else b"]]>", found.end())
        if end < 0:  # the parser will report it
            position = found.start()
            break
        position = end + 3
        section = content[found.start() : position]
        parts.append(b"\n" * section.count(b"\n") if is_comment else section)
    return b"".join([*parts, content[position:]])


def strict_text(document: minidom.Document) -> str:
    """Return the document's text, with every prefix declared, and URDF's and Linkwright's elements in no namespace."""
    root = document.documentElement
    assert root is not None
    for element in document.getElementsByTagName("*"):
        if element.tagName.rpartition(":")[2] == "linkwright":
            for part in (element, *element.getElementsByTagName("*")):
                part.tagName = part.nodeName = part.tagName.rpartition(":")[2]
                _remove_default_namespace(part)
        elif element.tagName in _URDF_ELEMENTS:
            _remove_default_namespace(element)
        for name in (element.tagName, *element.attributes.keys()):
            prefix = name.rpartition(":")[0]
            if prefix not in ("", "xml", "xmlns") and not root.hasAttribute(f"xmlns:{prefix}"):
                root.setAttribute(f"xmlns:{prefix}", prefix)
    return document.toxml()


def _remove_default_namespace(element: minidom.Element) -> None:
    if element.hasAttribute("xmlns"):
        element.removeAttribute("xmlns")
