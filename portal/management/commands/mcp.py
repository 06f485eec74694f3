from portal.agents import command
from portal.commands import EarlyCommand


class Command(EarlyCommand):
    module = command
