"""What a scan file asks for: its table, who runs it, and its name there."""

from dataclasses import dataclass, replace

from catalog_app.aspects.current import aspects_of, system_data
from catalog_app.discovery.schema import Field, Schema
from catalog_app.entries.columns import columns_of
from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import Entry
from catalog_app.entries.names import shard_prefix
from portal.accounts.viewer import SYSTEM, Viewer
from portal.errors import PortalError
from portal.files.yaml_files import Located
from portal.sources.models import Source
from quality_app.definitions.services import resource_of
from quality_app.engine.bigquery import table_id_of
from quality_app.engine.scans import check_runs_here
from quality_app.scans import dataplex, rule_templates, tables
from quality_app.specs.lint import lint
from quality_app.specs.model import Spec
from quality_app.specs.reader import scan_in
from quality_app.specs.shapes import PROFILE, QUALITY, Json, canonical


@dataclass
class Wanted:
    full_name: str
    definition: Json
    source: Source
    entry: Entry | None
    warnings: list[str]

    @property
    def is_in_dataplex(self) -> bool:
        return "/" in self.full_name


def wanted_in(document: Located, user: Viewer) -> Wanted:
    """A person's rules may read only tables that they see in the catalog."""
    scan = scan_in(document)
    named = dataplex.SCAN_NAME.fullmatch(dataplex.with_project_id(scan.get("name", "")))
    name = named[3] if named else scan.get("name", "")
    if not dataplex.SCAN_ID.fullmatch(name):
        rule = "of at most 63 lower-case letters, digits and hyphens, such as orders-dq"
        raise scan.error(f"A saved scan needs a name {rule}.", "name")
    if named:
        scan.setdefault("project", named[1])
        scan.setdefault("location", named[2])
    definition, entry = canonical(scan), _entry_for(scan)
    if entry:
        rule_templates.fetch_unknown(definition)
    if user.person and entry:
        tables.other_entries(Spec(rule_templates.with_templates(scan, entry.table_id)), entry, user)
    _spell_out_results_table(scan, definition)
    is_of_files = entry is not None and entry.source.kind == Source.Kind.FILES
    if is_of_files and scan.get("runner") == "DATAPLEX":
        raise scan.error("Dataplex cannot read a table in the portal's folders.", "runner")
    findings = list(lint(scan, _schema_of(entry)))
    warnings = [each.text for each in findings]
    if is_of_files or scan.get("runner") == "PORTAL":
        return _for_the_portal(scan, name, definition, entry, warnings)
    if refused := [each.text for each in findings if each.is_refused]:
        raise PortalError("\n".join(refused))
    return _for_dataplex(scan, name, definition, entry, warnings)


def _written_table(scan: Located) -> str:
    return dataplex.with_project_id(scan.get("table") or scan.get("data", {}).get("resource", ""))


def _entry_for(scan: Located) -> Entry | None:
    """Finds the scan's table. Returns None for an entity, or a BigQuery table that is not mirrored."""
    if "table" in scan and scan.get("data"):
        raise scan.error("Give only one of table and data.", "data")
    if not (written := _written_table(scan)):
        if scan.get("data"):
            return None
        raise scan.error("A saved scan needs a table, such as `table: project.dataset.orders`.")
    found = entry_for_each(Entry.objects.live().tables().select_related("source"), [written])[written]
    if isinstance(found, Entry):
        return found
    try:
        project = table_id_of(written)[0]
    except PortalError:
        project = None
    if project is None or Source.objects.filter(name=project, kind=Source.Kind.FILES).exists():
        raise scan.error(str(found), "table")
    return None


def _schema_of(entry: Entry | None) -> Schema:
    columns = columns_of(system_data(aspects_of(entry), "schema")) if entry else []
    return tuple(Field(each.path, each.data_type) for each in columns)


def _spell_out_results_table(scan: Located, definition: Json) -> None:
    if written := Spec(definition).results_table:
        export = (definition.get(QUALITY) or definition[PROFILE])["postScanActions"]["bigqueryExport"]
        try:
            export["resultsTable"] = resource_of(table_id_of(written))
        except PortalError as error:
            raise (scan.get(QUALITY) or scan[PROFILE]).error(str(error), "postScanActions") from error


def _for_the_portal(
    scan: Located, name: str, definition: Json, entry: Entry | None, warnings: list[str]
) -> Wanted:
    if entry is None:
        cause = (
            f"The portal scans the tables in its catalog, which has no {_written_table(scan) or 'entities'}."
        )
        raise scan.error(cause, "table")
    if entry.is_sharded and shard_prefix(written := _written_table(scan)) and not written.endswith("*"):
        remedy = "To check some of them, add a rowFilter on _TABLE_SUFFIX."
        raise scan.error(f"The portal scans all shards, as {entry.table_id}. {remedy}", "table")
    spec = Spec(scan)
    spec.rules = [
        replace(each, body=rule_templates.resolved_rule(each.body, entry.table_id, each))
        for each in spec.rules
    ]
    check_runs_here(spec)
    tables.check_can_be_read(entry)
    tables.other_entries(spec, entry, SYSTEM)
    definition.pop("data", None)
    if "executionIdentity" in definition:
        warnings.append(str(scan.error("The portal runs a scan as itself.", "executionIdentity")))
    if "notificationReport" in spec.settings.get("postScanActions", {}):
        written = scan[QUALITY]["postScanActions"]
        warnings.append(str(written.error("Only Dataplex sends this report.", "notificationReport")))
    return Wanted(name, definition, entry.source, entry, warnings)


def _for_dataplex(
    scan: Located, name: str, definition: Json, entry: Entry | None, warnings: list[str]
) -> Wanted:
    if entry and not entry.is_in_bigquery:
        raise scan.error(f"{entry.label} is not in BigQuery. Name an entity with data.entity.", "table")
    if entity := definition.get("data", {}).get("entity"):
        definition["data"] = {"entity": (entity := dataplex.with_project_id(entity))}
        _, project, _, location, *_ = [*entity.split("/"), "", "", ""]
    else:
        table_id = table_id_of(entry.table_id if entry and not entry.is_sharded else _written_table(scan))
        if table_id[2].endswith("*"):
            raise scan.error("Dataplex scans one shard. Name it, or add `runner: portal` for all.", "table")
        definition["data"] = {"resource": resource_of(table_id)}
        project, location = table_id[0], entry.location if entry else ""
    project = dataplex.with_project_id(f"projects/{scan.get('project', project)}/").split("/")[1]
    source = Source.objects.filter(name=project, kind=Source.Kind.GOOGLE).first()
    if source is None:
        cause = f"{project} is not a Google source. `portal source add-google {project}` adds it."
        raise scan.error(cause, "project" if "project" in scan else "table")
    full_name = f"projects/{project}/locations/{scan.get('location', location).lower()}/dataScans/{name}"
    if not dataplex.SCAN_NAME.fullmatch(full_name):
        raise scan.error("It needs the location of its table, such as `location: europe-west1`.", "location")
    return Wanted(full_name, canonical(definition), source, entry, warnings)
