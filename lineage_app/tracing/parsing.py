"""Has sqlglot parse expressions, after taking out what it misreads or is slow on.

Its BigQuery parser takes some column names for keywords, rearranges the arguments of functions it knows,
and needs time exponential in the nesting of STRUCT(...). So names are quoted, every function is made
one it does not know, and subqueries and types are set aside under a number.
"""

import re
from typing import NamedTuple

from sqlglot import exp
from sqlglot.dialects.bigquery import BigQuery

from lineage_app.tracing.limits import MAX_NESTING, Unreadable
from lineage_app.tracing.tokens import (
    END,
    Cursor,
    Token,
    Tokens,
    from_end,
    is_query,
    split,
    token_at,
    unexpected,
)

FUNCTION_PREFIX = "F_"
# These three take the number of what was set aside.
SUBQUERY, EXISTS, TYPED = "SET_ASIDE_QUERY", "SET_ASIDE_EXISTS", "SET_ASIDE_TYPE"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DIALECT = BigQuery()
_KEYWORDS = _words(
    """AND AS ASC AT BETWEEN BY CASE COLLATE CURRENT DESC DISTINCT ELSE END EXCEPT FALSE FOLLOWING HAVING
    IGNORE IN IS LIKE NOT NULL NULLS OR ORDER OVER PARTITION PRECEDING RANGE RESPECT ROWS THEN TRUE
    UNBOUNDED WHEN"""
)
_KEYWORDS_AFTER = {
    "AT": ("TIME",),
    "TIME": ("ZONE",),
    "CURRENT": ("ROW",),
    "NULLS": ("FIRST", "LAST"),
    "HAVING": ("MAX", "MIN"),
    "IS": ("UNKNOWN",),
}
_ALSO_FUNCTIONS = _words("COLLATE RANGE")
_RESERVED_FUNCTIONS = _words("ARRAY CAST CUBE EXTRACT GROUPING IF LEFT RIGHT ROLLUP STRUCT UNNEST WITH")
_CONSTANTS = _words("CURRENT_DATE CURRENT_DATETIME CURRENT_TIME CURRENT_TIMESTAMP DEFAULT")
_LITERAL_TYPES = _words("BIGDECIMAL BIGNUMERIC DATE DATETIME DECIMAL JSON NUMERIC TIME TIMESTAMP")
_SYMBOLS = _words(", . * + - / = < > <= >= != <> || | & ^ ~ << => -> %")
_DATE_PARTS = _words(
    """NANOSECOND MICROSECOND MILLISECOND SECOND MINUTE HOUR DAY DAYOFWEEK DAYOFYEAR WEEK ISOWEEK MONTH
    QUARTER YEAR ISOYEAR"""
)
# Which argument is a bare word such as MONTH or NFKC, and not a column.
_KEYWORD_ARGUMENT = {"LAST_DAY": 1, "NORMALIZE": 1, "NORMALIZE_AND_CASEFOLD": 1} | {
    f"{kind}_{operation}": position
    for kind in ("DATE", "DATETIME", "TIME", "TIMESTAMP")
    for operation, position in (("TRUNC", 1), ("DIFF", 2))
}
# Each of these takes sqlglot's parser one call deeper, until one of the next ends the chain.
_DEEPENING = _words("NOT ~ -> => AT OVER BETWEEN COLLATE ORDER HAVING")
_CHAIN_ENDS = _words(", AND OR WHEN THEN ELSE")
_MAX_PARSER_DEPTH = 4 * MAX_NESTING
_MAX_PARSED_NODES_A_CHARACTER = 4


class Parsed(NamedTuple):
    items: list[exp.Expr]
    set_aside: list[Tokens]


