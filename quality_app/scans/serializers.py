from typing import Any

from rest_framework import serializers

from portal.accounts.viewer import Viewer
from portal.pages import full_url
from quality_app.scans.models import Scan, ScanRun, Status
from quality_app.scans.permissions import RuleAccess
from quality_app.scans.row_data import result_for
from quality_app.specs.shapes import Json, canonical


def reader_of(serializer: serializers.Field[Any, Any, Any, Any]) -> Viewer:
    return (
        serializer.context["viewer"] if "viewer" in serializer.context else serializer.context["request"].user
    )


class RunSummarySerializer(serializers.ModelSerializer[ScanRun]):
    standing = serializers.CharField(
        source="status",
        help_text="queued, scanning, passed, failed, no rows, profiled, could not run or cancelled.",
    )
    url = serializers.SerializerMethodField()
    message = serializers.SerializerMethodField(help_text="Why it did not complete.")

    class Meta:
        model = ScanRun
        fields = [
            *("id", "scan", "state", "standing", "passed", "score", "row_count", "message", "url"),
            *("trigger", "started_by", "job_name", "clock", "window_start", "window_end"),
            *("recheck_of", "left_failures"),
            *("created_at", "started_at", "ended_at"),
        ]

    def get_message(self, run: ScanRun) -> str:
        return run.message and RuleAccess.for_user(run.scan.table_id, reader_of(self)).shown_text(run.message)

    def get_url(self, run: ScanRun) -> str:
        return full_url(run.get_absolute_url())


class RunSerializer(RunSummarySerializer):
    spec = serializers.SerializerMethodField(help_text="The DataScan that ran.")
    result = serializers.SerializerMethodField(
        help_text="A DataQualityResult or a DataProfileResult. A profile's values need the oncall role."
    )

    rule_ids = serializers.ListField(
        source="tracks", child=serializers.IntegerField(), help_text="They last as rules change."
    )

    class Meta(RunSummarySerializer.Meta):
        fields = [*RunSummarySerializer.Meta.fields, "spec", "result", "rule_ids"]

    def get_spec(self, run: ScanRun) -> Json:
        return RuleAccess.for_user(run.scan.table_id, reader_of(self)).shown_json(
            canonical(run.spec.definition)
        )

    def get_result(self, run: ScanRun) -> Json:
        return result_for(run, reader_of(self))


class ScanSerializer(serializers.ModelSerializer[Scan]):
    table = serializers.CharField(source="table_id")
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    definition = serializers.SerializerMethodField(help_text="A DataScan.")
    last_run = RunSummarySerializer(allow_null=True)
    standing = serializers.ChoiceField(Status.choices, source="status")

    class Meta:
        model = Scan
        fields = [
            *("id", "name", "full_name", "kind", "runner", "source", "table", "entry"),
            *("definition", "next_run_at", "last_run", "standing", "is_sliding"),
        ]

    def get_definition(self, scan: Scan) -> Json:
        return RuleAccess.for_user(scan.table_id, reader_of(self)).shown_json(scan.definition)


class StartSerializer(serializers.Serializer[None]):
    as_of = serializers.DateTimeField(required=False, help_text="The clock of a scan that the portal runs.")


class GateSerializer(serializers.Serializer[None]):
    scan = serializers.CharField(max_length=500, help_text="Its name, or its name in Dataplex.")
    as_of = serializers.CharField(max_length=100, default="", help_text="The clock, as for --as-of.")
