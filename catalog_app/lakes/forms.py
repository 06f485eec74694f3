from typing import Any

from django import forms
from django.http import QueryDict

from catalog_app.discovery.readings import COMMA, DAY_FIRST, MONTH_FIRST, POINT
from catalog_app.discovery.schema import schema_text
from catalog_app.discovery.settings import DEFAULT_SCHEDULE
from catalog_app.lakes.models import Entity, Zone
from portal.files import quotations
from portal.forms import ChangeForm

LABELS = {
    "enabled": "Discovery",
    "schedule": "Schedule",
    "include": "Include",
    "exclude": "Exclude",
    "delimiter": "CSV delimiter",
    "header_rows": "CSV header rows",
    "encoding": "Encoding",
    "infer_types": "Type inference",
    "date_order": "Dates such as 01/02/2026",
    "decimal_mark": "Decimal mark in numbers such as 1.234",
    "quoting": "CSV quoting",
}
_CODE = {"spellcheck": "false", "class": "mono"}
_UNSET = ("", "Not set")


def _switch(name: str, help_text: str = "") -> forms.Field:
    choices = [_UNSET, ("True", "On"), ("False", "Off")]
    return forms.TypedChoiceField(
        label=LABELS[name],
        required=False,
        choices=choices,
        coerce="True".__eq__,
        empty_value=None,
        help_text=help_text,
    )


def _text(name: str, help_text: str, rows: int = 0) -> forms.Field:
    widget = forms.Textarea(_CODE | {"rows": rows}) if rows else forms.TextInput(_CODE)
    return forms.CharField(label=LABELS[name], required=False, widget=widget, help_text=help_text)


def _choice(name: str, choices: dict[str, str]) -> forms.Field:
    return forms.ChoiceField(label=LABELS[name], required=False, choices=[_UNSET, *choices.items()])


class SettingsForm(ChangeForm):
    enabled = _switch("enabled")
    schedule = _text("schedule", f"Cron, in UTC unless it starts with CRON_TZ=. Usually {DEFAULT_SCHEDULE}")
    include = _text("include", "A glob on each line, such as **/orders/*", rows=2)
    exclude = _text("exclude", "It wins over Include.", rows=2)
    delimiter = _text("delimiter", "One character, or tab.")
    header_rows = forms.IntegerField(
        label=LABELS["header_rows"],
        required=False,
        help_text="The rows above the data. The last has the names.",
    )
    encoding = _text("encoding", "Of files without a byte-order mark, such as windows-1252. Usually utf-8.")
    infer_types = _switch("infer_types", "Off, every column of a CSV or JSON file is a STRING.")
    date_order = _choice("date_order", {DAY_FIRST: "Day first", MONTH_FIRST: "Month first"})
    decimal_mark = _choice("decimal_mark", {POINT: "Point", COMMA: "Comma"})
    quoting = _choice(
        "quoting",
        {
            quotations.DOUBLE: "A mark inside a cell is doubled",
            quotations.BACKSLASH: "A backslash escapes a mark",
            quotations.NONE: "None: every mark is text",
        },
    )

    def __init__(self, data: Any, settings: dict[str, Any]) -> None:
        initial = settings | {name: "\n".join(settings.get(name, ())) for name in ("include", "exclude")}
        initial["delimiter"] = {"\t": "tab", " ": "space"}.get(given := settings.get("delimiter", ""), given)
        super().__init__(data, initial=initial)

    def changes(self) -> dict[str, Any]:
        return self.cleaned_data | {
            name: self.cleaned_data[name].splitlines() for name in ("include", "exclude")
        }


class ZoneForm(SettingsForm):
    type = forms.ChoiceField(
        choices=Zone.Type.choices,
        help_text="A curated zone holds only Parquet, Avro and ORC, in key=value folders.",
    )
    field_order = ["type"]


class FolderForm(forms.Form):
    path = forms.CharField(
        label="Folder",
        help_text="Its path on the portal's server.",
        widget=forms.TextInput(_CODE | {"autofocus": True}),
    )
    name = forms.CharField(help_text="Its tables are called name.zone.table.", widget=forms.TextInput(_CODE))


class EntityForm(ChangeForm):
    name = forms.CharField(
        required=False, widget=forms.TextInput(_CODE), help_text="Left empty, discovery names it."
    )
    schema = forms.CharField(
        required=False,
        widget=forms.Textarea(_CODE | {"rows": 6}),
        help_text="A name and a BigQuery type on each line. Left empty, it follows the files.",
    )

    def __init__(self, entity: Entity, given: QueryDict | None = None) -> None:
        schema = schema_text(entity.schema) if entity.user_schema else ""
        super().__init__(given, initial={"name": entity.user_name, "schema": schema})
