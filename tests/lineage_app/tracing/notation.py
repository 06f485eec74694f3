"""Reads the model-written cases in cases/*.txt.

    == a title
    the SQL, whose last bare query defines the table `out`
    -> source > target: a b>c ~d ?
    ! untraced

`a` flows to `a` and `b` to `c`; `d` is used indirectly; `?` marks a flow as incomplete. The target is `out`
unless given, and a bare name is in acme.d. A line with `!` says which kind of problem is reported.
"""

from dataclasses import dataclass, field
from pathlib import Path

from lineage_app.tracing import Trace, trace_sql

SCHEMAS = {
    "acme.d.abc": ["a", "b", "c"],
    "acme.d.xyz": ["x", "y", "z"],
    "acme.d.orders": ["id", "customer_id", "amount", "status", "ts", "items", "tags"],
    "acme.d.refunds": ["id", "order_id", "amount"],
    "acme.d.customers": ["id", "Name", "country", "address", "address.city", "address.zip"],
    "acme.d.hits_*": ["name", "params"],
}


@dataclass
class Case:
    title: str
    sql: str = ""
    edges: dict[str, list[str]] = field(default_factory=dict)
    problems: set[str] = field(default_factory=set)


def traced(sql: str) -> Trace:
    return trace_sql(sql, project="acme", dataset="d", schemas=SCHEMAS.get, target="acme.d.out")


def edges_of(trace: Trace) -> dict[str, list[str]]:
    edges = {}
    for flow in trace.flows:
        source, target = (name.removeprefix("acme.d.") for name in (flow.source, flow.target))
        words = [one if one == other else f"{one}>{other}" for one, other in flow.columns]
        words += [f"~{name}" for name in flow.indirect] + ([] if flow.is_complete else ["?"])
        edges[source if target == "out" else f"{source} > {target}"] = sorted(words)
    return edges


def _cases_in(file: Path) -> list[Case]:
    cases: list[Case] = []
    for line in file.read_text().splitlines():
        if line.startswith("== "):
            cases.append(Case(f"{file.stem}: {line[3:]}"))
        elif line.startswith("-> "):
            tables, _, words = line[3:].rpartition(":")
            cases[-1].edges[tables] = sorted(words.split())
        elif line.startswith("! "):
            cases[-1].problems.add(line[2:])
        else:
            cases[-1].sql += f"{line}\n"
    return cases


CASES = [case for file in sorted(Path(__file__).with_name("cases").glob("*.txt")) for case in _cases_in(file)]
