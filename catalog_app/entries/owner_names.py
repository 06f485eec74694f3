"""Reads the teams and people that a text names, such as `Billing, Ada Lovelace <ada@example.com>`."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict

ADDRESS = re.compile(r"\w[\w.+'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}")
# An address, with the name, quotation marks, brackets or IAM prefix that belong to it.
_MENTION = re.compile(
    r"""(?:"(?P<quoted>[^"@]{1,100})"\s?|(?<![\w#@.'-])(?P<name>[^\W_][\w .'\u2019-]{0,99})(?=[<(]))?"""
    rf"""[<("']?(?:(?:user|group|serviceAccount|mailto):)?(?P<address>{ADDRESS.pattern})[>)"']?"""
)
_LIST_ITEM = re.compile(r'(?:"[^"@]{1,100}"|[^,;\n])+')
_LOOSE_ENDS = re.compile(r"^(?:[\s/|&]|(?:or|and|then)\b)+|(?:[\s/|&]|\b(?:or|and|then))+$")
_TEAM_WORD = re.compile(r"\b(?:team|squad|group)\b")
_PLACEHOLDERS = frozenset(["n-a", "nobody", "none", "null", "tbd", "unknown", "unowned"])


class Named(TypedDict):
    """An owner as a text names it. A person has an address, and a team has none."""

    name: str
    address: str


@functools.lru_cache(maxsize=4096)
def team_key(name: str) -> str:
    return ("-".join(re.findall(r"[^\W_]+", name.casefold())) or name)[:200]


def key_of_owner(owner: Named) -> str:
    return (owner["address"] or team_key(owner["name"]))[:200]


def is_placeholder(text: str) -> bool:
    """Says whether the text only fills a gap, as "-" and "TBD" do."""
    return not any(map(str.isalnum, text)) or team_key(text) in _PLACEHOLDERS


def sounds_like_a_team(name: str) -> bool:
    return "@" not in name and bool(_TEAM_WORD.search(team_key(name)))


def owners_in(text: str) -> list[Named]:
    """A text without an address is one name, since a team's name may have commas."""
    if not ADDRESS.search(text):
        return [] if is_placeholder(text) else [Named(name=text.strip(), address="")]
    found: list[Named] = []
    for item in map(str.strip, _LIST_ITEM.findall(text)):
        if mentions := list(_MENTION.finditer(item)):
            found += map(_person, mentions)
        elif not is_placeholder(item) and not item.startswith("#"):
            found.append(Named(name=item, address=""))
    return distinct(found)


def owner_in(text: str) -> Named | None:
    return next(iter(owners_in(text)), None)


def _person(mention: re.Match[str]) -> Named:
    name = _LOOSE_ENDS.sub("", mention["quoted"] or mention["name"] or "")
    return Named(name=name or mention["address"], address=mention["address"].lower())


def distinct(owners: Iterable[Named]) -> list[Named]:
    """Returns each owner once, and teams before people."""
    by_key: dict[str, Named] = {}
    for owner in owners:
        by_key.setdefault(key_of_owner(owner), owner)
    return sorted(by_key.values(), key=lambda owner: bool(owner["address"]))


def listed_names(owners: Iterable[Mapping[str, Any]]) -> str:
    """Returns the owners' names with commas between them."""
    return ", ".join(each["name"] for each in owners)


def written(owner: Named) -> str:
    """Returns the text that `owners_in` reads back as this owner."""
    name, address = owner["name"], owner["address"]
    if not address or "@" in name:
        return address or name
    is_plain = re.fullmatch(r"[^\W_][\w .'-]*", name)
    return f"{name} <{address}>" if is_plain else '"{}" <{}>'.format(name.replace('"', ""), address)


@dataclass(frozen=True)
class Spellings:
    """All that some owners go by: addresses, and the keys of names such as a user name."""

    addresses: frozenset[str] = frozenset()
    keys: frozenset[str] = frozenset()

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        """An address also stands for the forms that a label can hold: `ada` and `ada_example_com`."""
        given = {text.lower() for text in texts if text}
        addresses = {text for text in given if ADDRESS.fullmatch(text)}
        handles = given | {address.partition("@")[0] for address in addresses}
        return cls(frozenset(addresses), frozenset(map(team_key, handles)))

    def __bool__(self) -> bool:
        return bool(self.addresses or self.keys)

    def include(self, owner: Named) -> bool:
        if owner["address"]:
            return owner["address"] in self.addresses
        return team_key(owner["name"]) in self.keys and not owner["name"].startswith("#")

    def occur_in(self, text: str) -> bool:
        return self.replaced_in(text, "") != text

    def replaced_in(self, text: str, successor: str) -> str:
        """Returns the text with the successor wherever it names these owners.

        An empty successor removes them.
        """
        if not self:
            return text
        if "@" not in text and self.include(Named(name=text.strip(), address="")):
            return successor
        items = [item.strip() for item in _LIST_ITEM.findall(text)]
        changed = [self._replaced_item(item, successor) for item in items]
        if changed == items:
            return text
        # The successor may have been in the list already.
        kept: dict[str, str] = {}
        for item in filter(None, changed):
            whole = _MENTION.fullmatch(item)
            kept.setdefault((whole["address"] if whole else item).lower(), item)
        return ", ".join(kept.values())

    def _replaced_item(self, item: str, successor: str) -> str:
        if not ADDRESS.search(item):
            return successor if self.include(Named(name=item, address="")) else item
        changed = _MENTION.sub(lambda found: successor if self.include(_person(found)) else found[0], item)
        if successor or changed == item:
            return changed
        # Words such as "primary:" mean nothing once the address is gone.
        return _LOOSE_ENDS.sub("", " ".join(changed.split())) if re.search("[@#]|://", changed) else ""

    @property
    def pattern(self) -> str:
        """A regular expression for PostgreSQL that finds every text which may name them, and some more."""
        words = "|".join("[^[:alnum:]]+".join(map(re.escape, key.split("-"))) for key in sorted(self.keys))
        return f"(^|[^[:alnum:]])({words})([^[:alnum:]]|$)"


def plain_owners(owners: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"name": each["name"], "email": each["email"]} for each in owners]
