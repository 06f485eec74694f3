"""Which stored columns flow into an expression's value, and into each of its members."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage_app.tracing.limits import Unreadable
from lineage_app.tracing.parsing import EXISTS, FUNCTION_PREFIX, SUBQUERY, TYPED, parse_list
from lineage_app.tracing.schemas import declared_value
from lineage_app.tracing.scopes import Scope
from lineage_app.tracing.shapes import CONSTANT, Column, Row, Sources, Value, sources_of
from lineage_app.tracing.tokens import Tokens
from lineage_app.tracing.unions import either

# Functions that hand a struct on: the first argument, or any of them.
_GIVING_THE_FIRST = frozenset(
    """ANY_VALUE ARRAY_AGG ARRAY_CONCAT_AGG ARRAY_FILTER ARRAY_FIRST ARRAY_LAST ARRAY_REVERSE ARRAY_SLICE
    FIRST_VALUE LAG LAST_VALUE LEAD MAX_BY MIN_BY NTH_VALUE NULLIF NULLIFERROR""".split()  # noqa: SIM905
)
_GIVING_ANY = frozenset(("ARRAY_CONCAT", "COALESCE", "IFERROR", "IFNULL"))
_STEPS_A_TOKEN = 4
_STEPS_A_LIST = 60


def values_of(tokens: Tokens, scope: Scope) -> list[Value]:
    expressions = Expressions(tokens, scope)
    if any(isinstance(item, exp.Alias) for item in expressions.items):
        raise Unreadable("An expression is followed by a name.")
    return [expressions.value(item) for item in expressions.items]


def value_of(tokens: Tokens, scope: Scope) -> Value:
    return either(*values_of(tokens, scope))


def use_to_filter(tokens: Tokens, scope: Scope) -> None:
    scope.context.use_indirectly(Value(sources_of(values_of(tokens, scope))))


def name_of(node: exp.Expr) -> str:
    """The name that a select list gives an item, if any."""
    while isinstance(node, exp.Paren):
        node = node.this
    if isinstance(node, exp.Alias):
        return node.alias
    return node.name if isinstance(node, exp.Column | exp.Dot) else ""


class Expressions:
    """A list of expressions, parsed, in a scope."""

    def __init__(self, tokens: Tokens, scope: Scope) -> None:
        self.items, self._set_aside = parse_list(tokens)
        self._scope = scope
        self._context = scope.context
        self._context.spend(_STEPS_A_TOKEN * len(tokens) + _STEPS_A_LIST)

    def value(self, node: exp.Expr) -> Value:
        method = _METHODS.get(type(node))
        return method(self, node) if method else Value(self._sources([node]))

    def _sources(self, nodes: Iterable[exp.Expr | None]) -> Sources:
        """Collects the nodes' sources without recursion, since a long sum is a deep tree."""
        pending = [node for node in nodes if node is not None]
        values = []
        while pending:
            node = pending.pop()
            if type(node) in _METHODS:
                values.append(self.value(node))
            else:
                pending.extend(node.iter_expressions())
        self._context.spend(_STEPS_A_TOKEN * len(values))
        return sources_of(values)

    def _chosen_by(self, value: Value, nodes: Iterable[exp.Expr | None]) -> Value:
        """What orders or picks rows flows into the value as a whole, but is only a filter to its members."""
        return self._ordered_by(value, self._sources(nodes))

    def _ordered_by(self, value: Value, choosers: Sources) -> Value:
        uses = self._context.uses
        (uses.indirect if value.members else uses.ordering).update(choosers)
        return Value(value.sources | choosers, value.members)

    def _column(self, node: exp.Column) -> Value:
        path = [part.name for part in node.parts if not isinstance(part, exp.Star)]
        return self._scope.resolve(path) if path else CONSTANT

    def _member(self, node: exp.Dot) -> Value:
        value = self.value(node.this)
        return value if node.expression.is_star else value.member(node.name)

    def _element(self, node: exp.Bracket) -> Value:
        return self.value(node.this).including(self._sources(node.expressions))

    def _inner(self, node: exp.Expr) -> Value:
        return self.value(node.this)

    def _modified(self, node: exp.Expr) -> Value:
        """Reads an aggregate's argument that has ORDER BY or HAVING MAX."""
        modifiers = [each for each in node.iter_expressions() if each is not node.this]
        return self._chosen_by(self.value(node.this) if node.this else CONSTANT, modifiers)

    def _window(self, node: exp.Window) -> Value:
        value = self._chosen_by(
            self.value(node.this), [*node.args.get("partition_by", []), node.args.get("order")]
        )
        return self._ordered_by(value, self._scope.windows.get(node.alias, CONSTANT).sources)

    def _any_of(self, node: exp.Expr) -> Value:
        return either(*map(self.value, node.expressions))

    def _concatenation(self, node: exp.Expr) -> Value:
        operands = []
        while isinstance(node, exp.DPipe):
            operands.append(self.value(node.expression))
            node = node.this
        return either(self.value(node), *reversed(operands))

    def _tuple(self, node: exp.Tuple) -> Value:
        return Row([Column("", self.value(each)) for each in node.expressions]).as_struct

    def _case(self, node: exp.Case) -> Value:
        branches = node.args.get("ifs") or []
        results = [*(branch.args.get("true") for branch in branches), node.args.get("default")]
        conditions = self._sources([node.this, *(branch.this for branch in branches)])
        return either(*(self.value(each) for each in results if each)).including(conditions)

    def _call(self, node: exp.Anonymous) -> Value:
        name, arguments = node.name.removeprefix(FUNCTION_PREFIX), node.expressions
        if node.name in (SUBQUERY, EXISTS, TYPED):
            return self._of_set_aside(name, self._set_aside[int(arguments[0].name)], arguments[1:])
        if not arguments and name not in self._context.script.functions:
            return CONSTANT
        if name == "STRUCT":
            return Row([Column(key, self.value(each)) for key, each in _pairs(arguments)]).as_struct
        if name == "WITH":
            return self._with_bindings(arguments)
        if name == "IF":
            return either(*map(self.value, arguments[1:])).including(self._sources(arguments[:1]))
        if name in _GIVING_ANY:
            return self._any_of(node)
        if name in ("LAG", "LEAD") and len(arguments) == 3:
            return either(*map(self.value, arguments))
        if name in _GIVING_THE_FIRST:
            return self._chosen_by(self.value(arguments[0]), arguments[1:])
        if function := self._context.script.functions.get(name):
            return Value(self._context.use(function).sources | self._sources(arguments))
        return Value(self._sources(arguments))

    def _of_set_aside(self, kind: str, tokens: Tokens, arguments: list[exp.Expr]) -> Value:
        if kind == TYPED:
            return either(declared_value(tokens), *map(self.value, arguments))
        row = self._scope.inner.query(tokens)
        if kind == EXISTS:
            return CONSTANT
        return row.element or (row.entries[0].value if len(row.entries) == 1 else row.as_struct)

    def _with_bindings(self, arguments: list[exp.Expr]) -> Value:
        around = self._scope
        for name, each in _pairs(arguments):
            self._context.spend(len(self._scope.aliases))
            self._scope = replace(self._scope, aliases={**self._scope.aliases, name: self.value(each)})
        value = self.value(arguments[-1])
        self._scope = around
        return value


def _pairs(arguments: list[exp.Expr]) -> list[tuple[str, exp.Expr]]:
    return [(name_of(key), value) for key, value in zip(arguments[::2], arguments[1::2], strict=False)]


# Any other node is a scalar into which everything beneath it flows.
_METHODS: dict[type, Callable[[Expressions, Any], Value]] = {
    exp.Column: Expressions._column,
    exp.Dot: Expressions._member,
    exp.Bracket: Expressions._element,
    exp.Alias: Expressions._inner,
    exp.Paren: Expressions._inner,
    exp.IgnoreNulls: Expressions._inner,
    exp.RespectNulls: Expressions._inner,
    exp.Order: Expressions._modified,
    exp.HavingMax: Expressions._modified,
    exp.Window: Expressions._window,
    exp.Array: Expressions._any_of,
    exp.Distinct: Expressions._any_of,
    exp.DPipe: Expressions._concatenation,
    exp.Tuple: Expressions._tuple,
    exp.Case: Expressions._case,
    exp.Anonymous: Expressions._call,
}
