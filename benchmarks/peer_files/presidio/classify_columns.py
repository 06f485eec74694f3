"""Reads lists of values, and says of each whether a pattern recogniser of Presidio matches half of them."""

import json
import sys

import tldextract  # type: ignore[import-not-found]
from presidio_analyzer import predefined_recognizers as known  # type: ignore[import-not-found]

# By default it downloads the list of public suffixes.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
NAMES = ("Email", "Phone", "CreditCard", "Iban", "Ip", "UsSsn")
recognisers = [getattr(known, f"{name}Recognizer")() for name in NAMES]


def is_personal(values: list[str]) -> bool:
    def matches(each: object, value: str) -> bool:
        found = each.analyze(value, each.supported_entities, None)  # type: ignore[attr-defined]
        return any(one.score >= 0.4 for one in found)

    return any(2 * sum(matches(each, value) for value in values) >= len(values) for each in recognisers)


json.dump([is_personal(each) for each in json.load(sys.stdin)], sys.stdout)
