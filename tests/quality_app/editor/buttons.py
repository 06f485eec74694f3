"""Presses the rule editor's buttons."""

import html
import re

from tests.helpers import entry
from tests.quality_app.saved import TABLE


def fields_in(response, name):
    return list(map(html.unescape, re.findall(f'name="{name}" value="([^"]*)"', response.content.decode())))


def editor_of(table=TABLE, query=""):
    return f"/quality/tables/{entry(table).pk}/rules{query}"


def send(client, action, table=TABLE, query="", **given):
    url = editor_of(table, query)
    return client.post(url, {"action": action, "seen": fields_in(client.get(url), "seen")[0]} | given)
