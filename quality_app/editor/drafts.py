"""A change to the rules of a table's scan: tried on its rows, then saved or given as a diff."""

import difflib
import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import maintains
from lineage_app.graph.cards import top_level
from lineage_app.personal_data.propagation import guarded_columns
from portal.accounts.models import User
from portal.accounts.viewer import SYSTEM, Viewer
from portal.audit import log
from portal.db.locks import lock_catalog
from portal.errors import NotAllowed, PortalError
from portal.files.yaml_files import as_yaml, documents_in
from portal.stale_guard import StaleVersion
from quality_app.definitions.apply import check_with_dataplex
from quality_app.definitions.scan_files import Wanted, wanted_in
from quality_app.definitions.services import document_of, open_writes, store_scan
from quality_app.definitions.writeback import queue_write
from quality_app.editor import preview as editor_preview
from quality_app.engine.results import PARTIAL
from quality_app.health.columns import columns_in
from quality_app.rows.services import ask
from quality_app.runs.services import digest_of
from quality_app.scans import dataplex
from quality_app.scans.models import Scan
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.rule_templates import with_templates
from quality_app.scans.tables import place_of
from quality_app.specs import model
from quality_app.specs.model import Rule, Spec
from quality_app.specs.shapes import QUALITY, Json


def key_of_rule(rule: Json) -> str:
    return digest_of(rule).hex