def parse_list(tokens: Tokens) -> Parsed:
    """Expressions between commas, with aliases and stars as in a select list."""
    writer = _Writer()
    items = split(tokens)
    if not items or not all(items):
        raise Unreadable("An expression is missing.")
    sql = f"SELECT {writer.text(tokens)}"
    if len(sql) > _MAX_PARSER_DEPTH:
        _check_depth(tokens, 0)
    try:
        parser = _DIALECT.parser(max_nodes=100 + _MAX_PARSED_NODES_A_CHARACTER * len(sql))
        [select] = parser.parse(_DIALECT.tokenize(sql), sql)
    except Exception:
        # Not only ParseError comes out of it, and its messages quote the SQL.
        select = None
    if not isinstance(select, exp.Select) or len(select.expressions) != len(items):
        raise Unreadable("An expression is not valid GoogleSQL.")
    return Parsed(select.expressions, writer.set_aside)


def _check_depth(tokens: Tokens, outer_depth: int) -> None:
    """The compiled parser has no recursion limit, and would overflow the stack and end the process."""
    floors, depth, subscripts, in_between, previous = [outer_depth], outer_depth, 0, False, END
    for token in tokens:
        key = token.key
        subscripts = subscripts + (key == "[") if key in ("[", ".") or previous.key == "." else 0
        if key == "CASE":
            floors.append(depth := depth + 4)
        elif key == "END" and len(floors) > 1:
            depth = floors.pop() - 4
        elif key in _CHAIN_ENDS and not in_between:
            depth = floors[-1]
        elif key in _DEEPENING or (key in ("-", "+") and not _ends_operand(previous)):
            depth += 1
        in_between = key == "BETWEEN" or (in_between and key != "AND")
        if depth + subscripts > _MAX_PARSER_DEPTH:
            raise Unreadable("An expression is nested too deeply.")
        if token.inner and not is_query(token.inner):
            _check_depth(token.inner, depth + subscripts + 1)
        previous = token


def function_key(parts: list[str]) -> str:
    if len(parts) > 1 and parts[0].upper() == "SAFE":
        parts = parts[1:]
    # A function is the same with and without its project.
    return re.sub(r"\W", "_", "__".join(".".join(parts).split(".")[-2:]).upper(), flags=re.ASCII)


def _ends_operand(token: Token) -> bool:
    return token.is_name or token.kind in ("number", "string", "group", "parameter") or token.key == "END"


