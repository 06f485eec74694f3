"""Text that a script builds from literals, as for EXECUTE IMMEDIATE."""

import re
from collections.abc import Mapping

from lineage_app.tracing.limits import MAX_STATEMENT_CHARACTERS
from lineage_app.tracing.names import RUN_TIME_PART
from lineage_app.tracing.tokens import Tokens, split

_SPECIFIER = re.compile(r"%[-+ #'\d.]{0,12}[a-zA-Z%]")


def text_of(tokens: Tokens, texts: Mapping[str, str]) -> str:
    """Joins a text. RUN_TIME_PART stands for each part that is no literal or variable in `texts`."""
    return _joined([_operand(operand, texts) for operand in split(tokens, "||")])


def _joined(pieces: list[str]) -> str:
    return "".join(pieces) if sum(map(len, pieces)) <= MAX_STATEMENT_CHARACTERS else RUN_TIME_PART


def _operand(tokens: Tokens, texts: Mapping[str, str]) -> str:
    keys = [token.key for token in tokens]
    if tokens and all(token.kind == "string" for token in tokens):
        return "".join(token.string for token in tokens)
    if len(tokens) == 1 and tokens[0].is_name:
        return texts.get(tokens[0].name, RUN_TIME_PART)
    if keys == ["("]:
        return text_of(tokens[0].inner, texts)
    if keys == ["CONCAT", "("]:
        return _joined([text_of(argument, texts) for argument in split(tokens[1].inner)])
    if keys == ["FORMAT", "("] and tokens[1].inner:
        return _formatted(*(text_of(argument, texts) for argument in split(tokens[1].inner)))
    return RUN_TIME_PART


def _formatted(template: str, *arguments: str) -> str:
    remaining = iter(arguments)
    first, *others = _SPECIFIER.split(template)
    pieces = [first]
    for specifier, following in zip(_SPECIFIER.findall(template), others, strict=True):
        argument = "%" if specifier == "%%" else next(remaining, RUN_TIME_PART)
        pieces += [argument if specifier in ("%s", "%t", "%%") else RUN_TIME_PART, following]
    return _joined(pieces)
