"""The questions that have an answer in the catalog, and what each asks about."""

import re

OWNER, TRUST, UPSTREAM, DOWNSTREAM, MEANING, COLUMN = (
    "owner",
    "trust",
    "upstream",
    "downstream",
    "meaning",
    "column",
)
_THE, _IS = "(?:the |this |that |our )?", "(?:['\u2019]s| is| are)"
ASKS_FOR_OWNER = re.compile(
    rf"(?:who(?: owns|{_IS} (?:on.?call for|responsible for|the owner of)"
    rf"| do i (?:page|ask) (?:for|about))|(?:the )?owner of):?\s+(?:the |this |that )?",
    re.I,
)
_GOOD = (
    "fresh|up.to.date|current|stale|late|outdated|out.of.date|safe(?: to use)?|ok(?:ay)?(?: to use)?"
    "|reliable|healthy|trustworthy|broken|deprecated|certified"
)
_A_COLUMN = r"""[`'"]?\w+(?:\.\w+)*(?: \w+){0,2}?[`'"]?"""
_TABLES_HAVE = "(?:(?:which|what) )?(?:tables?|views?) (?:that )?(?:has|have|contains?|with)"
# X stands for what is asked about, and C for a column.
_WAYS_TO_ASK = {
    COLUMN: [
        f"{_TABLES_HAVE} (?:an? |the )?(?:column|field) (?:called |named )?C",
        f"{_TABLES_HAVE} (?:an? |the )?C (?:column|field)",
        rf"{_TABLES_HAVE} (?:an? |the )?(\w+_\w+)",
        "where is (?:the )?(?:column|field) C",
    ],
    TRUST: [
        f"(?:is|are) X (?:still )?(?:{_GOOD})(?:(?:,| or| and) (?:{_GOOD}))*(?: (?:today|now|yet))?",
        "(?:can|should) (?:i|we) (?:still )?(?:trust|use|rely on) X",
        "is it (?:safe|ok|okay) to use X",
        "when (?:was|were) X (?:last )?(?:updated|refreshed|loaded)",
        "how (?:fresh|recent|reliable) (?:is|are) X",
    ],
    UPSTREAM: [
        "(?:what|which tables?) (?:feeds?|writes?|builds?|populates?)(?: into| to)? X",
        f"what{_IS} upstream (?:of|from) X",
        "where (?:does|do) X come from",
        "what (?:does|do) X (?:depend on|read|read from)",
        f"(?:what{_IS} )?(?:the )?(?:sources|upstream) of X",
    ],
    DOWNSTREAM: [
        "(?:what|who|which tables?) (?:uses?|reads?|reads? from|depends? on|queries|consumes) X",
        f"what{_IS} downstream (?:of|from) X",
        "what (?:does|do) X feed(?: into)?",
        "where (?:is|are) X used",
        "what breaks if (?:i|we) (?:change|drop|delete) X",
    ],
    MEANING: [
        "what (?:does|do) (.+) (?:mean|stand for)",
        f"(?:define|(?:what{_IS} )?(?:the )?(?:definition|meaning) of) (.+?)",
        f"what{_IS} (?:an? |the )?(.+?)",
    ],
}
# A question that was copied from a message may bring its closing quotation mark.
_END = r""" ?(?:[?!.]+["”]?)?"""
_PATTERNS = [(OWNER, re.compile(ASKS_FOR_OWNER.pattern + f"(.+?){_END}", re.I))] + [
    (topic, re.compile(way.replace("X", f"{_THE}(.+?)").replace("C", f"({_A_COLUMN})") + _END, re.I))
    for topic, ways in _WAYS_TO_ASK.items()
    for way in ways
]


def question_in(text: str) -> tuple[str, int, int]:
    """Returns the topic, and where the text names what it asks about.

    The topic is empty for any other text.
    """
    for topic, pattern in _PATTERNS if " " in text else ():
        if found := pattern.fullmatch(text):
            return topic, *found.span(1)
    return "", 0, 0
