import difflib
from collections.abc import Collection


def nearest(word: str, known: Collection[str]) -> str:
    by_folded = {each.casefold(): each for each in known}
    if close := difflib.get_close_matches(word[:200].casefold(), by_folded, 1):
        return f"Did you mean {by_folded[close[0]]}?"
    return f"There are: {', '.join(sorted(known)[:20]) or 'none'}."
