from portal.commands import EarlyCommand
from quality_app.commands import gate


class Command(EarlyCommand):
    module = gate
