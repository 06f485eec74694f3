from portal.commands import EarlyCommand
from quality_app.commands import scan


class Command(EarlyCommand):
    module = scan
