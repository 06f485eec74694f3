"""Parses the GoogleSQL in a spec. What passes is one query or one condition, that can only read tables."""

import functools
import logging
import re
from collections.abc import Iterator

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from portal.errors import PortalError
from quality_app.specs.model import Rule

# What ${data()} becomes.
DATA = "_data"
LONGEST_SQL, DEEPEST_SQL = 20_000, 200
_PLACEHOLDER = "${data()}"
_QUOTED = (TokenType.STRING, TokenType.RAW_STRING, TokenType.BYTE_STRING, TokenType.IDENTIFIER)
_USE_AN_ASSERTION = "For a join or a whole query, use a sqlAssertion."
_WRITING = (exp.DML, exp.DDL, exp.Into, exp.Command, exp.Lock)
# It warns of each statement that it does not know, and those are refused here.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


class _GoogleSql(BigQuery):
    # Otherwise sqlglot rewrites the formats of dates, and %F can no longer be told from %Y-%m-%d.
    TIME_MAPPING = {}


def _with_data_named(text: str) -> str:
    tokens = sqlglot.tokenize(text, read="bigquery")
    # Neither in quotation marks nor in a comment.
    bare = [range(each.start, each.end + 1) for each in tokens if each.token_type not in _QUOTED]

    def named(match: re.Match[str]) -> str:
        if match[0] != f"`{_PLACEHOLDER}`" and not any(match.start() in span for span in bare):
            return match[0]
        if match[0].strip("`") != _PLACEHOLDER:
            raise PortalError(f"{match[0]} is not known. The table is written {_PLACEHOLDER}, in lower case.")
        return DATA

    return re.sub(r"`\$\{data\(\)\}`|\$\{[^}\n]{0,40}\}", named, text)


@functools.lru_cache(maxsize=2048)
def _statement(text: str, before: str = "") -> exp.Expr:
    if len(text) > LONGEST_SQL:
        raise PortalError(f"The SQL has over {LONGEST_SQL:,} characters.")
    try:
        parsed = sqlglot.parse(before + _with_data_named(text), read=_GoogleSql)
    except ParseError as error:
        said = error.errors[0] if error.errors else {}
        near = f" near “{said['highlight'][:60]}”" if said.get("highlight") else ""
        raise PortalError(f"This cannot be read as GoogleSQL{near}.") from error
    except RecursionError as error:
        raise PortalError("The SQL is nested too deeply.") from error
    except (SqlglotError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise PortalError("This cannot be read as GoogleSQL. Are its quotation marks closed?") from error
    statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    if len(statements) != 1:
        raise PortalError("The SQL must be one statement.")
    depths: dict[int, int] = {}
    for node in statements[0].walk():
        depths[id(node)] = depths.get(id(node.parent), 0) + 1
        if depths[id(node)] > DEEPEST_SQL:
            raise PortalError(f"The SQL is nested, or chains operators, over {DEEPEST_SQL} deep.")
        node.comments = None
        _check(node)
    return statements[0]


def _check(node: exp.Expr) -> None:
    if isinstance(node, _WRITING) and not isinstance(node, exp.Query):
        raise PortalError("The SQL may only read: it must be a SELECT.")
    is_source = isinstance(node.parent, exp.From | exp.Join) and node.arg_key == "this"
    if (is_source and not isinstance(node, exp.Table | exp.Subquery | exp.Unnest)) or (
        isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier)
    ):
        raise PortalError("The SQL may read tables and UNNEST, and no other table function.")
    if isinstance(node, exp.CTE) and not isinstance(node.this, exp.Query):
        raise PortalError("The SQL may only read: it must be a SELECT.")


def query(text: str) -> exp.Query:
    parsed = _statement(text)
    while isinstance(parsed, exp.Subquery):
        if any(value for key, value in parsed.args.items() if key != "this"):
            return exp.select("*").from_(parsed.copy())
        parsed = parsed.this
    if not isinstance(parsed, exp.Query):
        raise PortalError("The SQL must be a SELECT that returns the rows that are wrong.")
    return parsed.copy()


def _condition(text: str) -> exp.Expr:
    if re.match(r"\s*(select|with)\b", text, re.I):
        raise PortalError(f"A condition is an expression, and no query. {_USE_AN_ASSERTION}")
    if re.match(r"\s*where\b", text, re.I):
        raise PortalError("Leave out the word WHERE.")
    select = _statement(text, "SELECT ")
    if not isinstance(select, exp.Select) or any(
        value for key, value in select.args.items() if key != "expressions"
    ):
        raise PortalError(
            f"A condition is an expression, without FROM, JOIN or other clauses. {_USE_AN_ASSERTION}"
        )
    if len(select.expressions) != 1 or isinstance(select.expressions[0], exp.Alias | exp.Star):
        raise PortalError("A condition is one expression. Join several with AND or OR.")
    return select.expressions[0].copy()


