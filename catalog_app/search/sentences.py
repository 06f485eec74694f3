"""Tells a sentence from a search in the portal's syntax, and reads it whatever its punctuation."""

import re
from typing import NamedTuple

from catalog_app.ranking.stems import ASKING_WORDS, STOP_WORDS
from catalog_app.search.syntax import And, Node, Not, Phrase, Predicate, QueryError, Word, parse
from catalog_app.words import words_in

# A longer sentence is ranked by the first of its words.
MOST_WORDS = 60
_PLAIN_WORD = re.compile(r"[(\"'“]?([^\W\d_]+)(['\u2019]\w{1,2})?[)\"'”.,;:!?]*")
_PIECE = re.compile(r'(?:"[^"]*"|\S)+')
_OPENINGS = frozenset(
    ["which", "what", "where", "when", "who", "why", "how", "is", "are", "do", "does", "can"]
)
_OPERATORS = ("AND", "OR", "NOT", "and", "or", "not")
_FEWEST_WORDS = 5


class Sentence(NamedTuple):
    # The words that say what it is about, in order.
    words: list[str]
    # Its predicates, such as owner:billing, and the words that it shuts out.
    conditions: list[Node]
    phrases: list[Phrase]

    def node(self) -> Node | None:
        """Returns the search for what has all of it."""
        parts = (*map(Word, dict.fromkeys(self.words)), *self.phrases, *self.conditions)
        return And(parts) if len(parts) > 1 else next(iter(parts), None)


def is_sentence(text: str) -> bool:
    pieces = _PIECE.findall(text)
    plain = [
        found[1].lower()
        for each in pieces
        if each not in _OPERATORS and (found := _PLAIN_WORD.fullmatch(each))
    ]
    if len(plain) * 2 < len(pieces) or len(plain) < 2:
        return False
    is_a_question = plain[0] in _OPENINGS or text.endswith("?")
    has_grammar = len(plain) >= _FEWEST_WORDS and not STOP_WORDS.isdisjoint(plain)
    return has_grammar or (is_a_question and len(plain) > 2) or len(plain) > 4 * _FEWEST_WORDS


def is_plain_text(text: str) -> bool:
    """Says whether it has several words, and no operator or predicate."""
    pieces = text.split()
    has_syntax = any(each in _OPERATORS[:3] or re.search(r"\w[:=<>]", each) for each in pieces)
    return not has_syntax and sum(bool(_PLAIN_WORD.fullmatch(each)) for each in pieces) > 3


def telling_words(text: str) -> list[str]:
    words = [each for each in words_in(text) if each not in STOP_WORDS]
    return [each for each in words if each not in ASKING_WORDS] or words


def sentence_in(text: str) -> Sentence:
    said, conditions, phrases = [], list[Node](), []
    for piece in _PIECE.findall(text):
        try:
            node = parse(piece.rstrip("?.,;")) if re.search(r'[:=<>"]|^-[^\W\d]', piece) else None
        except QueryError:
            node = None
        if isinstance(node, Predicate | Not):
            conditions.append(node)
        else:
            said.append(piece)
            phrases += [node] if isinstance(node, Phrase) and words_in(node.text) else []
    words = telling_words(" ".join(said))
    kept = list(dict.fromkeys(words))[:MOST_WORDS]
    return Sentence([each for each in words if each in kept][: 3 * MOST_WORDS], conditions[:8], phrases[:8])
