"""Reads a search: words, phrases, and the predicates of both of Dataplex's dialects."""

import difflib
import re
from dataclasses import dataclass
from typing import NamedTuple

from catalog_app.search.periods import COMPARISONS, period_of
from portal.google.unverified import AND_BINDS_TIGHTER_THAN_OR

LONGEST_QUERY = 2000
MOST_PARTS = 32
DEEPEST_GROUP = 12
STATES = ("owned", "unowned", "described", "undescribed", "sensitive", "failing", "certified", "deprecated")
TIME_KEYS = ("createtime", "updatetime")
_TEXT_KEYS = (
    "name displayname column projectid parent description type system location orgid fully_qualified_name"
)
KEYS = (*_TEXT_KEYS.split(), *TIME_KEYS, "label", "aspect", "owner", "is", "term")
OTHER_SPELLINGS = {
    "labels": "label",
    "tag": "label",
    "has": "aspect",
    "team": "owner",
    "table": "name",
    "dataset": "parent",
    "project": "projectid",
    "fqn": "fully_qualified_name",
    "display_name": "displayname",
}
_OPERATOR = r"<=|>=|=>|=<|[:=<>]"
_KEYED = re.compile(rf"(\w[\w.-]*)({_OPERATOR})")
_ASPECT_FIELD = re.compile(rf"((?:[^:=<>]+:(?=[^:=<>]+[:=<>]))?[^:=<>]+\.[^:=<>]+)({_OPERATOR})(.*)", re.S)
_VALUE = re.compile(r'(?:"[^"]*"|[^\s()"])*')
_LIST_ITEM = re.compile(r'\s*((?:"[^"]*"|[^(),|"])*)([,|)]?)')
_WORD = re.compile(r'(?:`[^`]*`|[^\s()"])+')
_STRAIGHT_QUOTES = str.maketrans("“”„", '"""')


class QueryError(ValueError):
    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position


@dataclass(frozen=True)
class Word:
    text: str


@dataclass(frozen=True)
class Phrase:
    text: str


@dataclass(frozen=True)
class Predicate:
    key: str
    operator: str
    value: str
    # A label's key, or an aspect's type and field. The operator and the value then speak of its value.
    member: str = ""
    member_is_exact: bool = True


@dataclass(frozen=True)
class Not:
    part: "Node"


@dataclass(frozen=True)
class And:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Or:
    parts: tuple["Node", ...]


Node = Word | Phrase | Predicate | Not | And | Or


class _Token(NamedTuple):
    position: int
    # A node, or one of ( ) AND OR NOT.
    what: Node | str


def parse(text: str) -> Node | None:
    """Parses a search, and returns None for an empty one.

    Raises QueryError, with the place of the mistake.
    """
    if len(text) > LONGEST_QUERY:
        raise QueryError(f"A search has at most {LONGEST_QUERY:,} characters.")
    tokens = _with_lower_case_operators(_tokens(text.translate(_STRAIGHT_QUOTES)))
    if not tokens:
        return None
    parser = _Parser(tokens)
    node = parser.expression(0)
    if parser.waiting:
        raise QueryError("This ) closes nothing.", parser.waiting[-1].position)
    if len(leaves_of(node)) > MOST_PARTS:
        raise QueryError(f"A search has at most {MOST_PARTS} words and predicates.")
    return node


def leaves_of(node: Node, *, wanted_only: bool = False) -> list[Word | Phrase | Predicate]:
    if isinstance(node, And | Or):
        return [leaf for part in node.parts for leaf in leaves_of(part, wanted_only=wanted_only)]
    if isinstance(node, Not):
        return [] if wanted_only else leaves_of(node.part)
    return [node]


def _tokens(text: str) -> list[_Token]:
    if text.count('"') % 2:
        raise QueryError("This quotation mark is never closed.", text.rindex('"'))
    tokens, at = [], 0
    while at < len(text):
        what: Node | str | None
        first = text[at]
        if first.isspace() or first in "()":
            what, end = first.strip() or None, at + 1
        elif first == "-" and re.match(r'[\w("`]', text[at + 1 : at + 2]):
            what, end = "NOT", at + 1
        elif first == '"':
            end = text.find('"', at + 1) + 1 or len(text)
            what = Phrase(text[at + 1 : end].removesuffix('"'))
        else:
            what, end = _predicate_at(text, at) or _word_at(text, at)
        if what:
            tokens.append(_Token(at, what))
        at = end
    return tokens


def _word_at(text: str, at: int) -> tuple[Node | str, int]:
    word = found[0] if (found := _WORD.match(text, at)) else text[at]
    head, _, member = word.partition(".")
    if head.lower() in ("label", "labels") and member and "." not in member:
        return Predicate("label", "=", member), at + len(word)
    return word if word in ("AND", "OR", "NOT") else Word(word), at + len(word)


def _predicate_at(text: str, at: int) -> tuple[Node, int] | None:
    keyed = _KEYED.match(text, at)
    if keyed is None:
        return None
    spelt, operator = keyed[1], keyed[2]
    head, _, member = spelt.partition(".")
    key = OTHER_SPELLINGS.get(head.lower(), head.lower())
    value = found[0] if (found := _VALUE.match(text, keyed.end())) else ""
    after = keyed.end() + len(value)
    is_list = (not value or value[-1] in ":=<>") and text[after : after + 1] == "("
    if member and key != "label":
        if operator == ":":
            return None
        key, member = "aspect", spelt
    elif key not in KEYS or (not value and not is_list and head.lower() in ("table", "dataset")):
        # Such as project:dataset.table, a link, a time of day, or a pasted "Error: ...".
        if operator == ":" and not is_list and (not value or re.search(r"[./]", value) or head.isdigit()):
            return None
        close = difflib.get_close_matches(key, KEYS, 1)
        hint = f"Did you mean {close[0]}{operator}?" if close else f"There are: {', '.join(KEYS)}."
        raise QueryError(
            f"{spelt}{operator} is not a predicate. {hint} Put plain text in quotation marks.", at
        )
    if not is_list and "|" in value and '"' not in value:
        raise QueryError(f"Alternatives go in parentheses, as in {spelt}{operator}(a|b).", at)
    if not is_list:
        return _predicate(key, member, operator, value, at), after
    values, joiner, end = _list_at(text, after)
    if any(" " in each and '"' not in each for each in values):
        raise QueryError(
            "A list has commas (all) or bars (any) between its values. Quote one that has a space.", after
        )
    parts = tuple(_predicate(key, member, operator, value + each, at) for each in values)
    return (parts[0] if len(parts) == 1 else Or(parts) if joiner == "|" else And(parts)), end


