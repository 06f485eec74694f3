"""The options by which commands add groups to a person or a restriction, and take them away."""

from argparse import ArgumentParser
from typing import Any

from portal.people.groups import known_spellings, new_group_name


def add_group_options(parser: ArgumentParser) -> None:
    for flag, said in (
        ("--group", "add this group to the others; '' first removes them all"),
        ("--new-group", "add a group, though it looks like a known one"),
        ("--remove-group", "take this group away"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar="G", help=said)


def groups_after(current: list[str], options: dict[str, Any]) -> list[str] | None:
    """Returns the groups after the options, or None if no option was about groups."""
    if not (options["group"] or options["new_group"] or options["remove_group"]):
        return None
    added = known_spellings(filter(None, options["group"]), may_be_new=True)
    added += map(new_group_name, options["new_group"])
    removed = known_spellings(options["remove_group"])
    kept = [] if "" in options["group"] else current
    return [name for name in dict.fromkeys([*kept, *added]) if name not in removed]
