from portal.commands import EarlyCommand
from quality_app.commands import monitors


class Command(EarlyCommand):
    module = monitors
