"""Commands that simulate nothing."""

from linkwright.cli.options import Json, Sets, Source, scenario_of
from linkwright.cli.output import print_json, print_table
from linkwright.robots.catalogue import descriptions


def list_builtins(as_json: Json = False) -> None:
    """Show the built-in scenarios."""
    if as_json:
        print_json({"scenarios": [{"name": name, "description": text} for name, text in descriptions().items()]})
    else:
        print_table(["", ""], descriptions().items())


def inspect(source: Source, sets: Sets = None, as_json: Json = False) -> None:
    """Describe a robot and its class of locomotion."""
    from linkwright.analysis.overview import overview

    facts = overview(scenario_of(source, sets))
    if as_json:
        return print_json(facts)
    tables = {name: facts.pop(name) for name in ("links", "joints", "tags")}
    locomotion = facts.pop("locomotion")
    rows = [(name.replace("_", " "), value) for name, value in (facts | locomotion).items() if value not in ("", {})]
    print_table(["", ""], rows)
    for title, header, body in (
        ("link", ["mass"], [link.values() for link in tables["links"]]),
        ("joint", ["type", "parent", "child", "limits", "drive"], [joint.values() for joint in tables["joints"]]),
        ("tag", ["attributes"], [(tag.pop("tag"), tag) for tag in tables["tags"]]),
    ):
        if body:
            print()
            print_table([title, *header], map(list, body))
