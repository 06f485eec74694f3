from typing import Any

from django import forms

from portal.cron import checked_schedule, in_words
from portal.errors import PortalError
from quality_app.scans.models import Scan
from quality_app.specs import model
from quality_app.specs.lint import DIMENSIONS
from quality_app.specs.model import Rule
from quality_app.specs.shapes import RULE_KINDS, Json

_KINDS = {
    model.NON_NULL: "Is not NULL",
    model.UNIQUENESS: "Is unique",
    model.RANGE: "Lies in a range",
    model.SET: "Is one of some values",
    model.REGEX: "Matches a pattern",
    model.ROW_CONDITION: "Each row meets a condition",
    model.STATISTIC: "A statistic lies in a range",
    model.TABLE_CONDITION: "The table meets a condition",
    model.ASSERTION: "A query returns no row",
}
_OWN = ("name", "description", "column", "dimension", "threshold", "ignoreNull")
_NEEDS = {
    "column": (*model.COLUMN_KINDS, model.ROW_CONDITION),
    "threshold": model.ROW_KINDS,
    "ignoreNull": model.NULL_AWARE_KINDS,
}
_LINES: Any = forms.Textarea({"rows": 3, "class": "mono", "spellcheck": "false"})


class RuleForm(forms.Form):
    """Its fields are named as a rule's keys are. The reader of specs checks them."""

    kind = forms.ChoiceField(label="The rule", choices=list(_KINDS.items()))
    column = forms.CharField(widget=forms.Select)
    statistic = forms.ChoiceField(choices=[(each, each.capitalize()) for each in ("MEAN", "MIN", "MAX")])
    minValue = forms.CharField(label="At least")
    maxValue = forms.CharField(label="At most")
    values = forms.CharField(widget=_LINES, help_text="One on each line.", strip=False)
    regex = forms.CharField(label="Pattern", help_text="RE2. Use ^ and $ for the whole value.", strip=False)
    sqlExpression = forms.CharField(label="Condition", widget=_LINES, help_text="GoogleSQL.")
    sqlStatement = forms.CharField(
        label="Query", widget=_LINES, help_text="GoogleSQL. The table is ${data()}."
    )
    threshold = forms.CharField(help_text="The share of rows that must pass, such as 0.99. Empty is all.")
    ignoreNull = forms.BooleanField(label="Leave out rows where it is NULL")
    dimension = forms.CharField(widget=forms.Select)
    name = forms.CharField(help_text="Letters, digits and hyphens.")
    description = forms.CharField(help_text="What goes wrong if it fails, for whoever is paged.")

    def __init__(self, data: Any, columns: list[str], rule: Json) -> None:
        self._rule, known = rule, Rule(rule, "")
        initial = {
            **rule,
            **known.terms,
            "kind": known.kind,
            "values": "\n".join(known.terms.get("values", [])),
        }
        super().__init__(data, initial=initial, auto_id="rule-%s")
        for name, field in self.fields.items():
            field.required = name == "kind"
        for name, choices in (
            ("column", [*columns, known.column]),
            ("dimension", [*DIMENSIONS, known.dimension]),
        ):
            self.fields[name].widget.choices = [(each, each) for each in dict.fromkeys(["", *choices])]

    def laid_out(self) -> list[tuple[Any, str]]:
        """Returns each field with the kinds of rule that use it."""
        return [(field, " ".join(kind for kind in _KINDS if _uses(kind, field.name))) for field in self]

    def has_input(self) -> bool:
        """Says whether the person has typed something that the form did not start with."""
        return self.is_bound and bool(set(self.changed_data) - {"kind", "statistic"})

    def rule(self) -> Json:
        """It keeps what the form has no field for."""
        given, kind, before = self.cleaned_data, self.cleaned_data["kind"], Rule(self._rule, "")
        given = given | {"values": [each for each in given["values"].splitlines() if each]}
        terms = {key: each for key, each in before.terms.items() if before.kind == kind and key not in given}
        terms |= {key: given[key] for key in RULE_KINDS[kind] if given.get(key)}
        kept = {key: each for key, each in self._rule.items() if key not in (*_OWN, *RULE_KINDS)}
        return {key: given[key] for key in _OWN if given[key] and _uses(kind, key)} | kept | {kind: terms}


def _uses(kind: str, field: str) -> bool:
    return kind in _NEEDS[field] if field in _NEEDS else field in (*_OWN, "kind", *RULE_KINDS[kind])


SCHEDULES = {"daily": "0 5 * * *", "hourly": "0 * * * *", "weekdays": "0 5 * * 1-5", "on demand": ""}
_OWN_SCHEDULE = "cron"


class ScheduleForm(forms.Form):
    schedule = forms.ChoiceField(label="When it runs", required=False)
    cron = forms.CharField(
        label="Cron schedule",
        required=False,
        help_text="For another time, such as 30 6 * * 1, or CRON_TZ=Europe/Paris 0 7 * * *.",
    )

    def __init__(self, data: Any, scan: Scan | None) -> None:
        super().__init__(data, auto_id="rule-%s")
        choices = [(name, in_words(cron) if cron else "On demand") for name, cron in SCHEDULES.items()]
        kept = [("", f"As now: {scan.schedule_in_words}")] if scan else []
        self.fields["schedule"].choices = [*kept, *choices, (_OWN_SCHEDULE, "Another time")]  # type: ignore[attr-defined]

    def chosen_cron(self) -> str | None:
        """It is empty for on demand, and None keeps the schedule."""
        if not self.is_valid():
            raise PortalError("Choose one of the schedules.")
        if self.cleaned_data["schedule"] != _OWN_SCHEDULE:
            return SCHEDULES.get(self.cleaned_data["schedule"])
        try:
            return checked_schedule(self.cleaned_data["cron"])
        except ValueError as error:
            raise PortalError(str(error)) from error
