"""CREATE, ALTER, DROP, LOAD DATA and EXPORT DATA."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from lineage_app.tracing.dynamic import text_of
from lineage_app.tracing.expressions import value_of
from lineage_app.tracing.limits import Unreadable
from lineage_app.tracing.names import RUN_TIME_PART, Path, read_path
from lineage_app.tracing.parsing import function_key
from lineage_app.tracing.results import Fault
from lineage_app.tracing.schemas import declared_row, emptied
from lineage_app.tracing.scopes import Context, Scope
from lineage_app.tracing.shapes import Column, Row, Unlisted, Value
from lineage_app.tracing.table_functions import read_table
from lineage_app.tracing.tables import Relation, Tables, Uses
from lineage_app.tracing.tokens import Cursor, Tokens, from_end, is_query, names_in, split, token_at
from lineage_app.tracing.unions import by_position

_MODIFIERS = ("TEMP", "TEMPORARY", "MATERIALIZED", "EXTERNAL", "SNAPSHOT", "AGGREGATE")
_STATEMENT_STARTS = ("SELECT", "INSERT", "CREATE", "MERGE", "FROM")


class Subject(NamedTuple):
    """What a CREATE, ALTER or DROP is about."""

    kind: str
    is_temporary: bool = False
    is_conditional: bool = False
    # Empty for kinds that have no lineage.
    path: Path = ()


@dataclass(frozen=True)
class Place:
    """What a statement needs to know of the script around it."""

    # False in a branch or a loop.
    always_runs: bool
    is_removed_later: Callable[[Path], bool]


def read_subject(cursor: Cursor) -> Subject:
    cursor.accept("OR", "REPLACE")
    is_temporary = False
    while modifier := cursor.accept_any(*_MODIFIERS):
        is_temporary |= modifier.startswith("TEMP")
    kind = (
        "TABLE FUNCTION" if cursor.accept("TABLE", "FUNCTION") else cursor.take().key.replace("VIEW", "TABLE")
    )
    if kind not in ("TABLE", "FUNCTION", "TABLE FUNCTION", "MODEL", "PROCEDURE"):
        return Subject(kind)
    return Subject(kind, is_temporary, _accept_condition(cursor), read_path(cursor))


def _accept_condition(cursor: Cursor) -> bool:
    return cursor.accept("IF", "NOT", "EXISTS") or cursor.accept("IF", "EXISTS")


def create(cursor: Cursor, context: Context, place: Place) -> None:
    subject = read_subject(cursor)
    if subject.kind == "TABLE":
        store(subject, Relation(_content(cursor, context), context.uses), context, place)
    elif subject.kind.endswith("FUNCTION"):
        _define_function(subject, cursor, context)
    elif subject.kind == "MODEL":
        cursor.until(("AS",))
        if cursor.accept("AS") and is_query(body := cursor.rest()):
            context.query(body)
    elif not subject.path and any(token.key == "SELECT" for token in cursor.rest()):
        raise Unreadable("What the statement creates is neither a table nor a view.")


def store(subject: Subject, content: Relation, context: Context, place: Place) -> None:
    tables, path = context.script.tables, subject.path
    if subject.is_conditional and tables.holds(path):
        return
    if subject.is_temporary:
        tables.create_temporary(path, content)
    else:
        tables.create(
            path, content, is_scratch=place.is_removed_later(path), replaces=not subject.is_conditional
        )


def _content(cursor: Cursor, context: Context) -> Row:
    declared = declared_row(cursor.group()) if cursor.peek().key == "(" else None
    row = None
    while cursor:
        keyword = cursor.take()
        if keyword.key in ("BY", ","):
            # A column to partition or cluster by may be called `copy` or `options`.
            cursor.take()
        elif keyword.key == "LIKE":
            declared = emptied(context.script.tables.look_up(read_path(cursor)).row)
        elif keyword.key in ("CLONE", "COPY") or (keyword.key == "AS" and cursor.accept("REPLICA", "OF")):
            row = read_table(read_path(cursor), context)
        elif keyword.key == "OPTIONS":
            context.uses.tables.update(_uris(cursor.group(), context))
        elif keyword.key == "COLUMNS" and declared and cursor.peek().key == "(":
            declared = Row([*declared.entries, *declared_row(cursor.group()).entries])
        elif keyword.key == "AS" and not cursor.accept("OF"):
            row = context.query(cursor.rest())
        elif keyword.key in _STATEMENT_STARTS or keyword.key == "{" or is_query(keyword.inner):
            raise Unreadable("AS or a semicolon is missing.")
    if declared and row and declared.names:
        if row.names and len(row.names) != len(declared.names):
            context.script.tables.trace.faults.add(
                Fault("Its query has another number of columns than it lists.")
            )
        return by_position(declared, row)
    return row or declared or Row([Unlisted()])


def _uris(options: Tokens, context: Context) -> list[str]:
    uris = []
    for option in split(options):
        if token_at(option, 0).key in ("URI", "URIS"):
            listed = from_end(option)
            for each in split(listed.inner) if listed.key == "[" else [option[2:]]:
                uris.append(text_of(each, context.script.texts))
    if any(RUN_TIME_PART in uri for uri in uris):
        context.script.tables.reasons.add("A URI is known only when the script runs.")
    return [uri for uri in uris if "://" in uri and RUN_TIME_PART not in uri]


def _define_function(subject: Subject, cursor: Cursor, context: Context) -> None:
    """Its body may read tables, on which each caller then depends."""
    parameters = names_in(cursor.group())
    is_sql = all(token.key != "LANGUAGE" for token in cursor.until(("AS",)))
    if not is_sql or not cursor.accept("AS"):
        return
    script = context.script
    # A parameter is no table, even if it is passed one.
    own = Context(
        replace(script, variables=set(parameters), contents={}),
        ctes=dict.fromkeys(parameters, Relation(Row([Unlisted()]))),
    )
    if subject.kind == "FUNCTION":
        row = Row([Column("", Value(value_of([cursor.expect("(")], Scope(own)).sources))])
    else:
        row = own.query(cursor.rest())
    script.functions[function_key(list(subject.path))] = Relation(row, own.uses)
    if own.uses.tables and not subject.is_temporary:
        script.tables.share_function(subject.path, Relation(row, own.uses))


def drop(cursor: Cursor, context: Context, place: Place) -> None:
    subject = read_subject(cursor)
    if subject.kind == "TABLE":
        context.script.tables.drop(subject.path, is_certain=place.always_runs)


def alter(cursor: Cursor, context: Context, place: Place) -> None:
    subject, tables = read_subject(cursor), context.script.tables
    if subject.kind != "TABLE":
        return
    path = subject.path
    if cursor.accept("RENAME", "TO"):
        is_temporary = tables.is_of_session(path)
        content = Relation(read_table(path, context), context.uses)
        renamed = (*path[:-1], read_path(cursor)[-1])
        tables.drop(path, is_certain=place.always_runs)
        store(Subject("TABLE", is_temporary, path=renamed), content, context, place)
        return
    row = before = tables.look_up(path).row
    for action in split(cursor.rest()):
        context.spend(row.size)
        row = _altered(row, Cursor(action), path, tables)
    if row is not before:
        tables.reshape(path, row)


def _altered(row: Row, cursor: Cursor, path: Path, tables: Tables) -> Row:
    verb = cursor.take().key
    if not cursor.accept("COLUMN"):
        return row
    _accept_condition(cursor)
    if verb == "ADD":
        added = declared_row(cursor.rest()).without(row.listed)
        for each in added.listed:
            tables.note_altered(path, each, "added")
        return Row([*row.entries, *added.entries])
    name = cursor.name()
    if row.names and name not in row.listed:
        return row
    if verb == "RENAME" and cursor.accept("TO"):
        tables.move_flows(path, name, new := cursor.name())
        tables.note_altered(path, name, "renamed")
        tables.note_altered(path, new, "added")
        return row.replacing({name: Column(new, row.find(name) or Value())})
    if verb == "DROP":
        tables.note_altered(path, name, "dropped")
        return row.without({name})
    if cursor.accept("SET", "DATA", "TYPE"):
        tables.note_altered(path, name, "retyped")
    return row


def load(cursor: Cursor, context: Context, place: Place) -> None:
    cursor.expect("DATA")
    overwrites = cursor.take().key == "OVERWRITE"
    is_temporary = cursor.accept("TEMP", "TABLE") or cursor.accept("TEMPORARY", "TABLE")
    path, tables = read_path(cursor), context.script.tables
    declared = declared_row(cursor.group()) if cursor.peek().key == "(" else None
    cursor.until(("FILES",))
    cursor.expect("FILES")
    content = Relation(declared or Row([Unlisted()]), Uses(set(_uris(cursor.group(), context))))
    starts_afresh = overwrites or not tables.holds(path)
    if starts_afresh and (is_temporary or place.is_removed_later(path)):
        store(Subject("TABLE", is_temporary, path=path), content, context, place)
        return
    if declared and (overwrites or not tables.has_schema(path)):
        tables.reshape(path, declared)
    tables.fill(path, Row(), content.uses)


def export(cursor: Cursor, context: Context, place: Place) -> None:
    """A file has no columns to report, so those that go into it count as used."""
    if not cursor.accept("DATA"):
        return
    cursor.until(("OPTIONS",))
    cursor.expect("OPTIONS")
    uris = _uris(cursor.group(), context)
    cursor.accept("AS")
    context.use_indirectly(context.query(cursor.rest()).as_struct)
    for uri in uris:
        context.script.tables.connect(uri, Row(), context.uses)
