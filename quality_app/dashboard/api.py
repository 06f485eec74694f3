from typing import Any
from zoneinfo import ZoneInfo

from django.db.models.functions import Coalesce
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.conventions import Id, checked_query
from quality_app.dashboard import charts
from quality_app.scans.models import Scan
from quality_app.scans.permissions import RuleAccess


class ChartQuery(s.Serializer):
    scan = s.ListField(child=Id(), default=list, max_length=200, help_text="Ids.")
    entry = Id(required=False, help_text="All scans of this table.")
    days = s.IntegerField(min_value=1, max_value=731, default=30)
    tz = s.CharField(max_length=100, default="UTC", help_text="The zone whose days count, as Europe/Paris.")
    dimension = s.CharField(max_length=100, default="", allow_blank=True)

    def validate_tz(self, name: str) -> ZoneInfo:
        try:
            return ZoneInfo(name)
        except (LookupError, ValueError, OSError):
            raise s.ValidationError("This is no time zone.") from None


def _by_day(**options: Any) -> s.ListField:
    return s.ListField(child=s.FloatField(allow_null=True), **options)


class TableScores(s.Serializer):
    table = s.CharField()
    scan = s.IntegerField()
    scores = _by_day(help_text="The lowest of each day. Null where no run judged a row.")
    broken = s.ListField(
        child=s.IntegerField(), help_text="The places of days on which a run did not complete."
    )


class RuleRatios(s.Serializer):
    id = s.IntegerField()
    title = s.CharField()
    slide = s.DictField(allow_null=True)
    ratios = _by_day()
    thresholds = _by_day()


class Chart(s.Serializer):
    days = s.ListField(child=s.DateField())
    tables = TableScores(many=True)
    rules = RuleRatios(many=True, help_text="If the scans are of one table.")


class ChartView(APIView):
    roles = {"get": Role.VIEWER}

    @extend_schema(parameters=[ChartQuery], responses=Chart)
    def get(self, request: Request) -> Response:
        """Returns each table's score for each day, and for one table each rule's share of passing rows."""
        given = checked_query(ChartQuery, request)
        wanted = {"entry": given["entry"]} if "entry" in given else {"pk__in": given["scan"]}
        scans = (
            Scan.objects.visible_to(caller(request))
            .filter(kind=Scan.Kind.QUALITY, **wanted)
            .exclude(runner=Scan.Runner.MONITOR)
        )
        scans = scans.live() if "entry" in given else scans
        named = dict(scans.values_list("pk", Coalesce("entry__table_id", "table")))
        ordered = [(pk, named[pk]) for pk in dict.fromkeys([*given["scan"], *named]) if pk in named]
        calendar = charts.Calendar(given["days"], given["tz"])
        tables = charts.table_scores(ordered, calendar, given["dimension"])
        rules = []
        if len(tables) == 1:
            rules = charts.rule_ratios(
                scans, calendar, RuleAccess.for_user(tables[0]["table"], caller(request))
            )
        return Response({"days": calendar.days, "tables": tables, "rules": rules})
