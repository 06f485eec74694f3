from catalog_app.discovery import command
from portal.commands import EarlyCommand


class Command(EarlyCommand):
    module = command
