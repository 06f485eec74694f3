from lineage_app.commands import trace
from portal.commands import EarlyCommand


class Command(EarlyCommand):
    module = trace
