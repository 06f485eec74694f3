from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.answers import may_be_answered_later
from portal.api.conventions import Id, checked
from portal.work.slow_requests import ROW_QUERY
from quality_app.rows.views import check_has_rule
from quality_app.scans.models import ScanRun


class RowsWanted(s.Serializer[None]):
    page = s.IntegerField(min_value=1, max_value=10**9, default=1)
    page_size = s.IntegerField(min_value=1, max_value=5000, default=50)
    result = s.CharField(
        default="", allow_blank=True, help_text="From an earlier page, so that BigQuery is not asked again."
    )
    cap = Id(default=0, help_text="An admin's own cap on bytes, for this query.")


class RowsFound(s.Serializer[None]):
    count = s.IntegerField()
    pattern = s.ListField(child=s.CharField())
    columns = s.ListField(child=s.CharField())
    offending = s.ListField(child=s.CharField())
    masked = s.ListField(child=s.CharField(), help_text="Their cells are null.")
    rows = s.ListField(child=s.ListField(child=s.CharField(allow_null=True)))
    observed = s.DictField(help_text="For an aggregate.")
    expected = s.CharField()
    warnings = s.ListField(child=s.CharField())
    sql = s.CharField()
    as_of = s.DateTimeField(allow_null=True, help_text="Null if the table was read as it is now.")
    estimated_bytes = s.IntegerField(allow_null=True)
    result = s.CharField()


class RowsView(APIView):
    roles = {"post": Role.ONCALL}

    @extend_schema(request=RowsWanted, responses=RowsFound)
    @may_be_answered_later(ROW_QUERY)
    def post(self, request: Request, pk: int, number: int) -> Response:
        """Query the rows that fail one rule of a run. Rules count from 1. It is audited."""
        from quality_app.rows.services import show_rows

        check_has_rule(run := get_object_or_404(ScanRun.objects.visible_to(caller(request)), pk=pk), number)
        given = checked(RowsWanted, request.data)
        span = {"first": (given["page"] - 1) * given["page_size"], "count": given["page_size"]}
        shown = show_rows(run, number, caller(request), token=given["result"], cap=given["cap"], **span)
        answer = shown.answer
        found = {
            "count": answer.total,
            "pattern": [] if shown.observed else answer.pattern,
            "columns": answer.columns,
            "offending": shown.offenders,
            "masked": answer.masked,
            "rows": answer.rows,
            "observed": {name: value for name, value, _ in shown.observed},
            "expected": shown.line.rule.gist,
            "warnings": shown.warnings,
            "sql": answer.sql,
            "as_of": answer.as_of,
            "estimated_bytes": answer.estimate,
            "result": shown.token,
        }
        return Response(found, headers={"Cache-Control": "no-store"})
