"""A result in words, for terminals, pages and JUnit."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from portal.errors import PortalError
from quality_app.engine.results import PARTIAL, READING_NOTES, counted
from quality_app.specs import model
from quality_app.specs.model import Rule
from quality_app.specs.shapes import Json

PASSED, FAILED, SUSPENDED, NO_ROWS = "passed", "failed", "suspended", "no rows"
NOT_RECHECKED = "Rows failed earlier, and this run did not recheck them."
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class RuleLine:
    rule: Rule
    verdict: str
    detail: str
    query: str


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(ratio: float) -> str:
    """Rounded down, so that a ratio that falls short never reads as 100%."""
    return f"{math.floor(round(ratio * 100_000, 6)) / 1000:g}%"


def rule_lines(result: Json) -> list[RuleLine]:
    lines = []
    for number, each in enumerate(result.get("rules", []), 1):
        rule = Rule.of(each.get("rule", {}), number)
        lines.append(
            RuleLine(rule, *_judged(rule, each, row_count(result)), each.get("failingRowsQuery", ""))
        )
    return lines


def row_count(result: Json) -> int:
    return int(result.get("rowCount", 0))


def _judged(rule: Rule, result: Json, rows: int) -> tuple[str, str]:
    verdict = PASSED if result.get("passed") else FAILED
    if rule.is_suspended:
        return SUSPENDED, "not run, and not counted"
    if result.get("countsHidden"):
        return result.get("outcome", verdict), "its counts are not shown, as it reads restricted data"
    if "outcome" in result:
        # Another tool's test, of which only this much is known.
        count = result.get("assertionRowCount", "0")
        return result["outcome"], f"{plural(int(count), 'row')} returned" if count != "0" else ""
    if verdict == PASSED and not rows and _only_filters_rows(rule):
        return NO_ROWS, "nothing to check"
    if rule.kind in (model.ASSERTION, model.TEMPLATE):
        return verdict, f"{plural(int(result.get('assertionRowCount', 0)), 'row')} returned"
    evaluated, passing = (int(result.get(key, 0)) for key in ("evaluatedCount", "passedCount"))
    if verdict == PASSED and (not evaluated if rule.is_by_row else rule.kind == model.STATISTIC and not rows):
        return NO_ROWS, "nothing to check"
    if not evaluated:
        return verdict, "holds" if verdict == PASSED else "does not hold"
    if passing == evaluated:
        return verdict, f"all {plural(evaluated, 'row')} pass" if evaluated > 1 else "1 row passes"
    shares = f"{percent(passing / evaluated)} pass, {percent(rule.threshold)} needed"
    return verdict, f"{evaluated - passing:,} of {plural(evaluated, 'row')} fail ({shares})"


def _only_filters_rows(rule: Rule) -> bool:
    """Another kind of assertion may count rows or read other tables, and so can pass on none."""
    from quality_app.specs import sql

    try:
        return rule.kind == model.ASSERTION and sql.simple_filter(sql.query(rule.sql)) is not None
    except PortalError:
        return False


def headline(result: Json) -> str:
    rules, rows = counted(result.get("rules", [])), row_count(result)
    passed = sum(bool(each.get("passed")) for each in rules)
    if not rows and "origin" not in result:
        failed = f", and {len(rules) - passed:,} of {plural(len(rules), 'rule')} failed"
        return f"no rows were checked{failed if passed < len(rules) else ''}"
    text = f"{passed:,} of {plural(len(rules), 'rule')} passed"
    if rules:
        text += f", score {result.get('score', 0):.4g}"
    return text if "origin" in result else f"{text}, on {plural(rows, 'row')}"


def window_text(result: Json) -> str:
    window = result.get("scannedData", {}).get("incrementalField", {})
    if not window.get("end"):
        return ""
    return f"{window['start'] + ' < ' if window.get('start') else ''}{window.get('field')} <= {window['end']}"


def quality_text(result: Json, subject: str, *, only_failed: bool = False) -> str:
    lines = [f"{subject} {PASSED if result.get('passed') else 'FAILED'}: {headline(result)}."]
    lines += [f"Window: {window}"] if (window := window_text(result)) else []
    lines += result.get(READING_NOTES, [])
    lines += [result[PARTIAL]] if PARTIAL in result else []
    for each in rule_lines(result):
        if each.verdict == FAILED or not only_failed:
            word = "FAILED" if each.verdict == FAILED else each.verdict
            gist = (
                f" ({each.rule.gist})" if each.verdict == FAILED and each.rule.title != each.rule.gist else ""
            )
            lines.append(f"  {word:<9}  {each.rule.title}{gist}: {each.detail}")
    return "\n".join(lines)


def write_junit(
    path: Path, subject: str, result: Json | None, problem: str = "", *, failure: tuple[str, str] = ("", "")
) -> None:
    """Writes a test case for each rule. `problem` is why the check broke off.

    `failure` is the name and the message of a case that is no rule's.
    """

    def element(parent: ElementTree.Element, tag: str, **values: str) -> ElementTree.Element:
        return ElementTree.SubElement(
            parent, tag, {key: _NOT_IN_XML.sub("?", each) for key, each in values.items()}
        )

    root = ElementTree.Element("testsuites")
    suite = element(root, "testsuite", name=subject)
    for number, each in enumerate(rule_lines(result or {}), 1):
        case = element(suite, "testcase", classname=subject, name=f"{number}. {each.rule.title}")
        if tag := {FAILED: "failure", SUSPENDED: "skipped"}.get(each.verdict):
            element(case, tag, message=each.detail).text = _NOT_IN_XML.sub(
                "?", f"{each.rule.gist}\n{each.query}"
            )
    if problem:
        element(
            element(suite, "testcase", classname=subject, name="The check completes"),
            "error",
            message=problem,
        )
    if failure[1]:
        element(element(suite, "testcase", classname=subject, name=failure[0]), "failure", message=failure[1])
    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {key: str(len(suite.findall(path))) for key, path in totals.items()}
    ElementTree.indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise PortalError(f"{path} cannot be written: {error.strerror}.") from error


@dataclass(frozen=True)
class ColumnLine:
    name: str
    type: str
    nulls: str
    distinct: str
    spread: str
    top: list[tuple[str, str]]


def _figure(value: str | float) -> str:
    return f"{int(value):,}" if isinstance(value, str) else f"{value:,.10g}"


def column_lines(result: Json) -> list[ColumnLine]:
    lines = []
    for field in result.get("profile", {}).get("fields", []):
        profile, spread = field.get("profile", {}), ""
        if numbers := profile.get("integerProfile") or profile.get("doubleProfile"):
            spread = f"{_figure(numbers.get('min', 0))} to {_figure(numbers.get('max', 0))}"
            spread += f", quartiles {' / '.join(map(_figure, numbers.get('quartiles', [])))}"
            spread += f", mean {_figure(round(float(numbers.get('average', 0)), 4))}"
        elif lengths := profile.get("stringProfile"):
            spread = f"{lengths.get('minLength', 0)} to {lengths.get('maxLength', 0)} characters"
        nulls, distinct = (
            f"{100 * profile[key]:.4g}%" if key in profile else "" for key in ("nullRatio", "distinctRatio")
        )
        top = [
            (each.get("value", ""), _figure(each.get("count", 0))) for each in profile.get("topNValues", [])
        ]
        kind = f"{field.get('type')}{' REPEATED' * (field.get('mode') == 'REPEATED')}"
        lines.append(ColumnLine(field.get("name", ""), kind, nulls or "0%", distinct, spread, top))
    return lines
