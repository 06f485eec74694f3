"""Says whether a column looks personal from a sample of its values."""

import ipaddress
import re
from collections import Counter
from collections.abc import Callable, Sequence

from lineage_app.personal_data.kinds import (
    ADDRESS,
    CALLED,
    CARD,
    EMAIL,
    IBAN,
    IP_ADDRESS,
    NATIONAL_ID,
    PHONE,
    Guess,
)
from lineage_app.personal_data.names import OF_A_THING, guess_from_name, words_of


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
    words = words_of(path)
    for kind, count in counts.most_common(1):
        agrees, share = bool(named and named.kind == kind), count / len(values)
        is_something_else = (
            kind == IP_ADDRESS and re.search("version|build|release", words)
        ) or OF_A_THING.search(words)
        if (agrees or count >= _FEWEST_DISTINCT) and share >= _SOME_SHARE and not is_something_else:
            reason = f"{count:,} of {len(values):,} distinct values in a sample look like {CALLED[kind]}."
            return Guess(kind, reason, agrees or (share >= _SURE_SHARE and kind != ADDRESS))
    form = _OF_ONE_FORM.get(named.kind) if named else None
    return None if form and not any(re.search(form, each) for each in values) else named


def may_be_personal(path: str, data_type: str, values: Sequence[str]) -> bool:
    """Errs on the safe side, for values that are about to be shown."""
    is_like_one = any(test(each.strip()) for each in values for _, test in _VALUE_TESTS)
    return is_like_one or guess_from_name(path, data_type) is not None
