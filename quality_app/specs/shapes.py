"""The shape of Dataplex's DataScan, and how what people write is brought into it."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

from portal.cron import checked_schedule
from portal.files.yaml_files import Located
from portal.typos import nearest

Json = dict[str, Any]
KIND = "scan"
QUALITY, PROFILE = "dataQualitySpec", "dataProfileSpec"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.A)
_TRUTHS = dict.fromkeys(["true", "yes", "on"], True) | dict.fromkeys(["false", "no", "off"], False)
# Dataplex writes it, so a scan that was read from there has it. It is passed over.
OUTPUT = object()


def is_number(text: str) -> bool:
    return len(text) < 100 and bool(_NUMBER.fullmatch(text))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("It must be text. Put a value that starts with [ or { in quotation marks.")
    return str(value)


def _word(value: Any) -> str:
    return _text(value).strip()


def _bound(value: Any) -> str:
    text = _word(value)
    return text.replace("_", "") if re.fullmatch(r"[+-]?\d+(_\d+)+(\.\d+)?", text) else text


def _flag(value: Any) -> bool:
    if (truth := _TRUTHS.get(_word(value).lower())) is None:
        raise ValueError(f"It must be true or false, and is {value[:80]!r}.")
    return truth


def _number_up_to(most: int) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        if not is_number(text := _word(value)) or not 0 <= float(text) <= most:
            raise ValueError(f"It must be a number from 0 to {most}, and is {text[:80]!r}.")
        return float(text)

    return read


def _one_of(*names: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if (name := _word(value).upper()) not in names:
            raise ValueError(f"{name[:80]} is not known. {nearest(name, names)}")
        return name

    return read


def _dimension(value: Any) -> str:
    if not re.fullmatch(r"[A-Z][A-Z0-9_ -]{0,29}", name := _word(value).upper()):
        raise ValueError("It must be a word of at most 30 letters from A to Z, such as VALIDITY.")
    return name


def _labels(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError("It must be a mapping.")
    return {key: _text("" if each is None else each) for key, each in value.items()}


def _template_values(value: Any) -> Json:
    if not isinstance(value, dict):
        raise ValueError("It must be a mapping.")
    return {key: _labels(each if isinstance(each, dict) else {"value": each}) for key, each in value.items()}


_BOUNDS = {"minValue": _bound, "maxValue": _bound, "strictMinEnabled": _flag, "strictMaxEnabled": _flag}
RULE_KINDS: Json = {
    "nonNullExpectation": {},
    "rangeExpectation": _BOUNDS,
    "setExpectation": {"values": [_text]},
    "regexExpectation": {"regex": _text},
    "uniquenessExpectation": {},
    "rowConditionExpectation": {"sqlExpression": _word},
    "statisticRangeExpectation": {"statistic": _one_of("MEAN", "MIN", "MAX"), **_BOUNDS},
    "tableConditionExpectation": {"sqlExpression": _word},
    "sqlAssertion": {"sqlStatement": _word},
    "templateReference": {
        "name": _word,
        "values": _template_values,
        "resolvedSql": OUTPUT,
        "ruleTemplate": OUTPUT,
    },
}
RULE: Json = {
    "name": _word,
    "description": _text,
    "column": _word,
    "dimension": _dimension,
    "threshold": _number_up_to(1),
    "ignoreNull": _flag,
    "suspended": _flag,
    **RULE_KINDS,
    "attributes": _labels,
    "debugQueries": [{"description": _text, "sqlStatement": _word}],
    "ruleSource": OUTPUT,
}
_SHARED = {"rowFilter": _word, "samplingPercent": _number_up_to(100), "catalogPublishingEnabled": _flag}
_EXPORT = {"bigqueryExport": {"resultsTable": _word}}
_REPORT = {
    "recipients": {"emails": [_word]},
    "scoreThresholdTrigger": {"scoreThreshold": _number_up_to(100)},
    "jobFailureTrigger": {},
    "jobEndTrigger": {},
}
QUALITY_SPEC: Json = {
    **_SHARED,
    "postScanActions": {**_EXPORT, "notificationReport": _REPORT},
    "enableCatalogBasedRules": _flag,
    "filter": _word,
    "rules": [RULE],
}
PROFILE_SPEC: Json = {
    **_SHARED,
    "postScanActions": _EXPORT,
    "includeFields": {"fieldNames": [_word]},
    "excludeFields": {"fieldNames": [_word]},
    "mode": _one_of("STANDARD", "LIGHTWEIGHT"),
}
TRIGGERS: Json = {
    "onDemand": {},
    "schedule": {"cron": lambda value: checked_schedule(_text(value))},
    "oneTime": {"ttlAfterScanCompletion": _word},
}
DATA_SCAN: Json = {
    "displayName": _text,
    "description": _text,
    "labels": _labels,
    "data": {"resource": _word, "entity": _word},
    "executionSpec": {"trigger": TRIGGERS, "field": _word},
    "executionIdentity": {
        "dataplexServiceAgent": {},
        "userCredential": {},
        "serviceAccount": {"email": _word},
    },
    "dataQualitySpec": QUALITY_SPEC,
    "dataProfileSpec": PROFILE_SPEC,
}
_WRITTEN_BY_DATAPLEX = (
    "uid state createTime updateTime executionStatus type dataQualityResult dataProfileResult"
)
SCAN_FILE: Json = {
    **dict.fromkeys(["kind", "name", "project", "location", "table"], _word),
    "runner": _one_of("DATAPLEX", "PORTAL"),
    **DATA_SCAN,
    **dict.fromkeys(_WRITTEN_BY_DATAPLEX.split(), OUTPUT),
}
# As Google's own bulk-creation samples and its API's requests spell them.
OTHER_NAMES = {
    "projectid": "project",
    "locationid": "location",
    "bqtable": "table",
    "datascanid": "name",
    "id": "name",
}


def folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def holds_a_scan(document: Located) -> bool:
    return any(folded(key) in map(folded, (QUALITY, PROFILE, "rules")) for key in document)


def shaped(document: Located, shape: Json, problems: list[str]) -> Located:
    """Returns the document with Dataplex's names and types, and without nulls.

    Every mistake goes to `problems`.
    """
    names = {folded(name): name for name in shape} | (OTHER_NAMES if shape is SCAN_FILE else {})
    result = Located(document.file, document.line)
    for key, value in document.items():
        name = names.get(folded(key))
        try:
            if name is None:
                raise ValueError(f"It is not known here. {nearest(key, shape)}")
            if name in result.lines:
                raise ValueError(f"It is given twice, first on line {result.lines[name]}.")
            result.lines[name] = document.lines.get(key, document.line)
            if shape[name] is not OUTPUT and value not in (None, ""):
                result[name] = _value(value, shape[name], problems)
        except ValueError as error:
            problems.append(str(document.error(f"{key[:80]}: {error}", key)))
    return result


def _value(value: Any, shape: Any, problems: list[str]) -> Any:
    if isinstance(shape, list):
        if not isinstance(value, list):
            raise ValueError("It must be a list.")
        if None in value:
            raise ValueError("An item is empty or null. Quote it if it is text; ignoreNull lets NULL pass.")
        return [_value(item, shape[0], problems) for item in value]
    if not isinstance(shape, dict):
        return shape(value)
    if not isinstance(value, Located):
        raise ValueError(f"It takes a mapping of {', '.join(list(shape)[:9])}." if shape else "It takes {}.")
    result = shaped(value, shape, problems)
    # `nonNullExpectation:` means `{}`, unless it is one null among all the choices, as tools write them.
    choices = RULE_KINDS if shape is RULE else () if shape is _REPORT else shape
    if not any(name in result for name in choices):
        result.update({name: {} for name in result.lines if shape[name] == {} and name not in result})
    return result


def canonical(value: Any, shape: Any = DATA_SCAN) -> Any:
    """Plain JSON in a fixed order, without defaults and outputs, so that equal scans compare equal."""
    if isinstance(shape, list):
        return [canonical(item, shape[0]) for item in value]
    if not isinstance(shape, dict):
        return value
    members = {
        name: canonical(value[name], inner)
        for name, inner in shape.items()
        if name in value and inner is not OUTPUT
    }
    if shape is DATA_SCAN:
        with contextlib.suppress(KeyError):
            members["executionSpec"]["trigger"].pop("onDemand", None)
            members["executionSpec"] = {key: each for key, each in members["executionSpec"].items() if each}
        members.get("executionIdentity", {}).pop("dataplexServiceAgent", None)
    return {name: each for name, each in members.items() if each or name in _TELLING_WHEN_EMPTY}


_TELLING_WHEN_EMPTY = {
    *RULE_KINDS,
    *TRIGGERS,
    *(name for name in _REPORT if name.endswith("Trigger")),
    *DATA_SCAN["executionIdentity"],
    "dataQualitySpec",
    "dataProfileSpec",
}
