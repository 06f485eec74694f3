"""Says whether a column looks personal, from its name, its description and a sample of its values."""

import functools
import ipaddress
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

EMAIL, PHONE, CARD, IBAN, IP_ADDRESS = "email", "phone", "card", "iban", "ip_address"
NAME, BIRTH_DATE, ADDRESS, NATIONAL_ID = "name", "birth_date", "address", "national_id"
CALLED = {
    EMAIL: "email addresses",
    PHONE: "phone numbers",
    CARD: "card numbers",
    IBAN: "bank account numbers",
    IP_ADDRESS: "IP addresses",
    NAME: "people's names",
    BIRTH_DATE: "birth dates",
    ADDRESS: "postal addresses",
    NATIONAL_ID: "national ids",
}
# The same kinds, as Google's Sensitive Data Protection calls them.
INFO_TYPES = {
    EMAIL: "EMAIL_ADDRESS",
    PHONE: "PHONE_NUMBER",
    CARD: "CREDIT_CARD_NUMBER",
    IBAN: "IBAN_CODE",
    IP_ADDRESS: "IP_ADDRESS",
    NAME: "(PERSON|FIRST|LAST)_NAME",
    BIRTH_DATE: "DATE_OF_BIRTH",
    ADDRESS: "STREET_ADDRESS",
    NATIONAL_ID: "SOCIAL_SECURITY_NUMBER|PASSPORT|NATIONAL_I",
}


class Guess(NamedTuple):
    kind: str
    # It quotes no value.
    reason: str
    is_sure: bool


