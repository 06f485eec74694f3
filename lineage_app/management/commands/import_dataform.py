from argparse import ArgumentParser

from lineage_app.management.commands import import_dbt


class Command(import_dbt.Command):
    help = "Load the graph of a Dataform project, as `dataform compile --json` prints it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", metavar="FILE")
        parser.add_argument(
            "--name", required=True, help="the project's name, such as that of its repository"
        )
