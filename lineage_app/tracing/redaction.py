"""SQL without its literals and comments, to be shown to people who may not see the data."""

import re

from lineage_app.tracing.tokens import COMMENT, NUMBER, QUOTED_NAME, STRING

# The digits in `FROM shop-4711.eu.2026_orders` belong to a name.
_TABLE_NAME = (
    r"(?i:FROM|JOIN|INTO|TABLE|VIEW|EXISTS|UPDATE|MERGE|USING|INSERT|DELETE|CLONE|COPY)\s++"
    r"[A-Za-z]\w*+(?:-\w++){1,15}+\.\w++\.\w++"
)
# dbt and OpenLineage also bring PostgreSQL's and Snowflake's SQL.
_COMMENT = rf"{COMMENT}|//[^\n\r]*+"
_DOLLAR_QUOTED = r"\$(?P<tag>(?:[^\W\d]\w*+)?)\$.*?(?:\$(?P=tag)\$|\Z)"
_PART = re.compile(
    rf"(?P<comment>{_COMMENT})|(?P<literal>{STRING}|{_DOLLAR_QUOTED}|{NUMBER})|{QUOTED_NAME}|{_TABLE_NAME}"
    r"|[^\W\d]\w*+(?:[.$]\d\w*+)?",
    re.DOTALL,
)
_QUOTES = re.compile(
    rf"(?=[-#/$'\"`])(?:(?P<comment>{_COMMENT})|{STRING}|{_DOLLAR_QUOTED}|{QUOTED_NAME}"
    r"|(?P<unclosed>['\"`]))",
    re.DOTALL,
)


def redact(sql: str) -> str:
    """Each string, bytes and number literal becomes `?`. Lines keep their numbers.

    If a quote is never closed, nothing tells what is inside one, so the text ends at that line's first quote.
    """
    end = certain_until(sql)
    return _PART.sub(_redacted, sql[:end]) + ("?" if end < len(sql) else "")


def certain_until(sql: str) -> int:
    """Returns how far it is certain which text is inside a literal."""
    first_of_line = quoted_until = -1
    for match in _QUOTES.finditer(sql):
        if match.lastgroup == "comment":
            continue
        if quoted_until < 0 or sql.find("\n", quoted_until, match.start()) >= 0:
            first_of_line = match.start()
        if match.lastgroup == "unclosed":
            return first_of_line
        quoted_until = match.end()
    return len(sql)


def _redacted(match: re.Match[str]) -> str:
    if match.lastgroup is None:
        return match[0]
    newlines = "\n" * match[0].count("\n")
    if match.lastgroup == "literal":
        return f"?{newlines}"
    return newlines or (" " if match[0].startswith("/*") else "")
