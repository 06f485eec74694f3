"""Fills in a rule template. Its parameters are SQL, so the result is checked like any assertion."""

import re

from portal.errors import PortalError
from quality_app.specs.model import Rule
from quality_app.specs.shapes import Json

_PLACEHOLDER = re.compile(r"\$\$|(?P<quoted>`?)\$\{(?P<function>\w+)\((?P<name>[^)]*)\)\}")


def resolved_sql(template: Json, rule: Rule, table_id: str) -> str:
    """`template` is the data of a data-quality-rule-template aspect. ${data()} stays as it is."""
    from sqlglot import exp

    queries = template.get("sqlCollection")
    if not (isinstance(queries, list) and len(queries) == 1 and isinstance(queries[0], dict)):
        raise PortalError("Its template does not have exactly one query.")
    for capability, key in (("THRESHOLD", "threshold"), ("IGNORE_NULL", "ignoreNull")):
        if key in rule.body and capability not in template.get("capabilities", []):
            raise PortalError(f"Its template takes no {key}.")
    parts = rule.column.strip("`").split(".")
    column = ".".join(exp.to_identifier(each).sql("bigquery") for each in parts) if rule.column else ""
    values = dict(zip(("project", "dataset", "table"), table_id.rsplit(".", 2), strict=False)) | {
        "data": "${data()}"
    }

    def filled(found: re.Match[str]) -> str:
        if found[0] == "$$":
            return "$"
        if found["function"] == "param":
            return found["quoted"] + _parameter(template, rule, found["name"].strip())
        if found["function"] == "column":
            if not column:
                raise PortalError("Its template needs a column.")
            return f"`{rule.column.strip('`')}" if found["quoted"] else column
        if found["function"] not in values:
            raise PortalError(f"Its template has {found[0][:80]}, which is not known.")
        return found["quoted"] + values[found["function"]]

    text = str(queries[0].get("query", "")).replace("`${data()}`", "${data()}")
    return _PLACEHOLDER.sub(filled, text).strip().removesuffix(";")


def _parameter(template: Json, rule: Rule, name: str) -> str:
    given = rule.terms.get("values", {}).get(name, {}).get("value")
    declared = (template.get("inputParameters") or {}).get(name) or {}
    if (value := given or declared.get("defaultValue")) is None:
        raise PortalError(f"Its template needs a value for {name[:80]}.")
    return str(value)