@dataclass
class Draft:
    entry: Entry
    # None until the table has one.
    scan: Scan | None
    user: User
    # A new scan is run by the portal, even where Dataplex could run it.
    runs_here: bool = False

    @property
    def definition(self) -> Json:
        return self.scan.definition if self.scan else {QUALITY: {}}

    @property
    def rules(self) -> list[Json]:
        return self.definition[QUALITY].get("rules", [])

    @property
    def version(self) -> str:
        return digest_of(self.definition).hex

    @property
    def is_managed(self) -> bool:
        return bool(
            self.scan
            and (self.scan.applied or open_writes(self.scan).filter(payload__is_applied=True).exists())
        )

    @property
    def can_be_saved(self) -> bool:
        return not self.is_managed and maintains(self.user, self.entry)

    @functools.cached_property
    def access(self) -> RuleAccess:
        return RuleAccess.for_user(self.entry.table_id, self.user)

    def place_of_rule(self, key: str) -> int | None:
        """Others may have moved the rule since the person opened it. None if they changed or removed it."""
        return next((place for place, rule in enumerate(self.rules) if key_of_rule(rule) == key), None)

    def _document(self, rules: list[Json], cron: str | None = None) -> Json:
        """An empty `cron` means on demand, and None keeps the schedule."""
        document = document_of(self.scan) if self.scan else self._new_document()
        if cron is not None:
            running = {
                key: each for key, each in document.pop("executionSpec", {}).items() if key != "trigger"
            }
            running |= {"trigger": {"schedule": {"cron": cron}}} if cron else {}
            document |= {"executionSpec": running} if running else {}
        return document | {QUALITY: document.pop(QUALITY, {}) | {"rules": rules}}

    def _new_document(self) -> Json:
        stem = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", self.entry.short_name.lower()))[:40].strip(
            "-"
        )
        name = f"{stem or 'table'}-dq"
        name += f"-{self.entry.pk}" if Scan.objects.live().filter(name=name).exists() else ""
        document = {"name": name, "table": self.entry.table_id}
        # Without write-back, a scan in Dataplex would never run. Nor does Dataplex scan all shards.
        if self.entry.source.is_google and (
            self.runs_here or self.entry.is_sharded or not self.entry.source.write_back
        ):
            document["runner"] = "portal"
        return document

    def checked(self, rules: list[Json], cron: str | None = None, *, user: Viewer) -> Wanted:
        try:
            [document] = documents_in(json.dumps(self._document(rules, cron)), "")
            wanted = wanted_in(document, user)
        except PortalError as error:
            raise PortalError(_without_lines(str(error))) from error
        wanted.warnings = list(map(_without_lines, wanted.warnings))
        return wanted

    def _allowed(self, rules: list[Json]) -> Wanted:
        """Checks a scan of these rules alone, under the person's rights."""
        self.access.check(self.definition, [])
        wanted = self.checked(rules, user=self.user)
        self.access.check(wanted.definition, Spec(wanted.definition).rules)
        return wanted

    def _changed(self, rules: list[Json], cron: str | None) -> Wanted:
        """The person answers for the rules that they add, and for all if they change when those run."""
        if added := [each for each in rules if each not in self.rules]:
            self._allowed(added)
        if cron is not None:
            self.access.check(self.definition)
        try:
            return self.checked(rules, cron, user=SYSTEM)
        except PortalError as error:
            raise PortalError(self.access.shown_text(str(error))) from error

    def _asked(self, work: Callable[..., Any], definition: Json, action: str) -> Any:
        definition = with_templates(definition, self.entry.table_id)
        spec, run = Spec(definition), self.scan.runs.filter(row_count__gt=0).first() if self.scan else None
        log.record(
            action,
            self.entry,
            self.entry.label,
            self.user,
            after={"rules": [each.gist for each in spec.rules]},
        )
        start = run.window_start if run else ""
        return ask(
            place_of(spec, self.entry, self.scan.table if self.scan else ""),
            work,
            work,
            definition,
            timezone.now(),
            start,
        )

    def preview(self, rule: Json) -> tuple[Json, list[str]]:
        """It reads from the start of the last window that had rows. Returns a result and warnings."""
        wanted = self._allowed([rule])
        result = self._asked(editor_preview.previewed, wanted.definition, "rule.previewed")
        if wanted.is_in_dataplex and wanted.source.write_back:
            try:
                check_with_dataplex(wanted, dataplex.read_definition(wanted.full_name))
            except PortalError as error:
                if getattr(error, "status", 0) == 400:
                    wanted.warnings.append(
                        self.access.shown_text(f"Dataplex would not take it. {error.detail}")
                    )
        return result, [*wanted.warnings, *([result[PARTIAL]] if PARTIAL in result else [])]

    def suggestions(self) -> list[Rule]:
        """Suggests rules that the draft lacks.

        None holds a value of a sensitive column, since rules are for all to read.
        """
        bare = self.definition | {QUALITY: self.definition[QUALITY] | {"rules": []}}
        self.access.check(bare)
        found: list[Json] = self._asked(editor_preview.suggested, bare, "rules.suggested")
        present = {
            (each.kind, each.column.lower(), "" if each.column else each.dimension)
            for each in Spec(self.definition).rules
        }
        sensitive = guarded_columns(self.entry)
        return [
            rule
            for rule in (Rule.of(each, 0) for each in found)
            if (rule.kind, rule.column.lower(), "" if rule.column else rule.dimension) not in present
            and (
                rule.kind in (model.NON_NULL, model.UNIQUENESS)
                or not sensitive & set(map(top_level, columns_in(rule)))
            )
        ]

    def diff(self, rules: list[Json], cron: str | None = None) -> str:
        wanted = self._changed(rules, cron)
        before = (
            as_yaml({"kind": "scan"} | self.access.shown_json(document_of(self.scan))) if self.scan else ""
        )
        changed = self._document(wanted.definition[QUALITY]["rules"], cron)
        after = as_yaml({"kind": "scan"} | self.access.shown_json(changed))
        name = f"{wanted.full_name.rpartition('/')[2]}.yaml"
        return "".join(
            difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{name}", f"b/{name}")
        )

    @transaction.atomic
    def save(self, rules: list[Json], seen: str, cron: str | None = None) -> Scan:
        """`seen` is the version that the person started from."""
        lock_catalog()
        if self.scan:
            self.scan.refresh_from_db()
        if not self.can_be_saved:
            raise NotAllowed(
                "Only stewards and the table's owners change its rules, and only where no file manages them."
            )
        if seen != self.version:
            raise StaleVersion("Look at the rules, and save again. What you typed is kept.")
        wanted, unsent = self._changed(rules, cron), open_writes(self.scan).first() if self.scan else None
        base = unsent.payload["base"] if unsent else self.scan.definition if self.scan else None
        scan = store_scan(
            wanted.full_name, wanted.definition, source=wanted.source, entry=wanted.entry, actor=self.user
        )
        if wanted.is_in_dataplex:
            queue_write(scan, base, actor=self.user, is_applied=False)
        return scan


def _without_lines(text: str) -> str:
    return re.sub(r"(^|\n), line \d+:? ?", r"\1", text)
