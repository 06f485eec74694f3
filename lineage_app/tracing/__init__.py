"""Table and column lineage from GoogleSQL. Imports no Django.

A script is cut into statements and clauses by its tokens, sqlglot parses the expressions in them,
and names are resolved by BigQuery's rules.
"""

from lineage_app.tracing.redaction import redact
from lineage_app.tracing.results import Flow, Problem, Schemas, Trace
from lineage_app.tracing.tracer import trace_scripts, trace_sql

__all__ = ["Flow", "Problem", "Schemas", "Trace", "redact", "trace_scripts", "trace_sql"]
