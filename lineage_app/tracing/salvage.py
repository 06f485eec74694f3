"""Table edges from the tokens of a statement that cannot be read, where they leave no doubt."""

import contextlib
from collections.abc import Iterator

from lineage_app.tracing.definitions import Place, Subject, read_subject, store
from lineage_app.tracing.limits import Unreadable
from lineage_app.tracing.names import Path, read_path
from lineage_app.tracing.scopes import Context
from lineage_app.tracing.shapes import Row, untraceable
from lineage_app.tracing.tables import Relation
from lineage_app.tracing.tokens import Cursor, Tokens, token_at

_CHANGES = ("INSERT", "MERGE", "UPDATE", "DELETE")
_ENDS_OF_FROM = ("SELECT", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "SET", "WHEN", "|>")
_TEMPLATE_SIGNS = ("{", "}", "%", "$")


def salvage(tokens: Tokens, context: Context, place: Place, target: Path) -> None:
    """`target` is the table that the statement defines, if it is a bare query."""
    cursor, tables = Cursor(tokens), context.script.tables
    verb = "" if target else cursor.accept_any("CREATE", *_CHANGES)
    subject = Subject("TABLE", path=target)
    if verb == "CREATE":
        subject = read_subject(cursor)
    elif verb:
        cursor.accept_any("INTO", "FROM")
        subject = Subject("TABLE", path=read_path(cursor))
    if (verb and cursor.peek().key in _TEMPLATE_SIGNS) or _holds_another_statement(cursor):
        return
    for path in _sources(cursor):
        with contextlib.suppress(Unreadable):
            if len(path) > 1 or tables.dataset or tables.holds(path):
                context.use(tables.read(path))
    row = untraceable(context.uses.tables, "The statement that fills a table could not be read.")
    context.use_indirectly(row.as_struct)
    if verb in _CHANGES:
        tables.fill(subject.path, Row(), context.uses)
    elif subject.kind == "TABLE" and subject.path:
        # As if IF NOT EXISTS: what is known here must not replace what was known of the table.
        subject = subject._replace(is_conditional=not subject.is_temporary)
        store(subject, Relation(row, context.uses), context, place)


def _holds_another_statement(cursor: Cursor) -> bool:
    """Detects a missing semicolon, after which the tables may feed another target."""
    tokens, depth, has_query = cursor.tokens, 0, False
    for at in range(cursor.index, len(tokens)):
        key, before = tokens[at].key, token_at(tokens, at - 1).key
        depth += (key == "(") - (key == ")")
        if key in ("CREATE", "EXPORT", *_CHANGES) and before != "THEN":
            return True
        if key == "SELECT" and depth <= 0:
            if has_query and before not in ("ALL", "DISTINCT", "NAME", "CORRESPONDING", "UNION", "|>"):
                return True
            has_query = True
    return False


def _sources(cursor: Cursor) -> Iterator[Path]:
    tokens = cursor.tokens
    ctes = {
        token.name
        for at, token in enumerate(tokens)
        if token_at(tokens, at - 1).key in ("WITH", "RECURSIVE", ",") and token_at(tokens, at + 1).key == "AS"
    }
    # Names that may be a table's alias, and so the start of an array's path.
    aliases = {
        token.name
        for at, token in enumerate(tokens)
        if token.is_name
        and token_at(tokens, at + 1).key not in (".", "-")
        and token_at(tokens, at - 1).key != "."
    }
    # For each open bracket: whether it is EXTRACT's, and whether a FROM clause is being read in it.
    levels = [[False, False]]
    while cursor:
        before, key = cursor.peek(-1).key, cursor.take().key
        if key in ("(", "["):
            levels.append([before in ("EXTRACT", "TRIM", "SUBSTRING"), False])
        elif key in (")", "]") and len(levels) > 1:
            levels.pop()
        elif key in ("FROM", "JOIN", *_ENDS_OF_FROM):
            levels[-1][1] = key in ("FROM", "JOIN") and not levels[-1][0]
        starts_table = key in ("USING", "CLONE") or (levels[-1][1] and key in ("FROM", "JOIN", ","))
        if not starts_table or not cursor.peek().is_name:
            continue
        is_one_token = cursor.peek(1).key != "."
        try:
            path = read_path(cursor)
        except Unreadable:
            continue
        is_local = path[0].lower() in (ctes if len(path) == 1 else () if is_one_token else aliases)
        aliases.add(path[-1].lower())
        if not is_local and cursor.peek().key not in ("(", *_TEMPLATE_SIGNS):
            yield path
