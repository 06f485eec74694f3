"""Corrects the types that sqlglot gives to expressions, since a rewrite goes by the types of its operands."""

from typing import Any

from sqlglot import exp
from sqlglot.dialects.bigquery import BigQuery

from quality_app.engine.translation.rewriter import Type, type_of


def _numeric_or_float(annotator: Any, node: exp.Expr) -> None:
    annotator._set_type(node, Type.DECIMAL if type_of(node.this) == "NUMERIC" else Type.DOUBLE)


def _as_first_operand(annotator: Any, node: exp.Expr) -> None:
    annotator._set_type(node, node.this.type if type_of(node.this) in ("BYTES", "ARRAY") else Type.VARCHAR)


def _array(annotator: Any, node: exp.Expr) -> None:
    query = node.expressions[0] if node.expressions else None
    if isinstance(query, exp.Select) and not query.args.get("kind") and type_of(query.selects[0]):
        element = query.selects[0].type.copy()  # type: ignore[union-attr]
        annotator._set_type(node, exp.DataType(this=Type.ARRAY, expressions=[element], nested=True))
    else:
        BigQuery.EXPRESSION_METADATA[exp.Array]["annotator"](annotator, node)


class Typing(BigQuery):
    # Otherwise sqlglot takes NULL, and a column without any value, for an INT64.
    SUPPORTS_NULL_TYPE = True
    EXPRESSION_METADATA = BigQuery.EXPRESSION_METADATA | {
        exp.Array: {"annotator": _array},
        exp.Avg: {"annotator": _numeric_or_float},
        exp.Trunc: {"annotator": _numeric_or_float},
        exp.DPipe: {"annotator": _as_first_operand},
        exp.ByteString: {"returns": Type.BINARY},
        exp.Datetime: {"returns": Type.DATETIME},
        exp.TsOrDsToDatetime: {"returns": Type.DATETIME},
    }


def expose_subqueries(query: exp.Query) -> None:
    """Inside UNNEST sqlglot resolves a subquery only if that is the whole operand, and only after FROM."""
    for unnest in reversed([each for each in query.find_all(exp.Unnest) if each.find(exp.Select)]):
        unnest.set("expressions", [exp.select(each).subquery() for each in unnest.expressions])
        if isinstance(membership := unnest.parent, exp.In):
            unnest.pop().set("alias", exp.TableAlias(columns=[exp.to_identifier("_member")]))
            membership.set("query", exp.select("_member").from_(unnest).subquery())
