from portal.commands import EarlyCommand
from quality_app.commands import classify


class Command(EarlyCommand):
    module = classify
