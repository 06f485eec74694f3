"""The template side of the design system in static/css."""

import functools
import hashlib
import importlib.metadata
from datetime import datetime
from pathlib import Path
from typing import Any

from django import template
from django.conf import settings
from django.contrib.staticfiles import finders
from django.template import defaultfilters
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.html import conditional_escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.timesince import timesince

from portal.charts import inline_style_ids

register = template.Library()

# A status is always an icon and a word, never a colour alone.
_STATUSES = {
    "active": ("good", "check", "Active"),
    "applied": ("good", "check", "Applied"),
    "acknowledged": ("info", "person", "Acknowledged"),
    "applying": ("info", "sync", "Applying"),
    "approved": ("good", "check", "Approved"),
    "cancelled": ("plain", "close", "Cancelled"),
    "checking": ("info", "sync", "Checking"),
    "checks pass": ("good", "check", "Checks pass"),
    "conflict": ("warn", "conflict", "Conflict"),
    "confirmed": ("good", "check", "Confirmed"),
    "could not run": ("warn", "warning", "Could not run"),
    "deleted": ("bad", "close", "Deleted"),
    "deprecated": ("warn", "warning", "Deprecated"),
    "direct": ("info", "play", "Direct"),
    "discarded": ("plain", "close", "Discarded"),
    "draft": ("plain", "edit", "Draft"),
    "due": ("warn", "clock", "Review due"),
    "expired": ("plain", "clock", "Expired"),
    "paused": ("warn", "clock", "Paused"),
    "failed": ("bad", "error", "Failed"),
    "failing": ("bad", "error", "Failing"),
    "failing checks": ("bad", "error", "Failing checks"),
    "fresh": ("good", "check", "Up to date"),
    "held": ("warn", "warning", "Needs approval"),
    "imported": ("good", "check", "Imported"),
    "in review": ("info", "clock", "In review"),
    "indirect": ("plain", "graph", "Indirect"),
    "kept": ("plain", "pin", "Kept in the portal"),
    "local": ("plain", "pin", "Kept in the portal"),
    "muted": ("plain", "bell", "Muted"),
    "never scanned": ("hollow", "unseen", "Never scanned"),
    "no rows": ("info", "info", "No rows"),
    "open": ("info", "clock", "Open"),
    "overdue": ("late", "clock", "Overdue"),
    "outdated": ("plain", "clock", "Result is old"),
    "passed": ("good", "check", "Passed"),
    "preview": ("info", "info", "Not applied yet"),
    "profiled": ("info", "check", "Profiled"),
    "queued": ("info", "clock", "Queued"),
    "refused": ("bad", "error", "Refused"),
    "rejected": ("bad", "close", "Rejected"),
    "replaced": ("plain", "close", "Replaced"),
    "revoked": ("plain", "close", "Revoked"),
    "resolved": ("plain", "check", "Resolved"),
    "retired": ("plain", "close", "Retired"),
    "running": ("info", "sync", "Syncing"),
    "scanning": ("info", "sync", "Scanning"),
    "sending": ("info", "sync", "Sending"),
    "sent": ("good", "check", "Saved in Dataplex"),
    "sliding": ("warn", "slide", "Sliding"),
    "stale": ("warn", "clock", "Stale"),
    "succeeded": ("good", "check", "Succeeded"),
    "suspended": ("plain", "pin", "Suspended"),
    "under way": ("info", "sync", "Running"),
    "undoing": ("info", "sync", "Undoing"),
    "undone": ("plain", "back", "Undone"),
    "unknown": ("warn", "warning", "Unknown"),
    "upstream failing": ("bad hollow", "graph", "Upstream failing"),
    "waiting": ("info", "clock", "Not synced yet"),
    "warned": ("warn", "info", "Warned"),
    "withdrawn": ("plain", "close", "Withdrawn"),
}


@register.simple_tag
def asset(path: str) -> str:
    """Returns an address that changes with the file, so that an upgrade meets no cached copy."""
    return (_versioned.__wrapped__ if settings.DEBUG else _versioned)(path)


@functools.cache
def _versioned(path: str) -> str:
    content = Path(str(finders.find(path))).read_bytes()
    return f"{static(path)}?v={hashlib.sha256(content).hexdigest()[:10]}"


@register.simple_tag
def plotly() -> SafeString:
    """Returns the scripts for the head of a page that has a chart.

    pages.css has the rules that Plotly needs.
    """
    ids = ((each,) for each in inline_style_ids())
    claimed = format_html_join("", '<template id="{}" class="no-inline-styles"></template>', ids)
    version = importlib.metadata.version("plotly")
    scripts = ((each,) for each in (f"{reverse('plotly')}?v={version}", asset("js/charts.js")))
    return format_html("{}{}", claimed, format_html_join("", '<script defer src="{}"></script>', scripts))


@register.simple_tag
def icon(name: str) -> SafeString:
    return _icon(asset("icons.svg"), name)


@functools.cache
def _icon(file: str, name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', file, name)


@register.simple_tag
def kind_icon(kind: str) -> SafeString:
    return icon(
        kind if kind in ("table", "view", "dataset", "term") else "folder" if kind == "fileset" else "entry"
    )


@register.simple_tag
def status(name: str) -> SafeString:
    tone, symbol, word = _STATUSES[name]
    return format_html('<span class="badge {}">{}{}</span>', tone, icon(symbol), word)


@register.simple_tag
def health(name: str) -> SafeString:
    """Shows an entry's health as a status badge."""
    return status({"passed": "checks pass", "failed": "failing checks"}.get(name, name or "never scanned"))


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return "never"
    seconds = (timezone.now() - moment).total_seconds()
    words = f"{timesince(moment, depth=1)} ago" if seconds >= 60 else "just now"
    if seconds < -60:
        words = f"{moment.day} {moment:%b %Y}"
    exact = f"{moment:%Y-%m-%d %H:%M} UTC"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


@register.filter
def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@register.filter
def with_code(text: Any) -> SafeString:
    """Sets what stands between backticks as code. All of it is escaped first."""
    parts = conditional_escape(text).split("`")
    if len(parts) % 2 == 0:
        return conditional_escape(text)
    return mark_safe(
        "".join(f"<code>{part}</code>" if number % 2 else part for number, part in enumerate(parts))
    )


@register.filter(is_safe=True)
@defaultfilters.stringfilter
def truncatechars(text: str, length: int) -> str:
    """Takes the place of Django's filter, which looks at every character even of a short text."""
    return text if len(text) <= length else defaultfilters.truncatechars(text, length)


@register.filter
def breakable(name: str) -> SafeString:
    """Lets a long identifier wrap after its dots and underscores."""
    return mark_safe(conditional_escape(name).replace("_", "_<wbr>").replace(".", ".<wbr>"))


@register.simple_tag
def marked(text: str, marker: Any) -> SafeString:
    """`marker` cuts the text into pieces, and says which of them matched a search."""
    pieces = marker.marked(text) if marker else [(text, False)]
    return mark_safe(
        "".join(f"<mark>{breakable(piece)}</mark>" if hit else breakable(piece) for piece, hit in pieces)
    )


@register.filter
def as_yaml(document: dict[str, Any] | list[Any]) -> str:
    from portal.files import yaml_files

    return yaml_files.as_yaml(document)


@register.filter
def percent_of(part: int, whole: int) -> int:
    """Rounded down, so 100% means all."""
    return part * 100 // whole if whole else 0


@register.filter
def as_value(value: Any) -> str:
    """Shows text as it is, and anything nested as YAML."""
    if value in (None, "", [], {}):
        return "not set"
    return as_yaml(value) if isinstance(value, dict | list) else str(value)
