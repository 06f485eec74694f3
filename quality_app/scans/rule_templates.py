"""Finds the templates that rules refer to: in the catalog, or among those fetched from other projects."""

import contextlib

from catalog_app.aspects.current import aspects_of, system_data
from catalog_app.entries.models import Entry
from catalog_app.entries.names import EntryName, key_of, system_type
from catalog_app.entries.project_numbers import project_ids
from catalog_app.mirror.dataplex import read_entry
from portal.errors import PortalError
from portal.google.errors import GoogleRefusal
from portal.sources.models import Source
from quality_app.scans.models import FetchedTemplate
from quality_app.specs.model import TEMPLATE, Rule
from quality_app.specs.shapes import QUALITY, Json
from quality_app.specs.templates import resolved_sql

TEMPLATE_ASPECT = "data-quality-rule-template"


def _spelt_out(name: str) -> str:
    parsed = EntryName.parse(name)
    return str(parsed.with_project_id(project_ids())) if parsed else name


def entry_of_template(name: str) -> Entry | None:
    return Entry.objects.live().filter(name_key=key_of(_spelt_out(name))).first()


def template_named(name: str) -> Json:
    """Returns nothing for a template that is not known."""
    if entry := entry_of_template(name):
        return system_data(aspects_of(entry), TEMPLATE_ASPECT)
    return FetchedTemplate.objects.filter(pk=key_of(name)).values_list("data", flat=True).first() or {}


def fetch_unknown(definition: Json) -> None:
    """Asks Dataplex for the templates of a scan that the catalog does not have."""
    names = {each[TEMPLATE].get("name", "") for each in _rules_of(definition) if TEMPLATE in each}
    if names and Source.objects.filter(kind=Source.Kind.GOOGLE).exists():
        for name in (each for each in sorted(names) if EntryName.parse(each) and not entry_of_template(each)):
            with contextlib.suppress(GoogleRefusal):
                if (snapshot := read_entry(name)) and (
                    data := snapshot.data_of(system_type(TEMPLATE_ASPECT))
                ):
                    FetchedTemplate.objects.update_or_create(pk=key_of(name), defaults={"data": data})


def _rules_of(definition: Json) -> list[Json]:
    return definition.get(QUALITY, {}).get("rules", [])


def resolved_rule(body: Json, table_id: str, to_blame: Rule | None = None) -> Json:
    """Adds the SQL to a rule whose template is known. A misfit raises only if `to_blame` is given."""
    if TEMPLATE not in body or not (template := template_named(body[TEMPLATE].get("name", ""))):
        return body
    try:
        return body | {
            TEMPLATE: body[TEMPLATE] | {"resolvedSql": resolved_sql(template, Rule(body, ""), table_id)}
        }
    except PortalError as error:
        if to_blame and not to_blame.is_suspended:
            raise to_blame.error(error) from error
        return body


def with_templates(definition: Json, table_id: str) -> Json:
    if not any(TEMPLATE in each for each in _rules_of(definition)):
        return definition
    rules = [resolved_rule(each, table_id) for each in _rules_of(definition)]
    return {**definition, QUALITY: {**definition[QUALITY], "rules": rules}}
