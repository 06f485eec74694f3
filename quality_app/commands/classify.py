"""`portal classify`, which needs neither Django nor a database."""

import json
from argparse import ArgumentParser
from collections.abc import Callable

from portal.terminal import printable
from quality_app.commands import data
from quality_app.engine.samples import personal_columns

HELP = "Find the columns of files or of a BigQuery table that look personal. It prints none of their values."


def add_arguments(parser: ArgumentParser) -> None:
    data.add_data_options(parser, of_a_spec=False)


def run(options: data.Options, say: Callable[[str], None]) -> int:
    with data.warehouse_for(options) as warehouse:
        found = personal_columns(warehouse)
    columns = [{"name": name, "kind": guess.kind, "reason": guess.reason} for name, guess in found.items()]
    lines = [f"{each['name']}: {each['kind']}. {each['reason']}" for each in columns] or [
        "No column looks personal."
    ]
    say(json.dumps({"columns": columns}) if options["json"] else printable("\n".join(lines)))
    return 0
