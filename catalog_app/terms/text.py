"""How the glossary's names, lists and contacts are written, and read as people type them."""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Container, Iterable

from catalog_app.words import words_in

Contact = dict[str, str]
STEWARD = "Steward"
PATH_SEPARATOR = " > "
_LONGEST_ID = 56
_STRONG_SEPARATORS = re.compile(r"[;|\n]")
_PATH_SEPARATORS = re.compile("->|[>\u203a\u00bb\u2192]")
_ADDRESS = re.compile(r"[<(]?(?:mailto:)?([^\s<>():]+@[^\s<>()]+)[>)]?")
_ROLE = re.compile(r"([^:<@]{1,60}): ")


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text) if "\r" in text else text).strip()


def one_line(text: str) -> str:
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text)).split())


@functools.lru_cache(maxsize=1000)
def folded_name(name: str) -> str:
    """Two names that fold alike are one name. It is cut to what an index holds."""
    return one_line(name).casefold()[:600]


def spelling_of(name: str) -> str:
    """Returns a key that is the same for Net revenue, net_revenue and NetRevenue."""
    return "".join(words_in(name))[:300]


def new_id(name: str, fallback: str, taken: Container[str]) -> str:
    """Returns an id that Dataplex accepts."""
    words = list(words_in(name))
    plain = [word for word in words if word.isascii()]
    # Otherwise two such names, made here and in Dataplex, would be taken for one term.
    digest = [hashlib.sha256(" ".join(words).encode()).hexdigest()[:8]] if plain != words else []
    stem = "-".join(["-".join(plain)[: _LONGEST_ID - 20 * len(digest)], *digest]).strip("-")
    stem = (stem if stem[:1].isalpha() else f"{fallback}-{stem}")[:_LONGEST_ID].rstrip("-")
    candidate, number = stem, 1
    while candidate in taken:
        number += 1
        candidate = f"{stem}-{number}"
    return candidate


def items_in(text: str) -> list[str]:
    """Commas part the items only where nothing stronger does."""
    parts = _STRONG_SEPARATORS.split(text) if _STRONG_SEPARATORS.search(text) else text.split(",")
    return [item for part in parts if (item := one_line(part))]


def listed(items: Iterable[str]) -> str:
    text = "; ".join(items)
    return f"{text};" if "," in text and ";" not in text else text


def steps_in(path: str) -> list[str]:
    return [step for part in _PATH_SEPARATORS.split(path) if (step := one_line(part))]


def contacts_in(text: str, role: str, known: Iterable[Contact] = ()) -> list[Contact]:
    """`role` is for those that name none. One that is written as a `known` one is stays that one."""
    # A comma is part of a name such as "Doe, J.", unless it stands between addresses.
    is_list = all("@" in part for part in text.split(","))
    by_text = {contact_text(each): each for each in known}
    return [
        by_text.get(item) or _contact_from(item, role) for item in items_in(text if is_list else f"{text};")
    ]


def _contact_from(text: str, role: str) -> Contact:
    """Reads "Role: Name <address>". Either the name or the address is enough."""
    if named := _ROLE.match(text):
        role, text = named[1].strip(), text[named.end() :]
    address = _ADDRESS.search(text)
    name = text.replace(address[0], " ", 1) if address else text
    return {"role": role, "name": one_line(name).strip('"'), "id": address[1] if address else ""}


def contact_text(contact: Contact, *, with_role: bool = True) -> str:
    name, address = contact["name"], contact["id"]
    who = f"{name} <{address}>" if name and address else name or address
    return f"{contact['role']}: {who}" if with_role and contact["role"] else who
