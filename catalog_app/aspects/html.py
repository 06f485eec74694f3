"""An aspect's data as HTML. Text stays text, unless its type calls it rich; then it is sanitised."""

import functools
import html
import re
from typing import Any

import nh3
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from catalog_app.aspects.current import Aspect
from catalog_app.aspects.fields import as_text, label_of
from portal.templatetags.design import truncatechars

_TAGS = (
    "a b blockquote br code del em h3 h4 hr i li ol p pre s strong sub sup table tbody td th thead tr u ul"
)
# No images: loading one would tell another server who reads which page.
_CLEANER_OPTIONS: dict[str, Any] = {
    "tags": set(_TAGS.split()),
    "attributes": {"a": {"href"}, "td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}},
    "url_schemes": {"http", "https", "mailto"},
    "link_rel": "noopener noreferrer nofollow",
}
_HAS_TAGS = re.compile(r"</[a-z][a-z0-9]*>|<(?:br|hr|img|p)\b", re.I)
_TOP_HEADINGS = re.compile(r"<(/?)h[12]\b", re.I)
_WEB_ADDRESS = re.compile(r"https?://[^\s<>\"]+", re.I)
_STARTS_AS_HTML = re.compile(r"\s*<(p|h\d|[ou]l|div|table|pre|blockquote)\b", re.I)
_MAY_BE_MARKDOWN = re.compile(r"`|\]\(|https?://|(?<![\w*])\*+[^\W\d]|^ *([-*#|]+|\d+\.) ", re.M)
# A line break after a long line comes from an editor's margin, and a narrow page would make it ragged.
_WRAPPED = re.compile(r"(?<=[^\n]{45})\n(?=[^\n])")
# The first group is code, which stays as it is.
_BARE_ADDRESS = re.compile(r"(`+[^`]*`+)|(?<![<\[])(?<!\]\()https?://[^\s<>\"]*[^\s<>\".,;:!?)]")
_OVERVIEW_TEXT = ("content", "contentType")
_ITEMS_SHOWN = 200


def rich_text(text: str) -> SafeString:
    if not has_tags(text):
        return format_html('<div class="prose plain-text">{}</div>', text)
    # The page has its own first and second level of headings.
    cleaned = nh3.clean(_TOP_HEADINGS.sub(r"<\1h3", text), **_CLEANER_OPTIONS)
    return format_html('<div class="prose">{}</div>', mark_safe(cleaned))


@functools.cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def markdown_as_html(text: str) -> str:
    """HTML in the text stays text."""
    return str(_markdown().render(text)).strip()


def description_html(text: str) -> SafeString:
    """Most descriptions are plain, and are spared the parser."""
    if not _MAY_BE_MARKDOWN.search(text):
        return format_html('<div class="prose plain-text">{}</div>', _WRAPPED.sub(" ", text))
    return rich_text(markdown_as_html(_BARE_ADDRESS.sub(lambda found: found[1] or f"<{found[0]}>", text)))


def description_start(text: str, length: int) -> str:
    """Returns its first characters as plain text, without Markdown's signs."""
    if _MAY_BE_MARKDOWN.search(text := text[: 4 * length]):
        text = html.unescape(nh3.clean(markdown_as_html(text), tags=set()))
    return truncatechars(text, length)


def has_tags(text: str) -> bool:
    return bool(_HAS_TAGS.search(text))


def overview_content(data: dict[str, Any]) -> str:
    """Returns an overview as HTML or as plain text. Writers of HTML may leave the type at Markdown."""
    content = as_text(data.get("content"))
    is_markdown = data.get("contentType") == "MARKDOWN" and not _STARTS_AS_HTML.match(content)
    return markdown_as_html(content) if is_markdown else content


def render_aspect(aspect: Aspect) -> SafeString:
    if aspect.type.is_system and aspect.type.type_id == "overview":
        rest = {name: value for name, value in aspect.data.items() if value and name not in _OVERVIEW_TEXT}
        return format_html(
            "{}{}", rich_text(overview_content(aspect.data)), _render(rest, {}) if rest else ""
        )
    return _render(aspect.data, aspect.type.editable_template)


def _render(value: Any, field: dict[str, Any]) -> SafeString:
    if isinstance(value, dict):
        return _render_record(value, field)
    if isinstance(value, list):
        items = [(_render(item, field.get("arrayItems", {})),) for item in value[:_ITEMS_SHOWN]]
        if len(value) > _ITEMS_SHOWN:
            items.append((format_html("and {} more, which the API has", len(value) - _ITEMS_SHOWN),))
        style = "records" if any(isinstance(item, dict) for item in value) else "values"
        return format_html('<ul class="{}">{}</ul>', style, format_html_join("", "<li>{}</li>", items))
    text, string_type = as_text(value), field.get("annotations", {}).get("stringType")
    if string_type == "richText":
        return rich_text(text)
    if string_type == "markdown":
        return rich_text(markdown_as_html(text))
    if _WEB_ADDRESS.fullmatch(text):
        return format_html('<a href="{0}" rel="noopener noreferrer nofollow">{0}</a>', text)
    return format_html('<span class="plain-text">{}</span>', text)


def _render_record(record: dict[str, Any], field: dict[str, Any]) -> SafeString:
    declared = {member.get("name"): member for member in field.get("recordFields", [])}
    rows = [
        (label_of(member), _render(record[name], member))
        for name, member in declared.items()
        if name in record
    ]
    rows += [
        (name, _render(record[name], field.get("mapItems", {}))) for name in record if name not in declared
    ]
    return format_html('<dl class="facts">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", rows))