_PERSON = (
    "(customer|user|employee|contact|person|member|patient|author|owner|recipient|sender|buyer|student|driver"
    "|guest|passenger|manager|holder|cardholder|applicant|candidate|subscriber|assignee|reporter|reviewer|donor)s?"
)
_NUMBER = "( (number|num|no|nr|nbr))?"
# Each is the end of a name in words: the sure ways to end, and those that may mean something else.
_ENDINGS = {
    EMAIL: ("(primary|normali[sz]ed|user|contact)?e ?mail( ?(address|addr))?(e?s)?|mail address", "mail"),
    IP_ADDRESS: (
        "ip(v[46])? ?(address|addr)(es)?|(client|remote|user|visitor) ?ip|remote ?addr",
        "ip(v[46])?|forwarded for",
    ),
    PHONE: (
        (
            "(tele|cell|mobile)?phones? ?(numbers?|num|no|nr)|(mobile|cell|fax|tel) "
            "(number|num|no)|msisdn|telephone|phone"
        ),
        "tel|fax",
    ),
    CARD: ("(credit ?|debit ?)?card ?(number|num|no)|cc (number|num)", "credit card|pan"),
    IBAN: (f"iban{_NUMBER}|bank account (number|num|no)", "bank account"),
    BIRTH_DATE: ("date of birth|birth ?(date|day|dt)|dob", "born( on| at)?|birth year|year of birth"),
    NATIONAL_ID: (
        (
            f"(ssn|nino|bsn|social security|national insurance|national id){_NUMBER}|(passport|drivers? "
            "licen[cs]e) (number|num|no|id)"
        ),
        f"passport|({_PERSON}|info) tax id|taxpayer id",
    ),
    NAME: (
        "(first|given|family|middle|maiden) ?name|last ?name|surname|forename",
        f"{_PERSON} name|^full ?name|(player|person|user|contact|customer) full name|real name|[fl]name",
    ),
    ADDRESS: (
        "(street|home|postal|billing|shipping|mailing|delivery|residential) address|address line",
        (
            f"(^|{_PERSON} )address|^street|(?<!cross )(?<!intersection )street \\d|(post|postal|zip) "
            "?code|zip|house number"
        ),
    ),
}
# These may follow without changing what a name means.
_TRAILING = r"( (\d+|raw|value|text|str|primary|secondary|home|work|list|normali[sz]ed|lower|clean))*"
_NAMES = [
    (kind, is_sure, re.compile(rf"(?:^|(?<= ))(?:{ending}){_TRAILING}$"))
    for is_sure in (True, False)
    for kind, endings in _ENDINGS.items()
    for ending in [endings[not is_sure]]
]
_NO_VALUE = re.compile(
    r"\b(is|has|had|can|n|num|count|total|avg|sum|pct|days|hash|hashed|sha|md|masked"
    r"|valid|verified|allow|show|send|opt|by|per|via)\b.* "
)
# What belongs to one of these is nobody's.
_NO_PERSON = re.compile(
    r"\b(server|host|pod|gateway|proxy|dns|node|store|shop|warehouse|office"
    r"|company|support|service account|repo|repository|product|table)s?\b"
)
_DESCRIBED = [
    (kind, re.compile(rf"(the |an? )?(\w+'?s? ){{0,2}}?({phrase})( of| for| that| used|[.,]|$)"))
    for kind, phrase in (
        (EMAIL, "e-?mail address"),
        (PHONE, "(tele)?phone number"),
        (IP_ADDRESS, "ip address"),
        (BIRTH_DATE, "date of birth"),
        (NAME, "(first|last|given) name|surname"),
        (NATIONAL_ID, "(social security|passport) number"),
        (ADDRESS, "(street|home|postal) address"),
    )
]
_WORDS = re.compile(r"[Ii][Pp]v[46]|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_TEXT_TYPES = ("STRING", "VARCHAR", "TEXT", "CHAR", "NVARCHAR", "ARRAY<STRING")
_OTHER_TYPES = {BIRTH_DATE: ("DATE", "TIME", "INT")} | dict.fromkeys(
    (PHONE, CARD, NATIONAL_ID), ("INT", "BIGINT", "NUM")
)


def _can_hold(kind: str, data_type: str) -> bool:
    return not data_type or data_type.upper().startswith(_TEXT_TYPES + _OTHER_TYPES.get(kind, ()))


@functools.lru_cache(maxsize=50_000)
def guess_from_name(path: str, data_type: str = "", description: str = "") -> Guess | None:
    """A member of a record is read together with the record's name, as in `customer.name`."""
    *above, own = (" ".join(_WORDS.findall(each)).lower() for each in path.split(".")[-2:])
    # A bare name is a person's only in a person's record.
    name = own if own == "name" and not re.search(f"{_PERSON}$", "".join(above)) else " ".join([*above, own])
    if _NO_VALUE.search(name) or _NO_PERSON.search(name):
        return None
    for kind, is_sure, pattern in _NAMES:
        if pattern.search(name) and _can_hold(kind, data_type):
            return Guess(kind, f"Its name suggests {CALLED[kind]}.", is_sure)
    said = description[:200].lower()
    for kind, pattern in _DESCRIBED if said and not _NO_PERSON.search(said) and "hash" not in said else ():
        if pattern.match(said) and _can_hold(kind, data_type):
            return Guess(kind, f"Its description suggests {CALLED[kind]}.", False)
    return None


def _is_card(text: str) -> bool:
    digits = re.sub("[ -]", "", text)
    if not re.fullmatch(r"(4\d{3}|5[1-5]\d\d|2[2-7]\d\d|6[0245]\d\d|35\d\d)\d{12}|3[47]\d{13}", digits):
        return False
    return (
        sum(sum(divmod(int(each) * (1 + place % 2), 10)) for place, each in enumerate(digits[::-1])) % 10 == 0
    )


def _is_iban(text: str) -> bool:
    code = text.replace(" ", "").upper()
    is_shaped = re.fullmatch("[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}", code)
    return bool(is_shaped) and int("".join(str(int(each, 36)) for each in code[4:] + code[:4])) % 97 == 1


def _is_ip_address(text: str) -> bool:
    """Version numbers such as 1.2.0.14 are valid addresses too, but all their parts are small."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return address.version == 6 or sum(part > 30 for part in address.packed) > 1


def _is_spanish_id(text: str) -> bool:
    return (
        bool(re.fullmatch("[0-9]{8}[A-Z]", text)) and "TRWAGMYFPDXBNJZSQVHLCKE"[int(text[:8]) % 23] == text[8]
    )


def _matches(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern).fullmatch


_VALUE_TESTS: list[tuple[str, Callable[[str], object]]] = [
    (EMAIL, _matches(r"(?!.*gserviceaccount\.com)[\w.+'-]+@[\w-]+(\.[\w-]+)*\.[^\W\d]{2,}")),
    (CARD, _is_card),
    (IBAN, _is_iban),
    (IP_ADDRESS, _is_ip_address),
    # A social security number of the United States, or a British national insurance number.
    (
        NATIONAL_ID,
        _matches(r"(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}|[A-CEGHJ-PR-TW-Z]{2}( ?\d\d){3} ?[A-D]"),
    ),
    (NATIONAL_ID, _is_spanish_id),
    (
        PHONE,
        _matches(
            r"\+[1-9]([ .()-]{0,2}\d){9,14}"
            r"|(\([2-9]\d\d\) ?|[2-9]\d\d-)\d{3}-\d{4}|0[1-9]\d{1,3} \d{3,4} ?\d{3,4}"
        ),
    ),
    (
        ADDRESS,
        _matches(
            r"(?i)\d+\w? (\w+ ){1,3}(street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|blvd)\b.*"
            r"|\w+(straße|strasse|straat|weg) \d+.*"
        ),
    ),
]
_LONGEST_VALUE, _FEWEST_DISTINCT = 200, 3
_SURE_SHARE, _SOME_SHARE = 0.8, 0.4
# Values of these kinds have one form, so a sample without it shows that the name misleads.
_OF_ONE_FORM = {EMAIL: "@", IP_ADDRESS: r"\d\.\d|:", PHONE: r"\d.*\d.*\d{2}", CARD: r"\d{4}"}


def guess_from_sample(path: str, data_type: str, description: str, sample: Sequence[str]) -> Guess | None:
    named = guess_from_name(path, data_type, description)
    values = {text for each in sample if 0 < len(text := each.strip()) <= _LONGEST_VALUE}
    if not values:
        return named
    counts = Counter(next((kind for kind, test in _VALUE_TESTS if test(each)), "") for each in values)
    del counts[""]
    words = " ".join(_WORDS.findall(path)).lower()
    for kind, count in counts.most_common(1):
        agrees, share = bool(named and named.kind == kind), count / len(values)
        is_something_else = (
            kind == IP_ADDRESS and re.search("version|build|release", words)
        ) or _NO_PERSON.search(words)
        if (agrees or count >= _FEWEST_DISTINCT) and share >= _SOME_SHARE and not is_something_else:
            reason = f"{count:,} of {len(values):,} distinct values in a sample look like {CALLED[kind]}."
            return Guess(kind, reason, agrees or (share >= _SURE_SHARE and kind != ADDRESS))
    form = _OF_ONE_FORM.get(named.kind) if named else None
    return None if form and not any(re.search(form, each) for each in values) else named


def may_be_personal(path: str, data_type: str, values: Sequence[str]) -> bool:
    """Errs on the safe side, for values that are about to be shown."""
    is_like_one = any(test(each.strip()) for each in values for _, test in _VALUE_TESTS)
    return is_like_one or guess_from_name(path, data_type) is not None
