"""Walks a typed query from its leaves, and gives each node to the rewrite that is registered for its kind."""

from collections.abc import Callable
from string import Template
from typing import Any

from sqlglot import ErrorLevel, exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import UnsupportedError

from portal.errors import PortalError

Type = exp.DataType.Type
# Starts the errors that translated SQL raises on purpose. They quote no cell.
ERROR_MARK = "GoogleSQL: "
# A rewrite may repeat its operands, so nesting can double the text at each level.
_LONGEST_TRANSLATION = 1_000_000
_FAMILIES = {
    "BOOL": {Type.BOOLEAN},
    "INT64": exp.DataType.INTEGER_TYPES,
    "FLOAT64": {Type.DOUBLE, Type.FLOAT, Type.BIGDECIMAL},
    "NUMERIC": {Type.DECIMAL},
    "STRING": exp.DataType.TEXT_TYPES,
    "BYTES": {Type.BINARY, Type.VARBINARY},
    "DATE": {Type.DATE},
    "TIME": {Type.TIME},
    "DATETIME": {Type.TIMESTAMP, Type.DATETIME},
    "TIMESTAMP": {Type.TIMESTAMPTZ},
    "JSON": {Type.JSON},
    "ARRAY": {Type.ARRAY},
    "STRUCT": {Type.STRUCT},
}
_SAFE_OPERATORS = (exp.SafeAdd, exp.SafeSubtract, exp.SafeMultiply, exp.SafeDivide)
_IS_TRANSLATED = "is_translated"
_TYPE_NAMES = {member: name for name, members in _FAMILIES.items() for member in members}
_generator = DuckDB().generator(unsupported_level=ErrorLevel.IMMEDIATE, identify=True, comments=False)


def type_of(node: exp.Expr | None) -> str:
    """BigQuery's name, or empty where it is not known."""
    kind = node if isinstance(node, exp.DataType) else node.type if node else None
    return _TYPE_NAMES.get(kind.this, "") if kind else ""


def generated(node: exp.Expr) -> str:
    try:
        return _generator.generate(node)
    except UnsupportedError as error:
        raise PortalError(f"This has no sure translation for files: {error}.") from error


class Call:
    """A node whose operands are DuckDB's already."""

    def __init__(self, node: exp.Expr) -> None:
        self.node = node
        self._used: set[str] = set()

    def arg(self, key: str) -> Any:
        self._used.add(key)
        return self.node.args.get(key)

    def type(self, key: str = "this") -> str:
        return type_of(self.node.args.get(key))

    def __getitem__(self, key: str) -> str:
        return operand(self.arg(key))

    def literal(self, key: str) -> str:
        value = self.arg(key)
        if not isinstance(value, exp.Literal | exp.RawString):
            raise self.refusal(" with an argument that is not a constant")
        return value.name

    def sql(self, template: str, **parts: str) -> str:
        """`$this` stands for the node's operand of that name. No value gets in but as sqlglot writes it."""
        form = Template(template)
        return form.substitute({name: parts.get(name) or self[name] for name in form.get_identifiers()})

    def as_sqlglot_has_it(self) -> str:
        self._used.update(self.node.args)
        return generated(self.node)

    @property
    def is_safe(self) -> bool:
        """Whether the call gives NULL where it would otherwise fail."""
        is_prefixed = isinstance(self.node.parent, exp.SafeFunc)
        return is_prefixed or isinstance(self.node, (exp.TryCast, *_SAFE_OPERATORS))

    def failure(self, cause: str) -> str:
        return "NULL" if self.is_safe else f"error({text_literal(ERROR_MARK + cause)})"

    def unless(self, condition: str, cause: str, sql: str) -> str:
        """Gives `sql`, but fails where the condition holds. Both are DuckDB SQL."""
        return f"CASE WHEN {condition} THEN {self.failure(cause)} ELSE {sql} END"

    def none_is_null(self) -> str:
        """BigQuery answers NULL for a NULL operand before it looks at the others."""
        return " AND ".join(f"{operand(each)} IS NOT NULL" for each in self.node.iter_expressions())

    def gives(self, type_name: str) -> None:
        self.node.type = exp.DataType.build(type_name, dialect="bigquery")

    def refusal(self, how: str = "") -> PortalError:
        node = self.node
        name = node.meta.get("bigquery_name") or (node.name if isinstance(node, exp.Anonymous) else "")
        name = name or (
            node.sql_name() if isinstance(node, exp.Func) else f"The {type(node).__name__} clause"
        )
        return PortalError(
            f"{name}{how} has no sure translation for files.",
            remedy="Write it another way, or run it on BigQuery.",
        )

    def unused(self) -> bool:
        unused = (value for key, value in self.node.args.items() if key not in self._used)
        return any(isinstance(value, exp.Expr | list) and value for value in unused)


