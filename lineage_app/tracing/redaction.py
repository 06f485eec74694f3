"""SQL without its literals and comments, to be shown to people who may not see the data."""

import re

from lineage_app.tracing.tokens import COMMENT, NUMBER, QUOTED_NAME, STRING

# The digits in `FROM shop-4711.eu.2026_orders` belong to a name.
_TABLE_NAME = (
    r"(?i:FROM|JOIN|INTO|TABLE|VIEW|EXISTS|UPDATE|MERGE|USING|INSERT|DELETE|CLONE|COPY)\s++"
    r"[A-Za-z]\w*+(?:-\w++){1,15}+\.\w++\.\w++"
)
_PART = re.compile(
    rf"(?P<comment>{COMMENT})|(?P<string>{STRING})|(?P<quoted>{QUOTED_NAME})"
    rf"|{_TABLE_NAME}|[^\W\d]\w*+(?:[.$]\d\w*+)?|(?P<number>{NUMBER})|(?P<unclosed>['\"`])",
    re.DOTALL,
)


def redact(sql: str) -> str:
    """Each string, bytes and number literal becomes `?`. Lines keep their numbers.

    If a quote is never closed, nothing tells what is inside one, so the text ends at that line's first quote.
    """
    pieces: list[str] = []
    copied = 0
    # Where the last quoted part ended, and how many pieces precede the first one of its line.
    quoted_until, before_quotes = -1, 0
    for match in _PART.finditer(sql):
        kind = match.lastgroup
        if kind is None:
            continue
        pieces.append(sql[copied : match.start()])
        copied = match.end()
        if kind not in ("comment", "number"):
            if quoted_until < 0 or sql.find("\n", quoted_until, match.start()) >= 0:
                before_quotes = len(pieces)
            quoted_until = copied
        if kind == "unclosed":
            return "".join(pieces[:before_quotes]) + "?"
        newlines = "\n" * match[0].count("\n")
        if kind == "comment":
            pieces.append(newlines or (" " if match[0].startswith("/*") else ""))
        else:
            pieces.append(match[0] if kind == "quoted" else f"?{newlines}")
    return "".join(pieces) + sql[copied:]
