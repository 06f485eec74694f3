"""Aspect type templates: building them, and checking data against them as Dataplex does."""

import re

from tests.google_stand_in.errors import Refusal


def field(name, kind="string", *, required=False, values=(), items=None, fields=(), string_type=None):
    built = {"name": name, "type": kind}
    if required:
        built["constraints"] = {"required": True}
    if values:
        built["enumValues"] = [{"index": index, "name": value} for index, value in enumerate(values, 1)]
    if items:
        built["mapItems" if kind == "map" else "arrayItems"] = items
    if fields:
        built["recordFields"] = [each | {"index": index} for index, each in enumerate(fields, 1)]
    if string_type:
        built["annotations"] = {"stringType": string_type}
    return built


def record(*fields):
    return field("template", "record", fields=fields)


OWNERSHIP = record(field("team"), field("on_call"), field("classification"), field("retention"))
_IDENTITY = field("identity", "record", fields=[field("role"), field("name"), field("id")])
# Only types that people can write need their fields here.
SYSTEM_ASPECT_TYPES = {
    "overview": record(
        field("content", string_type="richText"), field("contentType", "enum", values=["MARKDOWN", "HTML"])
    ),
    "contacts": record(field("identities", "array", items=_IDENTITY)),
    **{
        name: record()
        for name in ("schema", "bigquery-table", "bigquery-view", "bigquery-dataset", "storage", "usage")
    },
    "refresh-cadence": record(),
    "bigquery-policy": record(),
    "data-rules": record(),
    "data-quality-rule-template": record(),
    "data-profile": record(),
    "data-quality-scorecard": record(),
}

_FITS = {
    "string": lambda value: isinstance(value, str),
    "bool": lambda value: isinstance(value, bool),
    "int": lambda value: type(value) in (int, float) and float(value).is_integer(),
    "double": lambda value: type(value) in (int, float),
    "datetime": lambda value: bool(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", str(value))),
    "enum": lambda value: isinstance(value, str),
    "array": lambda value: isinstance(value, list),
    "map": lambda value: isinstance(value, dict),
    "record": lambda value: isinstance(value, dict),
}


def check(template, value, where, named=None):
    named = {} if named is None else named
    if "typeId" in template:
        named[template["typeId"]] = template
    template = named.get(template.get("typeRef"), template)
    kind = template["type"]
    if not _FITS[kind](value):
        raise Refusal(400, f"Field {where} is not of type {kind}.")
    if kind == "enum" and value not in [each["name"] for each in template["enumValues"]]:
        raise Refusal(400, f"Field {where} has the unknown enum value {value}.")
    if kind in ("array", "map"):
        for item in value if kind == "array" else value.values():
            check(template[f"{kind}Items"], item, where, named)
    if kind == "record":
        members = {each["name"]: each for each in template.get("recordFields", [])}
        for name in value.keys() - members.keys():
            raise Refusal(400, f"Unknown field {where}.{name}.")
        for name, member in members.items():
            if name in value:
                check(member, value[name], f"{where}.{name}", named)
            elif member.get("constraints", {}).get("required"):
                raise Refusal(400, f"Missing required field {where}.{name}.")
