"""Which columns of a result a reader may see. Whatever cannot be shown to be harmless is masked."""

from sqlglot import exp

from catalog_app.entries.models import Entry
from lineage_app.graph.cards import column_names, top_level
from lineage_app.graph.lookup import catalog_schemas
from lineage_app.personal_data.propagation import guarded_columns
from lineage_app.tracing import trace_sql
from quality_app.rows.queries import Question, observed_parts, observing
from quality_app.specs import sql
from quality_app.specs.model import Rule

_RESULT = "portal.result.rows"


def open_columns(question: Question, entry: Entry, others: list[Entry]) -> set[str] | None:
    """Returns the columns that need no mask, in lower case.

    None if no table that it reads has sensitive data. A record goes with its members.
    """
    sensitive = {each.table_id: guarded_columns(each) for each in (entry, *others)}
    if not any(sensitive.values()):
        return None
    rule = Rule(question.rule, "")
    if rule.is_by_row and not question.given_sql:
        # A column that the catalog has not seen may be sensitive too.
        return {top_level(path) for path in column_names(entry.pk)} - sensitive[entry.table_id]
    counts = set()
    if question.is_aggregate:
        parts = observed_parts(rule)
        counts = {
            f"observed_{place}"
            for place, each in enumerate(parts)
            if isinstance(each, exp.Count | exp.CountIf)
        }
        query: exp.Query = observing(parts)
    else:
        query = sql.query(question.given_sql or (rule.sql if rule.is_a_query else ""))
    return counts | _traced_as_harmless(query, entry, sensitive)


def _traced_as_harmless(query: exp.Query, entry: Entry, sensitive: dict[str, set[str]]) -> set[str]:
    project, dataset, table = entry.table_id.rsplit(".", 2)
    own = exp.table_(table, dataset, project, quoted=True).sql("bigquery")
    text = f"WITH {sql.DATA} AS (SELECT * FROM {own}) SELECT * FROM ({query.sql('bigquery')})"
    trace = trace_sql(text, project=project, dataset=dataset, schemas=catalog_schemas(), target=_RESULT)
    names = [each.lower() for each in trace.written.get(_RESULT, [])]
    is_clear = not (trace.unparsed or trace.untraced) and all(each.is_complete for each in trace.flows)
    if not is_clear or len(set(names)) < len(names):
        return set()
    harmless, schemas = set(names), catalog_schemas()
    for flow in trace.flows:
        known = {top_level(each) for each in schemas(flow.source) or ()}
        # Shards go by one name, which is no table's id.
        marked = sensitive.get(flow.source, set().union(*sensitive.values()))
        harmless -= {target for source, target in flow.columns if source in marked or source not in known}
    return harmless