def outside_subqueries(node: exp.Expr) -> Iterator[exp.Expr]:
    return node.walk(prune=lambda each: isinstance(each, exp.Query))


def is_about_one_row(condition: exp.Expr) -> bool:
    return not any(isinstance(each, exp.AggFunc | exp.Window) for each in outside_subqueries(condition))


def row_condition(text: str) -> exp.Expr:
    if not is_about_one_row(condition := _condition(text)):
        raise PortalError(
            "This is about one row, so it takes no aggregate or window function. "
            "Use a tableConditionExpectation or a sqlAssertion."
        )
    return condition


def table_condition(text: str) -> exp.Expr:
    condition = _condition(text)
    for node in outside_subqueries(condition):
        # An unknown function may be an aggregate.
        if isinstance(node, exp.Column) and not node.find_ancestor(exp.AggFunc, exp.Anonymous):
            raise PortalError(
                f"{node.name} stands outside an aggregate such as MAX(). "
                "For a condition on each row, use a rowConditionExpectation."
            )
    return condition


def dotted(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)


def stored_tables(tree: exp.Query) -> list[exp.Table]:
    """Returns the tables that are not the query's own CTEs. ${data()} is among them."""
    try:
        own = {
            id(table)
            for scope in traverse_scope(tree)
            for table in scope.tables
            if not table.db and isinstance(_cte_called(scope, table.name), Scope)
        }
    except SqlglotError as error:
        raise PortalError(f"The SQL is not valid: {error}.") from error
    return [table for table in tree.find_all(exp.Table) if id(table) not in own]


def _cte_called(scope: Scope, name: str) -> object:
    return next((each for key, each in scope.cte_sources.items() if key.lower() == name.lower()), None)


def other_tables(tree: exp.Expr) -> set[str]:
    """Returns the names of the tables that a condition or a query reads beside ${data()}."""
    whole = tree if isinstance(tree, exp.Select | exp.SetOperation) else exp.select(tree.copy())
    return {dotted(each) for each in stored_tables(whole)} - {DATA}


def simple_filter(tree: exp.Query) -> exp.Expr | None:
    """The condition of `SELECT columns FROM ${data()} WHERE condition`, if the query is no more than that."""
    clauses = {key for key, value in tree.args.items() if value}
    if not isinstance(tree, exp.Select) or clauses != {"expressions", "from_", "where"}:
        return None
    table, condition = tree.args["from_"].this, tree.args["where"].this
    is_plain = isinstance(table, exp.Table) and table.sql() == DATA and not condition.find(exp.Query)
    is_listed = all(isinstance(each, exp.Column | exp.Literal) or each.sql() == "*" for each in tree.selects)
    return condition.copy() if is_plain and is_listed and is_about_one_row(condition) else None


def of_rule(rule: Rule) -> exp.Expr:
    """Parses the SQL of a rule that has some."""
    if rule.is_a_query:
        return query(rule.sql)
    return row_condition(rule.sql) if rule.is_by_row else table_condition(rule.sql)


def names_in(tree: exp.Expr) -> set[str]:
    return {each.name for each in tree.find_all(exp.Identifier)}


def reads_unnamed_columns(tree: exp.Expr) -> bool:
    """Detects reads of columns without their names, as by TO_JSON_STRING(t) or a NATURAL JOIN."""
    tables = {each.alias_or_name.lower() for each in tree.find_all(exp.Table, exp.Subquery, exp.Unnest)}
    if any(each.name.lower() in {*tables, DATA} for each in tree.find_all(exp.Column, exp.TableColumn)):
        return True
    # A list of names after an alias renames columns by their place.
    renames = [each for each in tree.find_all(exp.TableAlias) if not isinstance(each.parent, exp.Unnest)]
    if tree.find(exp.Pivot, exp.Columns, exp.PositionalColumn) or any(each.columns for each in renames):
        return True
    if any(each.method == "NATURAL" for each in tree.find_all(exp.Join)):
        return True
    for star in tree.find_all(exp.Star):
        holder = star.parent.parent if isinstance(star.parent, exp.Column) else star.parent
        if holder is None or isinstance(holder, exp.Count):
            continue
        if not isinstance(holder, exp.Select) or holder.args.get("kind"):
            return True
        if not isinstance(holder.parent, exp.Exists) and holder is not tree:
            return True
        # ORDER BY 3 sorts by a column that the star brings.
        order = holder.args.get("order")
        if holder.args.get("group") or (order and order.find(exp.Literal)):
            return True
    return False
