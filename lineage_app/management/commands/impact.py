from lineage_app.commands import impact
from portal.commands import EarlyCommand


class Command(EarlyCommand):
    module = impact