def operand(node: exp.Expr) -> str:
    sql = generated(node)
    return (
        f"({sql})"
        if isinstance(node, exp.Binary | exp.Unary | exp.Predicate | exp.Select | exp.Interval)
        else sql
    )


def with_names(sql: str, **values: str) -> str:
    """Computes each value once, and lets `sql` use it under its name."""
    return f"invoke(lambda {', '.join(values)}: {sql}, {', '.join(values.values())})" if values else sql


def text_literal(text: str) -> str:
    return generated(exp.Literal.string(text))


# Returns DuckDB SQL that needs no parentheses around it, or None to leave the node to sqlglot.
Rewrite = Callable[[Call], str | None]
_rewrites: dict[Any, Rewrite] = {}


def rewrites(*kinds: Any) -> Callable[[Rewrite], Rewrite]:
    """A kind is a class of sqlglot's, or the name of a function that it does not know."""

    def register(rewrite: Rewrite) -> Rewrite:
        _rewrites.update(dict.fromkeys(kinds, rewrite))
        return rewrite

    return register


def templates(by_kind: dict[Any, str]) -> None:
    for kind, template in by_kind.items():
        _rewrites[kind] = lambda call, template=template: call.sql(template)  # type: ignore[misc]


def unchanged(names: str) -> None:
    rewrites(*(getattr(exp, name) for name in names.split()))(lambda call: None)


def _type_literals(node: exp.Expr) -> None:
    """1.5 is a FLOAT64 to BigQuery unless it meets a NUMERIC, and always a decimal to DuckDB."""
    inner = []
    for child in node.iter_expressions():
        while isinstance(child, exp.Paren | exp.Neg):
            child = child.this
        inner.append(child)
    is_exact = any(type_of(each) == "NUMERIC" for each in inner)
    for each in inner:
        if isinstance(each, exp.Literal) and not each.is_string and not each.name.lstrip("-").isdigit():
            if "e" in each.name.lower():
                continue
            if not is_exact:
                each.set("this", f"{each.name}e0")
            while is_exact and each is not node:
                each.type, each = Type.DECIMAL, each.parent or node


def _is_computed(node: exp.Expr) -> bool:
    computes = (exp.Func, exp.Query, exp.Binary)
    return not isinstance(node, exp.WeekStart) and any(
        isinstance(each, computes) or each.meta.get(_IS_TRANSLATED) for each in node.walk()
    )


def _put_in_place_of(node: exp.Expr, sql: str) -> None:
    done = exp.Var(this=sql)
    done.type = node.type
    done.meta.update(node.meta | {_IS_TRANSLATED: True})
    node.replace(done)


def _safely(call: Call, rewrite: Rewrite) -> str:
    """A SAFE call hides its own errors and not those of its operands, so these are computed outside TRY."""
    computed = list(filter(_is_computed, call.node.iter_expressions()))
    values = {f"_operand_{number}": operand(each) for number, each in enumerate(computed)}
    for name, node in zip(values, computed, strict=True):
        _put_in_place_of(node, name)
    return with_names(f"TRY({rewrite(call) or call.as_sqlglot_has_it()})", **values)


def translated(tree: exp.Expr) -> str:
    """It uses the tree up."""
    for node in reversed(list(tree.walk(bfs=False, prune=lambda each: isinstance(each, exp.DataType)))):
        call = Call(node)
        rewrite = _rewrites.get(node.name.upper() if isinstance(node, exp.Anonymous) else type(node))
        if rewrite is None:
            raise call.refusal()
        if not isinstance(node, exp.Paren | exp.Neg):
            _type_literals(node)
        needs_try = call.is_safe and not isinstance(node, exp.TryCast)
        if (sql := _safely(call, rewrite) if needs_try else rewrite(call)) is not None:
            if call.unused():
                raise call.refusal(" with these arguments")
            if len(sql) > _LONGEST_TRANSLATION:
                raise PortalError("The SQL is nested too deeply to run on files.")
            _put_in_place_of(node, sql)
    return generated(tree)


@rewrites(exp.Paren)
def _parentheses(call: Call) -> None:
    call.node.type = call.node.this.type


unchanged(
    "TableColumn From Group Qualify Ordered Limit Offset Join With CTE Subquery Union Except "
    "Intersect Distinct Rollup Table TableAlias Alias Identifier Star Dot Tuple Var DataType Null "
    "Boolean Literal RawString WindowSpec Exists"
)
