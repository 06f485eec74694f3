"""Reads the graph that `dataform compile --json` prints, as a project like dbt's."""

from collections.abc import Iterator
from datetime import UTC, datetime

from lineage_app.dbt.project import DATAFORM, LONGEST_DESCRIPTION, Project, Resource, Test
from lineage_app.json_fields import Fields
from portal.errors import PortalError

_KINDS = {"declarations": "source", "tables": "model", "operations": "model", "assertions": "test"}


def is_graph(document: Fields) -> bool:
    return "projectConfig" in document.values


def read_graph(graph: Fields, name: str) -> Project:
    """A graph says neither what its repository is called nor when it was compiled."""
    project = Project(name, "bigquery", datetime.now(UTC), {}, {}, tool=DATAFORM)
    errors = {
        each.text("fileName"): each.prose("message")[:500]
        for each in reversed(graph.object("graphErrors").objects("compilationErrors"))
    }
    unmatched = dict(errors)
    for part, action in _actions_in(graph):
        key = action.path
        try:
            key, file = _id_of(action.object("target", needed=True)), action.text("fileName")
            if file in errors:
                unmatched.pop(file, None)
                raise PortalError(f"{file} does not compile: {errors[file]}")
            _add_action(project, key, part, action)
        except PortalError as error:
            project.problems[key] = str(error)
    if unmatched:
        # The file's actions are missing, and would look as if they had been deleted.
        file, cause = next(iter(unmatched.items()))
        raise PortalError(f"{file or 'The project'} does not compile: {cause}")
    project.declare_tests()
    return project


def _actions_in(graph: Fields) -> Iterator[tuple[str, Fields]]:
    for part in _KINDS:
        yield from ((part, each) for each in graph.objects(part) if each.values.get("disabled") is not True)


def _relation_of(target: Fields) -> list[str]:
    return [target.text(part, needed=True, most=1000) for part in ("database", "schema", "name")]


def _id_of(target: Fields) -> str:
    return ".".join(_relation_of(target))


def _add_action(project: Project, key: str, part: str, action: Fields) -> None:
    relation, about = _relation_of(action.object("target")), action.object("actionDescriptor")
    parents = [_id_of(each) for each in action.objects("dependencyTargets")]
    if part == "assertions":
        subject = _id_of(own) if (own := action.object("parentAction")) else "".join(parents[-1:])
        project.tests[key] = Test(relation[2], "assertion", "", subject, parents, action.prose("query"))
        return
    is_operation = part == "operations"
    has_table = not is_operation or action.values.get("hasOutput") is True
    project.resources[key] = Resource(
        id=key,
        kind=_KINDS[part],
        name=relation[2],
        model=relation[2],
        relation=relation,
        materialized=(action.text("type") or "table") if has_table else "ephemeral",
        parents=parents,
        sql=";\n".join(action.texts("queries")) if is_operation else _script_of(key, action),
        is_script=True,
        description=about.prose("description").strip()[:LONGEST_DESCRIPTION],
        owner=[],
        tags=sorted(tag[:100] for tag in action.texts("tags"))[:100],
        path=action.text("fileName"),
        url="",
        columns=[
            {
                "name": ".".join(each.texts("path")),
                "type": "",
                "description": each.prose("description").strip()[:LONGEST_DESCRIPTION],
                "tags": each.texts("tags"),
            }
            for each in about.objects("columns")
        ],
    )


def _script_of(table: str, action: Fields) -> str:
    """Returns what Dataform runs. An incremental table has one query for its first run, and one for later."""
    if not (query := action.prose("query").strip()):
        return ""
    statements = [*action.texts("preOps"), f"CREATE OR REPLACE TABLE `{table}` AS {query}"]
    if (later := action.prose("incrementalQuery").strip()) and later != query:
        statements.append(f"INSERT `{table}` {later}")
    return "\n;\n".join([*statements, *action.texts("postOps")])
