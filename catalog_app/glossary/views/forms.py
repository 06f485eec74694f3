from typing import Any

from django import forms
from django.urls import reverse

from catalog_app.glossary.presenters import LABELS, Words, as_text
from catalog_app.glossary.proposals import LONGEST_COMMENT
from catalog_app.glossary.selectors import branches_of
from catalog_app.glossary.validation import LONGEST_NAME
from catalog_app.glossary.workspace import RELATIONS, Workspace
from catalog_app.terms.models import Glossary, Status
from catalog_app.terms.text import STEWARD, contact_text, contacts_in, items_in
from portal.files.forms import encoding_field
from portal.stale_guard import merge

_NAMING = ("category", "replacement", *RELATIONS)


def _lines(rows: int) -> forms.Textarea:
    return forms.Textarea({"rows": rows})


class NodeForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput({"autofocus": True, "maxlength": LONGEST_NAME}))
    definition = forms.CharField(label="Description", required=False, widget=_lines(3))
    version = forms.IntegerField(required=False, widget=forms.HiddenInput)
    # What other nodes were called when the form was opened. They may be renamed before it is sent.
    names = forms.JSONField(required=False, widget=forms.HiddenInput)

    def __init__(
        self, data: Any, glossary: Glossary | None, words: Words, stored: tuple[int, Words] | None = None
    ) -> None:
        """It shows `words` at first, and no field that they lack. `stored` are a node's version and words."""
        version, self._stored = stored or (None, {})
        self._words, self.paths = words, []
        initial: Words = {name: as_text(value) for name, value in words.items()} | {"version": version}
        names = {name: as_text(self._stored[name]) for name in _NAMING if name in self._stored}
        initial["names"] = names or None
        if "contacts" in words:
            initial["contacts"] = "\n".join(map(contact_text, words["contacts"]))
        super().__init__(data, initial=initial)
        for name in (self.fields.keys() & LABELS.keys()) - words.keys():
            del self.fields[name]
        if glossary and "category" in words:
            workspace = Workspace()
            self.paths = [workspace.path(each.category.pk) for each in branches_of(workspace, glossary)]
        self.prepare(glossary)

    def prepare(self, glossary: Glossary | None) -> None:
        pass

    def words(self) -> Words:
        words = {name: value for name, value in self.cleaned_data.items() if name in LABELS}
        names = self.cleaned_data["names"] if isinstance(self.cleaned_data["names"], dict) else {}
        seen = {name: str(names[name]) for name in _NAMING if name in names and name in self._stored}
        words = {name: value for name, value in words.items() if value != seen.get(name)}
        for name in words.keys() & RELATIONS.keys():
            words[name] = self._words[name] if words[name] == self.initial[name] else items_in(words[name])
            if name in seen:
                merged, _ = merge({name: items_in(seen[name])}, {name: words[name]}, self._stored)
                words[name] = merged.get(name, self._stored[name])
        if "contacts" in words:
            is_same = words["contacts"].splitlines() == self.initial["contacts"].splitlines()
            known = self._words["contacts"]
            words["contacts"] = known if is_same else contacts_in(words["contacts"], STEWARD, known)
        return words


class NewGlossaryForm(NodeForm):
    project = forms.ChoiceField(label="Where it lives", required=False)
    location = forms.CharField(required=False, help_text="In Dataplex. Left empty, it is global.")


class CategoryForm(NodeForm):
    category = forms.ChoiceField(label="Inside", required=False)

    def prepare(self, glossary: Glossary | None) -> None:
        top = ("", glossary.name if glossary else "")
        self.fields["category"].choices = [top, *zip(self.paths, self.paths, strict=True)]  # type: ignore[attr-defined]


class TermForm(NodeForm):
    definition = forms.CharField(
        required=False, widget=_lines(3), help_text="One or two sentences. It shows beside linked columns."
    )
    category = forms.CharField(
        required=False, widget=forms.TextInput({"list": "known-categories", "autocomplete": "off"})
    )
    synonyms = forms.CharField(
        required=False, help_text="Other words for it, or other terms, with semicolons between them."
    )
    related = forms.CharField(label=LABELS["related"], required=False)
    contacts = forms.CharField(
        required=False,
        widget=_lines(2),
        help_text="One on each line, as in Steward: Finance data <finance@example.com>",
    )
    overview = forms.CharField(
        required=False, widget=_lines(8), help_text="Markdown: formulas, examples, what it leaves out."
    )
    status = forms.ChoiceField(choices=Status.choices)
    replacement = forms.CharField(
        label=LABELS["replacement"], required=False, help_text="For a deprecated term: what to use instead."
    )
    reason = forms.CharField(
        label="Why",
        required=False,
        max_length=LONGEST_COMMENT,
        widget=_lines(2),
        help_text="For the steward who reviews a proposal.",
    )

    def prepare(self, glossary: Glossary | None) -> None:
        source = f"{reverse('term-options')}?glossary={glossary.pk if glossary else ''}"
        for name in self.fields.keys() & {"synonyms", "related", "replacement"}:
            takes = {} if name == "replacement" else {"data-takes-list": True}
            self.fields[name].widget.attrs |= {"data-suggests": source, "autocomplete": "off", **takes}
        if "status" in self.fields and self.initial["status"] != Status.DRAFT and self.initial["version"]:
            self.fields["status"].choices = Status.choices[1:]  # type: ignore[attr-defined]


class ImportForm(forms.Form):
    file = forms.FileField(label="CSV, TSV or XLSX", allow_empty_file=True)
    encoding = encoding_field()
    glossary = forms.ChoiceField(label="Into")
