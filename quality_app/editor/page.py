"""The rule editor's page. It is one form, so each button brings back all that was typed and ticked."""

import json
from typing import Any

from django.http import QueryDict

from lineage_app.graph.cards import column_names
from portal.errors import NotAllowed, PortalError, StateConflict
from portal.files.yaml_files import documents_in
from portal.stale_guard import StaleVersion
from quality_app import reports
from quality_app.editor.drafts import Draft, key_of_rule
from quality_app.editor.forms import RuleForm, ScheduleForm
from quality_app.specs.model import Rule, Spec
from quality_app.specs.reader import scan_in
from quality_app.specs.shapes import QUALITY, Json, canonical

_SAVING_ACTIONS = ("save", "remove", "add", "schedule")


class EditorPage:
    """The hidden field `seen` has the version of the rules that the person saw, and the rule being edited."""

    def __init__(self, draft: Draft, given: QueryDict, number: int, column: str) -> None:
        """`number` counts rules from 1, and says which one to open."""
        self.draft, self.given = draft, given
        self.action = "use" if "use" in given else given.get("action", "")
        self.version, _, key = given.get("seen", draft.version).partition(".")
        if given:
            self.place = draft.place_of_rule(key)
        else:
            self.place = number - 1 if 0 < number <= len(draft.rules) else None
        self.lost_key = key if self.place is None else ""
        self.ticked, self.offered = given.getlist("suggestion"), list[Json]()
        self.outcome: dict[str, Any] = {}
        if self.place is not None and draft.access.shown_json(self._opened_rule()) != self._opened_rule():
            self.place = None
            self.outcome["problem"] = "That rule names a table that you may not see, so you cannot change it."
        self._fill_form(self._opened_rule() or {"column": column}, given if "kind" in given else None)
        self.schedule_form = ScheduleForm(given or None, draft.scan)

    def _opened_rule(self) -> Json:
        return {} if self.place is None else self.draft.rules[self.place]

    def _fill_form(self, rule: Json, typed: QueryDict | None = None) -> None:
        self.form = RuleForm(typed, column_names(self.draft.entry.pk), rule)

    def act(self) -> bool:
        """Does what the pressed button asks. Returns whether the rules were saved."""
        try:
            if offered := self.given.get("offered"):
                self.offered = _rules_in(offered)
            if self.action == "suggest":
                self.offered = [each.body for each in self.draft.suggestions()]
            elif self.action == "use":
                self.place, self.lost_key = None, ""
                self._fill_form(_rules_in(f"[{self.given['use']}]")[0])
            elif self.action == "preview" and self.form.is_valid():
                self._preview()
            elif self.action in _SAVING_ACTIONS and (self.action != "save" or self.form.is_valid()):
                return self._save()
        except PortalError as error:
            self.outcome["problem"] = str(error)
        return False

    def _preview(self) -> None:
        result, warnings = self.draft.preview(self.form.rule())
        line, window = reports.rule_lines(result)[0], reports.window_text(result)
        self.outcome |= {"preview": line, "window": window, "warnings": warnings}

    def _wanted_rules(self) -> list[Json]:
        rules = list(self.draft.rules)
        if self.action == "add":
            if not self.ticked:
                raise PortalError("Tick at least one suggestion.")
            return rules + [each for each in _rules_in(f"[{','.join(self.ticked)}]") if each not in rules]
        if self.action in ("save", "remove"):
            place = len(rules) if self.place is None else self.place
            rules[place : place + 1] = [self.form.rule()] if self.action == "save" else []
        return rules

    def _save(self) -> bool:
        if "problem" in self.outcome:
            raise NotAllowed(self.outcome["problem"])
        if self.lost_key and self.action in ("save", "remove"):
            self.version, self.lost_key = self.draft.version, ""
            raise StaleVersion(
                "The rule that you opened is changed or gone. "
                "What you typed is kept, and saving again adds it as a new rule."
            )
        rules, cron = self._wanted_rules(), self.schedule_form.chosen_cron()
        if not self.draft.can_be_saved:
            self.outcome["diff"] = self.draft.diff(rules, cron)
            return False
        key = key_of_rule(self._opened_rule())
        try:
            self.draft.scan = self.draft.save(rules, self.version, cron)
        except StateConflict:
            # The page now shows the others' changes, so the next press goes through.
            self.version, self.place = self.draft.version, self.draft.place_of_rule(key)
            raise
        self._clear_what_was_saved()
        return True

    def _clear_what_was_saved(self) -> None:
        self.version, self.schedule_form = self.draft.version, ScheduleForm(None, self.draft.scan)
        names = {each.get("name") for each in self.draft.rules} - {None}
        self.offered = [each for each in self.offered if each.get("name") not in names]
        self.ticked = [text for text in map(json.dumps, self.offered) if text in self.ticked]
        if self.action in ("save", "remove"):
            self.place = None
            self._fill_form({})

    @property
    def has_unsaved_work(self) -> bool:
        return bool(self.ticked) or self.form.has_input()

    def context(self) -> dict[str, Any]:
        draft = self.draft
        key = self.lost_key if self.place is None else key_of_rule(self._opened_rule())
        return self.outcome | {
            "entry": draft.entry,
            "scan": draft.scan,
            "draft": draft,
            "action": self.action,
            "place": self.place,
            "seen": f"{self.version}.{key}".rstrip("."),
            "form": self.form,
            "schedule_form": self.schedule_form,
            "rules": Spec(draft.access.shown_json(draft.definition)).rules,
            "suggestions": [(Rule(each, ""), json.dumps(each)) for each in self.offered],
            "offered": json.dumps(self.offered),
            "ticked": self.ticked,
            "is_free": not draft.entry.source.is_google,
        }


def _rules_in(listed: str) -> list[Json]:
    """Suggestions come back as they were sent, in a JSON list, and are checked like any rule."""
    documents = documents_in(f'{{"rules": {listed}}}', "The suggestions")
    return canonical(scan_in(documents[0])).get(QUALITY, {}).get("rules", [{}])
