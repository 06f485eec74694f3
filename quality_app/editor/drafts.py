"""A change to the rules of a table's scan: tried on its rows, then saved or given as a diff."""

import difflib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone
from sqlglot import exp

from catalog_app.entries.models import Entry
from catalog_app.ownership.permissions import maintains
from lineage_app.graph.cards import top_level
from portal.accounts.models import User
from portal.as_code.yaml_files import as_yaml, documents_in
from portal.audit import log
from portal.errors import NotAllowed, PortalError, StateConflict
from portal.locks import Lock, hold_until_commit
from quality_app.editor import trying
from quality_app.health.columns import columns_in
from quality_app.rows.showing import ask, readable_others
from quality_app.scans.definitions import document_of, open_writes, store_scan
from quality_app.scans.delivery import queue_write
from quality_app.scans.models import Scan
from quality_app.scans.runs import digest_of
from quality_app.scans.scan_files import Wanted, wanted_in
from quality_app.scans.tables import place_of
from quality_app.specs import model, sql
from quality_app.specs.model import Rule, Spec
from quality_app.specs.shapes import QUALITY, Json

SCHEDULES = {"daily": "0 5 * * *", "hourly": "0 * * * *", "on demand": ""}


@dataclass
class Draft:
    entry: Entry
    # None until the table has one.
    scan: Scan | None
    user: User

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

    def _document(self, rules: list[Json], schedule: str = "") -> Json:
        if self.scan:
            document = document_of(self.scan)
            return document | {QUALITY: document[QUALITY] | {"rules": rules}}
        stem = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", self.entry.short_name.lower()))[:40].strip(
            "-"
        )
        name = f"{stem or 'table'}-dq"
        name += f"-{self.entry.pk}" * Scan.objects.live().filter(name=name).exists()
        document = {"name": name, "table": self.entry.table_id}
        # Without write-back, a scan in Dataplex would never run.
        if self.entry.source.is_google and not self.entry.source.write_back:
            document["runner"] = "portal"
        if cron := SCHEDULES.get(schedule):
            document["executionSpec"] = {"trigger": {"schedule": {"cron": cron}}}
        return document | {QUALITY: {"rules": rules}}

    def checked(self, rules: list[Json], schedule: str = "") -> Wanted:
        try:
            [document] = documents_in(json.dumps(self._document(rules, schedule)), "")
            wanted = wanted_in(document)
        except PortalError as error:
            raise PortalError(_without_lines(str(error))) from error
        wanted.warnings = list(map(_without_lines, wanted.warnings))
        return wanted

    def _asked(self, work: Callable[..., Any], definition: Json, action: str) -> Any:
        spec, run = Spec(definition), self.scan.last_run if self.scan else None
        readable_others(spec, self.entry, self.user)
        log.record(
            action,
            self.entry,
            self.entry.label,
            self.user,
            after={"rules": [each.gist for each in spec.rules]},
        )
        start = run.window_start if run else ""
        return ask(place_of(spec, self.entry), work, work, definition, timezone.now(), start)

    def preview(self, rule: Json) -> tuple[Json, list[str]]:
        """On the rows of the last run's window and after. Returns a result and warnings."""
        wanted = self.checked([rule])
        self._check_may_probe(Spec(wanted.definition))
        return self._asked(trying.previewed, wanted.definition, "rule.previewed"), wanted.warnings

    def _check_may_probe(self, spec: Spec) -> None:
        """Counts can give a value away, one guess at a time."""
        others = readable_others(spec, self.entry, self.user)
        sensitive = {top_level(path) for each in (self.entry, *others) for path in each.sensitive_columns}
        for rule in spec.rules if sensitive and not self.user.can_see_sensitive else ():
            words = {top_level(each) for each in columns_in(rule)} | set(re.findall(r"\w+", rule.sql.lower()))
            is_named = words & sensitive or any(f"`{each}`" in rule.sql.lower() for each in sensitive)
            if (is_named or _reads_whole_rows(rule)) and rule.kind not in (model.NON_NULL, model.UNIQUENESS):
                raise NotAllowed(
                    "To try a rule on a sensitive column's values, you need the right to see them."
                )

    def suggestions(self) -> list[Rule]:
        """Those that it lacks. None holds a value of a sensitive column, since rules are for all to read."""
        bare = self.definition | {QUALITY: self.definition[QUALITY] | {"rules": []}}
        found: list[Json] = self._asked(trying.suggested, bare, "rules.suggested")
        present = {
            (each.kind, each.column.lower(), "" if each.column else each.dimension)
            for each in Spec(self.definition).rules
        }
        sensitive = {top_level(each) for each in self.entry.sensitive_columns}
        return [
            rule
            for rule in (Rule.of(each, 0) for each in found)
            if (rule.kind, rule.column.lower(), "" if rule.column else rule.dimension) not in present
            and (
                rule.kind in (model.NON_NULL, model.UNIQUENESS)
                or not sensitive & set(map(top_level, columns_in(rule)))
            )
        ]

    def diff(self, rules: list[Json], schedule: str = "") -> str:
        wanted = self.checked(rules, schedule)
        before = as_yaml({"kind": "scan"} | document_of(self.scan)) if self.scan else ""
        after = as_yaml({"kind": "scan"} | self._document(wanted.definition[QUALITY]["rules"], schedule))
        name = f"{wanted.full_name.rpartition('/')[2]}.yaml"
        return "".join(
            difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{name}", f"b/{name}")
        )

    @transaction.atomic
    def save(self, rules: list[Json], seen: str, schedule: str = "") -> Scan:
        """`seen` is the version that the person started from."""
        hold_until_commit(Lock.CATALOG)
        if self.scan:
            self.scan.refresh_from_db()
        if not self.can_be_saved:
            raise NotAllowed(
                "Only stewards and the table's owners change its rules, and only where no file manages them."
            )
        if seen != self.version:
            raise StateConflict(
                "Somebody has changed these rules meanwhile.", remedy="Look at them, and try again."
            )
        wanted, unsent = self.checked(rules, schedule), open_writes(self.scan).first() if self.scan else None
        if not wanted.is_in_dataplex:
            readable_others(Spec(wanted.definition), self.entry, self.user)
        base = unsent.payload["base"] if unsent else self.scan.definition if self.scan else None
        scan = store_scan(
            wanted.full_name, wanted.definition, source=wanted.source, entry=wanted.entry, actor=self.user
        )
        if wanted.is_in_dataplex:
            queue_write(scan, base, actor=self.user, is_applied=False)
        return scan


def _reads_whole_rows(rule: Rule) -> bool:
    """As TO_JSON_STRING(t) or a UNION of stars does, which reaches a column without naming it."""
    if not rule.sql:
        return False
    tree = sql.of_rule(rule)
    tables = {each.alias_or_name.lower() for each in tree.find_all(exp.Table, exp.Subquery, exp.Unnest)}
    if any(each.name.lower() in {*tables, sql.DATA} for each in tree.find_all(exp.Column, exp.TableColumn)):
        return True
    for star in tree.find_all(exp.Star):
        holder = star.parent.parent if isinstance(star.parent, exp.Column) else star.parent
        if holder is None or isinstance(holder, exp.Count):
            continue
        if not isinstance(holder, exp.Select) or holder.args.get("kind"):
            return True
        if not isinstance(holder.parent, exp.Exists) and holder is not tree:
            return True
    return False


def _without_lines(text: str) -> str:
    return re.sub(r"(^|\n), line \d+:? ?", r"\1", text)
