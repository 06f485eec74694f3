"""GoogleSQL's tokens. Unlike sqlglot's tokenizer, this one carries on after a fault."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from lineage_app.tracing.limits import MAX_NESTING, Unreadable

COMMENT = r"(?:--|\#)[^\n\r]*+|/\*.*?(?:\*/|\Z)"
STRING = (
    r"(?:[rR][bB]?|[bB][rR]?)?(?:"
    r"'''(?:[^'\\]++|\\.|'(?!''))*+'''|"
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"""|'
    r"'(?!'')(?:[^'\\\n]++|\\.)*+'|"
    r'"(?!"")(?:[^"\\\n]++|\\.)*+")'
)
QUOTED_NAME = r"`(?:[^`\\\n]++|\\.)*+`"
NUMBER = r"(?:\d++(?:\.(?![A-DF-Za-df-z_`]|[eE][^-+\d])\d*+)?|(?<![\w`)\]])\.\d++)(?:[eE][-+]?\d++)?\w*+"
_TOKEN = re.compile(
    rf"[\s\ufeff]*+(?:(?P<comment>{COMMENT}|\Z)|(?P<string>{STRING})|(?P<word>[^\W\d]\w*+)"
    rf"|(?P<quoted>{QUOTED_NAME})|(?P<number>{NUMBER})|(?P<parameter>@@?(?:\w++|{QUOTED_NAME}))"
    r"""|(?P<unclosed>(?:'''|\"\"\").*|['"`](?:[^\n;]++|;(?![ \t\r]*+(?:\n|\Z)))*+)"""
    r"|(?P<symbol>\|>|\|\||<=|>=|!=|<>|=>|->|<<|.))",
    re.DOTALL,
)
RESERVED = frozenset(
    """ALL AND ANY ARRAY AS ASC AT BETWEEN BY CASE CAST COLLATE CREATE CROSS CUBE CURRENT DEFAULT DEFINE DESC
    DISTINCT ELSE END EXCEPT EXISTS EXTRACT FALSE FOLLOWING FOR FROM FULL GROUP GROUPING HAVING IF IGNORE IN
    INNER INTERSECT INTERVAL INTO IS JOIN LEFT LIKE LIMIT NATURAL NOT NULL NULLS ON OR ORDER OUTER OVER
    PARTITION PRECEDING QUALIFY RANGE RESPECT RIGHT ROLLUP ROWS SELECT SET SOME STRUCT TABLESAMPLE THEN TO
    TRUE UNBOUNDED UNION UNNEST USING WHEN WHERE WINDOW WITH""".split()  # noqa: SIM905
)
_CLOSING = {"(": ")", "[": "]", "<": ">"}
_TYPES_WITH_PARAMETERS = ("ARRAY", "STRUCT", "RANGE")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(slots=True)
class Token:
    kind: str
    text: str
    # What syntax is matched against: a symbol, or a word in upper case unless it follows a dot.
    key: str
    start: int
    end: int
    # What a group holds, once brackets are nested.
    inner: "list[Token]"

    @property
    def is_name(self) -> bool:
        return self.kind == "quoted" or (self.kind == "word" and self.key not in RESERVED)

    @property
    def name(self) -> str:
        return self.text.strip("`").lower()

    @property
    def string(self) -> str:
        """Returns a string literal's value."""
        quoted = self.text.lstrip("rRbB")
        quotes = 3 if quoted[:3] in ("'''", '"""') else 1
        content = quoted[quotes:-quotes]
        if "r" in self.text[: -len(quoted)].lower():
            return content
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), content, flags=re.DOTALL)


Tokens = list[Token]
_NOTHING: Tokens = []
END = Token("end", "", "", 0, 0, _NOTHING)


def statements_in(sql: str) -> Iterator[Tokens]:
    """Returns the tokens between semicolons, without comments."""
    tokens: Tokens = []
    previous = ""
    for match in _TOKEN.finditer(sql):
        kind = match.lastgroup or ""
        if kind == "comment":
            continue
        text = match[kind]
        key = text if kind == "symbol" else text.upper() if kind == "word" and previous != "." else ""
        if key == "FROM" and previous == "DISTINCT" and tokens[-2:][0].key in ("IS", "NOT"):
            key = "DISTINCT FROM"
        previous = key
        if key != ";":
            end = match.end()
            tokens.append(Token(kind, text, key, end - len(text), end, _NOTHING))
        elif tokens:
            yield tokens
            tokens = []
    if tokens:
        yield tokens