class _Writer:
    def __init__(self) -> None:
        self.set_aside: list[Tokens] = []

    def text(self, tokens: Tokens) -> str:
        cursor, pieces = Cursor(tokens), []
        open_intervals = 0
        while cursor:
            previous, token = cursor.peek(-1), cursor.take()
            key = token.key
            if key == "INTERVAL":
                open_intervals += 1
            elif open_intervals and key in _DATE_PARTS and _ends_operand(previous):
                open_intervals -= 1
                if cursor.accept("TO"):
                    cursor.take()
            elif key == "LIMIT":
                # An aggregate's limit is a constant, and sqlglot parses it twice.
                cursor.take()
            elif not key == previous.key == ">":
                pieces.append(self._piece(previous, token, cursor))
        return " ".join(pieces)

    def _piece(self, previous: Token, token: Token, cursor: Cursor) -> str:
        if token.kind in ("word", "quoted"):
            return self._word(previous, token, cursor)
        if token.key == "(":
            if is_query(token.inner):
                return f"({SUBQUERY}({self._number(token.inner)}))"
            return f"({self.text(token.inner)})"
        if token.key == "[":
            return f"[{self.text(token.inner)}]"
        if token.kind in ("number", "string", "parameter") or token.key == "?":
            return "" if previous.kind == token.kind == "string" else "NULL"
        if token.key == "." and cursor.peek(1).key == "(":
            # In the chained call (name).UPPER(), what precedes is an argument.
            return "+"
        if token.key in _SYMBOLS:
            return token.text
        raise unexpected(token)

    def _word(self, previous: Token, token: Token, cursor: Cursor) -> str:
        key, following = token.key, cursor.peek()
        if key == "DISTINCT FROM":
            return "FROM"
        if previous.key == "AS":
            return _quoted(token)
        if following.kind == "group" and (special := self._special(previous, key, cursor)) is not None:
            return special
        if key in _KEYWORDS_AFTER.get(previous.key, ()):
            return key
        if key in _KEYWORDS and not (key in _ALSO_FUNCTIONS and following.key == "("):
            return key
        if key == "WHERE" or (key == "GROUP" and cursor.accept("BY")):
            # Inside an aggregate, as in AVG(SUM(a) GROUP BY b), these are as good as more arguments.
            return ","
        if key == "GROUPING" and cursor.accept("SETS"):
            return self._call("GROUPING", cursor.group())
        if key in ("ANY", "SOME", "ALL") or (key in _LITERAL_TYPES and following.kind == "string"):
            return ""
        if key in _CONSTANTS and following.key != "(":
            return "NULL"
        if not token.is_name and not (following.key == "(" and key in _RESERVED_FUNCTIONS | _ALSO_FUNCTIONS):
            raise unexpected(token)
        path = [token]
        while cursor.peek().key == "." and cursor.peek(1).kind in ("word", "quoted"):
            cursor.take()
            path.append(cursor.take())
        if cursor.peek().key == "(":
            return self._call(function_key([part.name for part in path]), cursor.group())
        return ".".join(map(_quoted, path))

    def _special(self, previous: Token, key: str, cursor: Cursor) -> str | None:
        """A keyword before a bracket, which is no call."""
        group = cursor.peek()
        if group.key == "<":
            cursor.take()
            content = cursor.take()
            if key == "RANGE":
                return "NULL"
            number = self._number([cursor.peek(-3), group])
            value = self._struct(content.inner) if key == "STRUCT" else self.text([content])
            return f"{TYPED}({number}, {value})"
        if key == "EXISTS":
            return f"{EXISTS}({self._number(cursor.group())})"
        if key == "ARRAY" or (key == "UNNEST" and previous.key in ("ANY", "SOME", "ALL")):
            return ""
        if key == "UNNEST":
            return f"({self.text(cursor.group())})"
        if key == "REPLACE" and previous.key in ("*", "(") and from_end(group.inner, 2).key == "AS":
            return key
        return None

    def _call(self, name: str, arguments: Tokens) -> str:
        if name == "STRUCT":
            return self._struct(arguments)
        if name in ("CAST", "SAFE_CAST"):
            cursor = Cursor(arguments)
            value = self.text(cursor.until(("AS",)))
            cursor.expect("AS")
            return f"{TYPED}({self._number(cursor.rest())}, {value})"
        if name == "WITH":
            return f"{FUNCTION_PREFIX}WITH({self._bindings(arguments)})"
        if name == "EXTRACT":
            arguments = (split(arguments, "FROM") or [[]])[-1]
        elif name in _KEYWORD_ARGUMENT:
            kept = [each for at, each in enumerate(split(arguments)) if at != _KEYWORD_ARGUMENT[name]]
            return f"{FUNCTION_PREFIX}{name}({', '.join(map(self.text, kept))})"
        elif is_query(arguments):
            return f"{FUNCTION_PREFIX}{name}({SUBQUERY}({self._number(arguments)}))"
        return f"{FUNCTION_PREFIX}{name}({self.text(arguments)})"

    def _struct(self, members: Tokens) -> str:
        """Names and values in turn."""
        pairs = []
        for member in split(members):
            last, before = from_end(member), from_end(member, 2)
            is_named = before.key == "AS" or (last.is_name and all(map(_is_part_of_path, member)))
            value = member[:-2] if before.key == "AS" else member
            pairs.append(f"{_quoted(last) if is_named else 'NULL'}, {self.text(value)}")
        return f"{FUNCTION_PREFIX}STRUCT({', '.join(pairs)})"

    def _bindings(self, arguments: Tokens) -> str:
        """WITH(a AS 1, a + 1) as names and values in turn, and then the result."""
        *bindings, result = split(arguments) or [[]]
        pairs = [f"{_quoted(token_at(each, 0))}, {self.text(each[2:])}" for each in bindings]
        return ", ".join([*pairs, self.text(result)])

    def _number(self, tokens: Tokens) -> int:
        self.set_aside.append(tokens)
        return len(self.set_aside) - 1


def _is_part_of_path(token: Token) -> bool:
    return token.is_name or token.key in (".", "[", "(")


def _quoted(token: Token) -> str:
    if token is END or token.kind not in ("word", "quoted"):
        raise unexpected(token)
    return f"`{token.name}`"
