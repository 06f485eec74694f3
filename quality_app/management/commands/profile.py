from portal.commands import EarlyCommand
from quality_app.commands import profile


class Command(EarlyCommand):
    module = profile