def _list_at(text: str, start: int) -> tuple[list[str], str, int]:
    values, joiners, at = [], set[str](), start + 1
    while (item := _LIST_ITEM.match(text, at)) and item[2]:
        values.append(item[1].strip())
        at = item.end()
        if item[2] == ")":
            if len(joiners) > 1:
                raise QueryError("A list takes commas (all of them) or bars (any of them), not both.", start)
            return values, "".join(joiners), at
        joiners.add(item[2])
    raise QueryError("This ( is never closed.", start)


def _predicate(key: str, member: str, operator: str, value: str, at: int) -> Predicate:
    member_is_exact = True
    if key == "aspect" and not member and operator in ":=" and (field := _ASPECT_FIELD.fullmatch(value)):
        member, operator, value = field.groups()
    elif (
        key == "label"
        and not member
        and operator in ":="
        and (pair := re.fullmatch(r'([^":=]+)([:=])(.*)', value))
    ):
        member_is_exact = operator == "="
        member, operator, value = pair.groups()
    operator = {"=>": ">=", "=<": "<="}.get(operator, operator)
    is_quoted, value, said = '"' in value, value.replace('"', "").strip(), f"{member or key}{operator}"
    if not value:
        raise QueryError(f"{said} needs a value right after it, with no space between.", at)
    if "*" in value and not is_quoted:
        raise QueryError(f"There are no wildcards. {member or key}: already matches any part.", at)
    if operator in COMPARISONS and key not in TIME_KEYS and not (key == "aspect" and member):
        raise QueryError(f"{key} takes : or =. Only times and the fields of aspects take {operator}.", at)
    if key in TIME_KEYS and period_of(value) is None:
        raise QueryError(
            f"{said} takes a time such as 2026, 2026-03, 2026-03-15T05:30 or -30d, not {value}.", at
        )
    if key == "is" and (value := value.lower()) not in STATES:
        raise QueryError(f"is: takes {', '.join(STATES[:-1])} or {STATES[-1]}, not {value}.", at)
    return Predicate(key, operator, value, member, member_is_exact)


def _with_lower_case_operators(tokens: list[_Token]) -> list[_Token]:
    """The keyword dialect has them in any case. Where one cannot be an operator, it is a word."""
    is_prose = all(isinstance(token.what, Word | Phrase) for token in tokens)
    result: list[_Token] = []
    for token, following in zip(tokens, [*tokens[1:], None][: len(tokens)], strict=True):
        word = token.what.text.upper() if isinstance(token.what, Word) else ""
        has_left = bool(result) and result[-1].what not in ("(", "AND", "OR", "NOT")
        has_right = following is not None and following.what not in (")", "AND", "OR")
        # As in profit and loss, or orders not shipped.
        negates = (
            not is_prose and following is not None and (not has_left or not isinstance(following.what, Word))
        )
        is_operator = has_right and {"AND": has_left and not is_prose, "OR": has_left, "NOT": negates}.get(
            word, False
        )
        result.append(token._replace(what=word) if is_operator else token)
    return result


class _Parser:
    def __init__(self, tokens: list[_Token]) -> None:
        self.waiting = tokens[::-1]
        self._last = tokens[0]

    def _next_is(self, *kinds: str) -> bool:
        return bool(self.waiting) and self.waiting[-1].what in kinds

    def _take(self) -> _Token:
        self._last = self.waiting.pop()
        return self._last

    def expression(self, depth: int) -> Node:
        tight, loose = (And, Or) if AND_BINDS_TIGHTER_THAN_OR else (Or, And)
        groups = [[self._operand(depth)]]
        while self.waiting and not self._next_is(")"):
            joiner = Or if self._next_is("OR") else And
            if self._next_is("AND", "OR"):
                self._take()
            if joiner is loose:
                groups.append([])
            groups[-1].append(self._operand(depth))
        parts = tuple(group[0] if len(group) == 1 else tight(tuple(group)) for group in groups)
        return parts[0] if len(parts) == 1 else loose(parts)

    def _operand(self, depth: int) -> Node:
        if self._next_is("AND", "OR"):
            token = self._take()
            raise QueryError(f"{token.what} needs something before it.", token.position)
        if not self.waiting or self._next_is(")"):
            problem = (
                "This ) closes nothing."
                if self._last.what == ")"
                else f"{self._last.what} needs something after it."
            )
            raise QueryError(problem, self._last.position)
        token = self._take()
        if not isinstance(token.what, str):
            return token.what
        if depth >= DEEPEST_GROUP:
            raise QueryError(f"A search is nested at most {DEEPEST_GROUP} deep.", token.position)
        if token.what == "NOT":
            return Not(self._operand(depth + 1))
        inner = self.expression(depth + 1)
        if not self.waiting:
            raise QueryError("This ( is never closed.", token.position)
        self._take()
        return inner