def nested(tokens: Tokens) -> Tokens:
    """Each pair of brackets, and a type's <...>, becomes one token that holds the others."""
    outermost: Tokens = []
    current, closing = outermost, None
    around: list[tuple[Tokens, str | None]] = []
    for token in tokens:
        key = token.key
        if key in _CLOSING and (key != "<" or _takes_parameters(current)):
            group = Token("group", key, key, token.start, token.end, [])
            current.append(group)
            around.append((current, closing))
            current, closing = group.inner, _CLOSING[key]
            if len(around) > MAX_NESTING:
                raise Unreadable(f"Brackets are nested more than {MAX_NESTING} deep.")
        elif key == closing:
            current, closing = around.pop()
            current[-1].end = token.end
        elif key in (")", "]"):
            raise Unreadable("A bracket is closed that was not opened.")
        elif token.kind == "unclosed":
            raise Unreadable("A quote is not closed.")
        else:
            current.append(token)
    if around:
        raise Unreadable("A bracket is not closed.")
    return outermost


def _takes_parameters(before: Tokens) -> bool:
    """TABLE is not reserved, so it is a type only after RETURNS or a parameter's name."""
    key = from_end(before).key
    return key in _TYPES_WITH_PARAMETERS or (key == "TABLE" and from_end(before, 2).is_name)


def token_at(tokens: Tokens, index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else END


def from_end(tokens: Tokens, place: int = 1) -> Token:
    return token_at(tokens, len(tokens) - place)


def split(tokens: Tokens, separator: str = ",") -> list[Tokens]:
    """A trailing separator is allowed."""
    parts: list[Tokens] = [[]]
    for token in tokens:
        if token.key == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts if parts[-1] else parts[:-1]


def descendants(tokens: Tokens) -> Iterator[Token]:
    for token in tokens:
        yield token
        if token.inner:
            yield from descendants(token.inner)


def is_query(tokens: Tokens) -> bool:
    """Tells `(SELECT 1) UNION ALL (SELECT 2)` from `(SELECT 1) + 2` and from `(SELECT 1) a JOIN b`."""
    first, second = token_at(tokens, 0), token_at(tokens, 1)
    if first.key != "(":
        return first.key in ("SELECT", "FROM") or (first.key == "WITH" and second.key != "(")
    continues = second is END or second.key in ("ORDER", "LIMIT")
    operators = ("UNION", "INTERSECT", "EXCEPT", "|>")
    return (continues or any(each.key in operators for each in tokens[1:4])) and is_query(first.inner)


def unexpected(token: Token) -> Unreadable:
    if token is END:
        return Unreadable("The statement, or a part of it, ends too soon.")
    is_literal = token.kind in ("string", "number", "unclosed")
    return Unreadable(f"Unexpected {'literal' if is_literal else repr(token.text[:40])}.")


class Cursor:
    """Reads tokens from left to right."""

    def __init__(self, tokens: Tokens, index: int = 0) -> None:
        self.tokens = tokens
        self.index = index

    def __bool__(self) -> bool:
        return self.index < len(self.tokens)

    def peek(self, ahead: int = 0) -> Token:
        return token_at(self.tokens, self.index + ahead)

    def take(self) -> Token:
        if not self:
            raise unexpected(END)
        self.index += 1
        return self.tokens[self.index - 1]

    def accept(self, *keys: str) -> bool:
        """Passes these keys if they come next, in this order."""
        for ahead, key in enumerate(keys):
            if self.peek(ahead).key != key:
                return False
        self.index += len(keys)
        return True

    def accept_any(self, *keys: str) -> str:
        return self.take().key if self.peek().key in keys else ""

    def expect(self, key: str) -> Token:
        if self.peek().key != key:
            raise unexpected(self.peek())
        return self.take()

    def expect_end(self) -> None:
        if self:
            raise unexpected(self.peek())

    def group(self) -> Tokens:
        return self.expect("(").inner

    def name(self) -> str:
        if self.peek().kind not in ("word", "quoted"):
            raise unexpected(self.peek())
        return self.take().name

    def alias(self, *unless: str) -> str:
        """Reads an alias, with or without AS. Empty if there is none."""
        if self.accept("AS") or (self.peek().is_name and self.peek().key not in unless):
            return self.name()
        return ""

    def until(self, keys: Collection[str]) -> Tokens:
        """Up to the first of these keys outside a CASE expression, or to the end."""
        start, open_cases = self.index, 0
        while self:
            key = self.tokens[self.index].key
            if not open_cases and key in keys:
                break
            if key == "CASE":
                open_cases += 1
            elif key == "END" and open_cases:
                open_cases -= 1
            self.index += 1
        return self.tokens[start : self.index]

    def rest(self) -> Tokens:
        start, self.index = self.index, len(self.tokens)
        return self.tokens[start:]


def names_in(tokens: Tokens) -> list[str]:
    """Returns the first name of each item of a list."""
    return [Cursor(item).name() for item in split(tokens)]
