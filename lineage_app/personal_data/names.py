"""Says whether a column looks personal from its name and its description."""

import functools
import re

from lineage_app.personal_data.kinds import (
    ADDRESS,
    BIRTH_DATE,
    CALLED,
    CARD,
    EMAIL,
    IBAN,
    IP_ADDRESS,
    NAME,
    NATIONAL_ID,
    PHONE,
    Guess,
)


def _any_of(words: str) -> str:
    return f"({'|'.join(words.split())})"


_ROLE = _any_of("""
    agent applicant assignee attendee author beneficiary borrower buyer candidate cardholder child claimant
    consignee contact customer dependent doctor donor driver employee father guardian guest holder insured kin
    manager member mother nurse owner passenger patient payee payer person physician player policyholder
    recipient recruiter rep reporter requester reviewer sender shopper signer spouse staff student subscriber
    supervisor teacher traveler traveller user worker
""")
_PERSON = f"{_ROLE}s?"
_WHOSE = f"({_PERSON}|billing|shipping|delivery|(bill|ship) to)"
_NUMBER = "( number)?"
# A name is spelt out before it is matched.
_SPELT_OUT = {
    short: word
    for word, shorts in {
        "account": "acct acnt",
        "address": "addr addresses adresse",
        "birth": "brth",
        "card": "crd",
        "customer": "cust cstmr",
        "date": "dt",
        "email": "eml",
        "employee": "emp empl",
        "first": "frst",
        "last": "lst",
        "line": "ln",
        "manager": "mgr",
        "member": "mbr",
        "name": "nm",
        "number": "num no nr nbr numbers",
        "patient": "pat",
        "phone": "phn ph",
    }.items()
    for short in shorts.split()
}
# Each is the end of a name in words: the sure ways to end, and those that may mean something else.
_ENDINGS = {
    EMAIL: (
        "(primary|normali[sz]ed|user|contact)?e ?mail(s| ?addr(ess(es)?)?)?|mail address",
        "mail|correo",
    ),
    IP_ADDRESS: (
        "ip(v[46])? ?addr(ess(es)?)?|(client|remote|user|visitor) ?ip|remote ?addr(ess)?",
        "ip(v[46])?|forwarded for",
    ),
    PHONE: (
        (
            "(tele|cell|mobile)?phone(s? ?(numbers?|num|no|nr))?|(mobile|cell|fax|tel|sms|whats ?app) number"
            "|msisdn|telefon(o|nummer)?"
        ),
        f"tel|fax|(^|{_PERSON} )(mobile|cell)|(contact|caller|calling|called) number",
    ),
    CARD: (
        "(credit ?|debit ?)?card ?(number|num|no)|cc number|card pan|primary account number",
        "(credit|debit) card|pan",
    ),
    IBAN: (
        "iban( number| code)?|bank ?account ?number",
        r"bank account|(ach|bank|beneficiary|checking|deposit|payee|savings)( \w+)? account number",
    ),
    BIRTH_DATE: (
        "date ?of ?birth|birth ?(date|day|dt)|dob|geburtsdatum|(fecha|date)( de)? (nacimiento|naissance)",
        "born( on| at)?|birth year|year of birth",
    ),
    NATIONAL_ID: (
        (
            "(ssn|nino|bsn|cpf|itin|nric|pesel|aadhaa?r|social security|national insurance"
            f"|(national|government|govt?) (id|identifier|identity|identification)){_NUMBER}"
            "|(passport|driv(ing|er( ?s)?) licen[cs]e|dl|dni|nhs|ni|sin|id card) (number|id)"
            "|social insurance number"
        ),
        (
            "passport|driv(ing|er( ?s)?) licen[cs]e|taxpayer id"
            f"|({_PERSON}|info|personal|individual) (tax id|tin){_NUMBER}"
        ),
    ),
    NAME: (
        (
            "(first|given|family|middle|maiden|last) ?names?|surname|forename|name (first|last|given|family)"
            "|name on card|vorname|nachname|prenom|apellidos?"
        ),
        f"({_WHOSE}|preferred|real)( (full|legal))? name|^full ?name|[fl] ?name",
    ),
    ADDRESS: (
        (
            "(street|home|postal|bill(ing| to)?|ship(ping| to)?|mail(ing)?|delivery|residential) ?address"
            "|address (line|street)"
        ),
        (
            f"(^|({_WHOSE}|address|full|current|permanent) )address|(^|({_WHOSE}|mailing|home|other) )street"
            r"|(?<!cross )(?<!intersection )street \d|(post|postal|zip) ?code|zip|house number"
        ),
    ),
}
# These may follow without changing what a name means. Salesforce ends a custom field with c.
_TRAILING = _any_of(r"""
    \d+ c clean e home list lower mobile normali[sz]ed primary raw secondary str text txt value work
""")
_NAMES = [
    (kind, is_sure, re.compile(rf"(?:^|(?<= ))(?:{endings[not is_sure]})( {_TRAILING})*$"))
    for is_sure in (True, False)
    for kind, endings in _ENDINGS.items()
]
# After one of these, a name is a flag, a count or a digest.
_DERIVING = _any_of("""
    ^number accepts allow avg can clicked count days had has hash hashed is masked md n opened opt pct per
    send sent sha show sum total valid verified via
""")
_NO_VALUE = re.compile(rf"\b{_DERIVING}\b.* |(?<!ed )\bby ")
# What belongs to one of these is nobody's.
OF_A_THING = re.compile(
    r"\b(server|host|pod|gateway|proxy|dns|node|store|shop|warehouse|office|company|support|service account"
    r"|repo|repository|product|table)s?\b|\b(font|os|browser|device|model|package) (family|driver|manager)\b"
)
_DESCRIBED = [
    (kind, re.compile(rf"(the |an? )?(\w+'?s? ){{0,2}}?({phrase})( of| for| that| used|[.,]|$)"))
    for kind, phrase in (
        (EMAIL, "e-?mail address"),
        (PHONE, "(tele)?phone number"),
        (IP_ADDRESS, "ip address"),
        (BIRTH_DATE, "date of birth"),
        (NAME, rf"(first|last) name|given name(?! of (?!(\w+ ){{0,3}}{_PERSON}))|surname"),
        (NATIONAL_ID, "(social security|passport) number"),
        (ADDRESS, "(street|home|postal) address"),
    )
]
_DESCRIBES_NO_VALUE = re.compile(r"\b(type|kind|category|number|count) of\b")
_WORDS = re.compile(r"[Ii][Pp]v[46]|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_TEXT_TYPES = ("STRING", "VARCHAR", "TEXT", "CHAR", "NVARCHAR", "ARRAY<STRING")
_OTHER_TYPES = {BIRTH_DATE: ("DATE", "TIME", "INT")} | dict.fromkeys(
    (PHONE, CARD, NATIONAL_ID), ("INT", "BIGINT", "NUM")
)


def words_of(name: str) -> str:
    return " ".join(_SPELT_OUT.get(word, word) for word in map(str.lower, _WORDS.findall(name)))


def _can_hold(kind: str, data_type: str) -> bool:
    return not data_type or data_type.upper().startswith(_TEXT_TYPES + _OTHER_TYPES.get(kind, ()))


@functools.lru_cache(maxsize=50_000)
def guess_from_name(path: str, data_type: str = "", description: str = "") -> Guess | None:
    """A member of a record is read together with the record's name, as in `customer.name`."""
    *above, own = map(words_of, path.split(".")[-2:])
    # A bare name is a person's only in a person's record.
    name = own if own == "name" and not re.search(f"{_WHOSE}$", "".join(above)) else " ".join([*above, own])
    said = description[:200].lower()
    if _NO_VALUE.search(name) or OF_A_THING.search(name):
        return None
    for kind, is_sure, pattern in _NAMES:
        if pattern.search(name) and _can_hold(kind, data_type):
            is_other = not is_sure and _DESCRIBES_NO_VALUE.search(said)
            return None if is_other else Guess(kind, f"Its name suggests {CALLED[kind]}.", is_sure)
    for kind, pattern in _DESCRIBED if said and not OF_A_THING.search(said) and "hash" not in said else ():
        if pattern.match(said) and _can_hold(kind, data_type):
            return Guess(kind, f"Its description suggests {CALLED[kind]}.", False)
    return None
