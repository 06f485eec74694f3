"""SQL that is a Jinja template. Nothing in it is run, and what it hides is reported."""

import re
from typing import NamedTuple

from lineage_app.tracing.names import RUN_TIME_PART
from lineage_app.tracing.tokens import COMMENT, QUOTED_NAME, STRING

_OUTSIDE_TEXT = re.compile(rf"(?P<tag>\{{[{{%#])|{COMMENT}|{STRING}|(?P<name>{QUOTED_NAME})", re.S)
_TAG = re.compile(
    r"\{\{-?(?P<value>.{0,2000}?)-?\}\}|\{%[-+]?\s*(?P<verb>\w+)(?P<rest>.{0,20000}?)[-+]?%\}|\{#.{0,20000}?#\}",
    re.S,
)
_CONSTANT = re.compile(r"""\s*(\w+)\s*=\s*(?:'([^'\\]*)'|"([^"\\]*)"|(-?[\d.]+))\s*""")
_MOST_BRANCHES, _MOST_TAGS = 4, 2000


class Expansion(NamedTuple):
    # One for each branch of its conditions. Lines keep their numbers.
    texts: list[str]
    # The first line at which it hides something, or 0.
    hidden_at: int


def is_template(sql: str) -> bool:
    """Braces in a literal or a comment make none."""
    if not 0 < sum(map(sql.count, ("{{", "{%", "{#"))) <= _MOST_TAGS:
        return False
    return any(each["tag"] or "{{" in (each["name"] or "") for each in _OUTSIDE_TEXT.finditer(sql))


def expand(sql: str, project: str) -> Expansion:
    texts, hidden, more = list[str](), list[int](), True
    while more and len(texts) < _MOST_BRANCHES:
        text, places, more = _with_branch(
            sql, len(texts), {"project": project, "project_id": project} if project else {}
        )
        texts.append(text)
        hidden += places
    hidden += [0] if more else []
    return Expansion(texts, sql.count("\n", 0, min(hidden)) + 1 if hidden else 0)


def _with_branch(sql: str, wanted: int, constants: dict[str, str]) -> tuple[str, list[int], bool]:
    """Takes the branch of that number from each condition, or its last one.

    Returns the text, the places that hide something, and whether there are further branches.
    """
    tags = list(_TAG.finditer(sql))
    branches, open_conditions = dict[int, list[int]](), list[int]()
    for place, tag in enumerate(tags):
        if tag["verb"] in ("if", "for"):
            open_conditions.append(place)
            branches[place] = [place]
        elif tag["verb"] in ("elif", "else") and open_conditions:
            branches[open_conditions[-1]].append(place)
        elif tag["verb"] in ("endif", "endfor") and open_conditions:
            open_conditions.pop()
    taken = {each[min(wanted, len(each) - 1)] for each in branches.values()}
    # A loop's body is taken once, so nothing stands between its rounds.
    taken -= {
        place for place in branches if re.match(r"\s*not\s+loop\.(first|last)\s*$", tags[place]["rest"])
    }
    parts, hidden, shown, end = [], [], [True], 0
    for place, tag in enumerate(tags):
        between, verb, is_shown = sql[end : tag.start()], tag["verb"], all(shown)
        parts.append(between if is_shown else "\n" * between.count("\n"))
        if verb in ("if", "for"):
            # Of nested conditions, not every way through is taken.
            hidden += [tag.start()] if verb == "for" or (len(shown) > 1 and len(branches[place]) > 1) else []
            shown.append(place in taken)
        elif verb in ("elif", "else") and len(shown) > 1:
            shown[-1] = place in taken
        elif verb in ("macro", "call") or (verb == "set" and "=" not in tag["rest"]):
            shown.append(False)
        elif verb in ("endif", "endfor", "endmacro", "endcall", "endset") and len(shown) > 1:
            shown.pop()
        elif verb == "set" and is_shown:
            constants.pop(tag["rest"].partition("=")[0].strip(), None)
            if constant := _CONSTANT.fullmatch(tag["rest"]):
                constants[constant[1]] = constant[2] or constant[3] or constant[4] or ""
        elif is_shown and (tag["value"] is not None or verb == "include"):
            text = constants.get((tag["value"] or "").strip())
            parts.append(RUN_TIME_PART if text is None else text)
            hidden += [tag.start()] if text is None else []
        parts.append("\n" * tag[0].count("\n"))
        end = tag.end()
    return "".join([*parts, sql[end:]]), hidden, any(len(each) > wanted + 1 for each in branches.values())
