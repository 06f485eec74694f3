"""What a typed word may stand for, looked up among the terms that have been indexed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from catalog_app.index import terms
from catalog_app.index.terms import all_of, any_of, has, quoted
from catalog_app.words import forms_of, one_slip_from, pieces_of, slips_between, split_into
from portal.db.rows import rows_of

# With more endings than this, the index's own, slower match by prefix takes over.
_MOST_ENDINGS = 24
_MOST_CONTAINERS = 40
_MOST_TEAMS = 40
_MOST_CORRECTIONS = 6
_LAST_CHARACTER = "\U0010ffff"
_UNTAGGED = "substring(text, 2)"
_TABLE = "catalog_app_knownterm"


@dataclass
class Meaning:
    word: str
    forms: list[str] = field(default_factory=list)
    longer: list[str] = field(default_factory=list)
    containers: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    team_ids: list[int] = field(default_factory=list)

    @property
    def is_known(self) -> bool:
        return bool(self.forms or self.longer or self.containers or self.team_ids)

    def whole(self, *tags: str) -> str:
        """Returns the word itself, in singular or plural, or the words that it runs together."""
        queries = [has(tag, *self.forms) for tag in tags]
        if self.parts:
            queries.append(all_of(any_of(has(tag, part) for tag in tags) for part in self.parts))
        return any_of(queries)

    def begun(self, *tags: str) -> str:
        """Matches the word and the words that start with it. One letter starts too many, except in names."""
        loose = tags if len(self.word) > 1 else (terms.IN_NAME,)
        if len(self.longer) > _MOST_ENDINGS:
            return any_of([self.whole(*tags), *(quoted(tag + self.word) + ":*" for tag in loose)])
        return any_of([self.whole(*tags), *(has(tag, *self.longer) for tag in loose)])

    def inside(self, *tags: str) -> str:
        return any_of([self.begun(*tags), *(has(tag, *self.containers) for tag in tags)])

    def anywhere(self) -> str:
        return any_of([self.inside(terms.ANYWHERE), has(terms.TEAM, *self.team_ids)])

    def prominent(self) -> str:
        """Matches the whole word in a name, a place or a description, or as the name of a column."""
        return any_of(
            [self.whole(terms.IN_NAME, terms.IN_PLACE, terms.IN_DESCRIPTION), has(terms.COLUMN, *self.forms)]
        )


def like_escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("%", r"\%").replace("_", r"\_")


def meanings_of(words: Iterable[str], *, only_whole: bool = False) -> dict[str, Meaning]:
    meanings = {word: Meaning(word) for word in words}
    if not meanings:
        return {}
    possible = {
        each for word in meanings for each in (*forms_of(word), *(() if only_whole else pieces_of(word)))
    }
    selects = [f"(SELECT '', 'known', text FROM {_TABLE} WHERE text = ANY(%s))"]
    parameters: list[Any] = [[terms.ANYWHERE + each for each in possible]]
    for word in () if only_whole else meanings:
        start, stem = terms.ANYWHERE + word, min(forms_of(word), key=len)
        selects.append(
            f"(SELECT %s, 'longer', text FROM {_TABLE} WHERE text > %s AND text < %s "
            f"ORDER BY text LIMIT {_MOST_ENDINGS + 1})"
        )
        parameters += [word, start, start + _LAST_CHARACTER]
        if len(word) >= (3 if word.isascii() else 2):
            selects.append(
                f"(SELECT %s, 'containers', text FROM {_TABLE} WHERE {_UNTAGGED} LIKE %s "
                f"AND text NOT LIKE %s AND left(text, 1) = '{terms.ANYWHERE}' "
                f"ORDER BY length(text), text LIMIT {_MOST_CONTAINERS})"
            )
            # Three letters are inside too many words, so they count only at the end, as in salestax.
            inside = (
                f"%____{word}"
                if len(word) == 3 and word.isascii()
                else f"%_{stem if len(stem) >= 4 else word}%"
            )
            parameters += [word, inside, start + "%"]
        if len(word) > 1:
            selects.append(
                "(SELECT %s, 'teams', coalesce(merged_into_id, id)::text FROM catalog_app_owner "
                f"WHERE strpos(words, %s) > 0 LIMIT {_MOST_TEAMS})"
            )
            parameters += [word, f" {word}" if len(word) > 2 else f" {word} "]
    found = defaultdict(list)
    for word, kind, text in rows_of(" UNION ALL ".join(selects), parameters):
        found[word, kind].append(text if kind == "teams" else text[1:])
    known = set(found["", "known"])
    for word, meaning in meanings.items():
        meaning.forms = [form for form in forms_of(word) if form in known]
        meaning.longer = found[word, "longer"]
        meaning.containers = [each for each in found[word, "containers"] if each not in meaning.forms]
        meaning.parts = split_into(word, known)
        meaning.team_ids = [int(each) for each in found[word, "teams"]]
    return meanings


def unknown_among(words: list[str]) -> list[str]:
    """Returns the words that have been indexed in neither singular nor plural."""
    forms = [terms.ANYWHERE + form for word in words for form in forms_of(word)]
    known = {text[1:] for (text,) in rows_of(f"SELECT text FROM {_TABLE} WHERE text = ANY(%s)", [forms])}
    return [word for word in words if known.isdisjoint(forms_of(word))]


def corrections_of(word: str, *, far: bool) -> list[str]:
    """Known words one slip away or, if `far` and there are none, two after its first two letters."""
    if not 3 <= len(word) <= 40 or sum(map(str.isalpha, word)) < 3:
        return []
    # As one string, which is far cheaper to send than a list. A word holds no space.
    slips = " ".join(terms.ANYWHERE + each for each in one_slip_from(word))
    rows = rows_of(f"SELECT text FROM {_TABLE} WHERE text = ANY(string_to_array(%s, ' '))", [slips])
    near = [text[1:] for (text,) in rows]
    if far and not near and len(word) >= 6:
        start = terms.ANYWHERE + word[:2]
        rows = rows_of(
            f"SELECT text FROM {_TABLE} WHERE text > %s AND text < %s AND abs(length(text) - %s) <= 2 "
            "ORDER BY text <-> %s LIMIT 8",
            [start, start + _LAST_CHARACTER, len(word) + 1, terms.ANYWHERE + word],
        )
        near = [text[1:] for (text,) in rows if slips_between(word, text[1:]) == 2]
    # Swapped letters are the likeliest slip, and a wrong first letter the least.
    near.sort(key=lambda each: (sorted(each) != sorted(word), each[0] != word[0], -len(each), each))
    return near[:_MOST_CORRECTIONS]


def known_terms_holding(tag: str, text: str, most: int) -> list[str] | None:
    """Returns the known terms that contain the text, without their tag. None if there are more than that."""
    rows = rows_of(
        f"SELECT {_UNTAGGED} FROM {_TABLE} WHERE {_UNTAGGED} LIKE %s AND text >= %s AND text < %s LIMIT %s",
        [f"%{like_escaped(text)}%", tag, chr(ord(tag) + 1), most + 1],
    )
    return [each for (each,) in rows] if len(rows) <= most else None
