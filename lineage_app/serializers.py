"""What the lineage API takes, and for its schema what it gives."""

from rest_framework import serializers as s

from catalog_app.entries.hidden_names import HiddenNames
from catalog_app.entries.serializers import NamedOwnerSerializer
from lineage_app.graph.models import Assertion, Process, Run
from lineage_app.graph.names import LONGEST_NAME
from lineage_app.graph.neighbourhood import DEEPEST
from lineage_app.impact.reports import USES
from lineage_app.personal_data.propagation import STATUSES
from lineage_app.personal_data.services import CHOICES
from portal.api.access import caller


class NodeQuery(s.Serializer):
    node = s.CharField(max_length=LONGEST_NAME, help_text="An FQN, or any name that search takes.")
    column = s.CharField(max_length=300, default="", allow_blank=True)


class GraphQuery(NodeQuery):
    direction = s.ChoiceField(["upstream", "downstream", "both"], default="both")
    depth = s.IntegerField(min_value=0, max_value=DEEPEST, default=2)
    limit = s.IntegerField(min_value=1, max_value=10_000, default=500, help_text="The most nodes.")
    retired = s.BooleanField(default=False, help_text="Also follow retired edges.")
    columns = s.BooleanField(default=False, help_text="Give each edge's columns.")


class ImpactQuery(NodeQuery):
    listed = s.IntegerField(
        min_value=0, max_value=10**7, default=25, help_text="Tables for each team; 0 is all."
    )


class NodeShape(s.Serializer):
    fqn = s.CharField()
    label = s.CharField()  # type: ignore[assignment]
    entry = s.IntegerField(allow_null=True)
    kind = s.CharField(allow_null=True)
    team = s.CharField(allow_null=True)
    owners = NamedOwnerSerializer(many=True)
    on_call = s.CharField(allow_null=True)
    health = s.CharField(allow_null=True)
    lifecycle = s.CharField(allow_null=True, help_text="certified or deprecated")
    deleted = s.BooleanField()


class GraphNodeShape(NodeShape):
    depth = s.IntegerField(help_text="Negative upstream.")
    path_columns = s.ListField(child=s.CharField(), required=False, help_text="On the path of `column`.")


class EdgeShape(s.Serializer):
    source = s.CharField()  # type: ignore[assignment]
    target = s.CharField()
    origins = s.ListField(child=s.CharField())
    first_seen = s.DateTimeField()
    last_seen = s.DateTimeField()
    retired_at = s.DateTimeField(allow_null=True)
    columns_complete = s.BooleanField(help_text="No other column of the source is used.")
    columns = s.ListField(child=s.ListField(child=s.CharField()), required=False)
    indirect = s.ListField(child=s.CharField(), required=False)


class GraphShape(s.Serializer):
    nodes = GraphNodeShape(many=True)
    edges = EdgeShape(many=True)
    truncated = s.BooleanField()


class ReachedShape(NodeShape):
    use = s.ChoiceField(USES)
    depth = s.IntegerField()
    columns = s.ListField(child=s.CharField())


class TeamImpactShape(s.Serializer):
    team = s.CharField(allow_null=True)
    owners = NamedOwnerSerializer(many=True)
    on_call = s.CharField(allow_null=True)
    count = s.IntegerField()
    counts = s.DictField(child=s.IntegerField())
    tables = ReachedShape(many=True)


class ImpactShape(s.Serializer):
    node = NodeShape()
    column = s.CharField(allow_null=True)
    url = s.CharField()
    recorded = s.BooleanField(
        help_text="False if no lineage is recorded downstream, so that nothing is known."
    )
    counts = s.DictField(child=s.IntegerField())
    teams = TeamImpactShape(many=True)
    unaffected = NodeShape(many=True)


class PlaceShape(s.Serializer):
    fqn = s.CharField(max_length=LONGEST_NAME)
    column = s.CharField(max_length=300, allow_null=True, allow_blank=True)


class FindingShape(NodeShape):
    column = s.CharField(allow_null=True)
    standing = s.ChoiceField(STATUSES)
    fed_by = PlaceShape(many=True)
    dismissal = s.DictField(allow_null=True)
    mark = s.DictField(allow_null=True, help_text="Who marked the column as sensitive, and when.")


class DecisionShape(s.Serializer):
    columns = s.ListField(child=PlaceShape(), min_length=1, max_length=500)
    choice = s.ChoiceField(CHOICES)
    reason = s.CharField(default="", allow_blank=True)


class DbtUploadShape(s.Serializer):
    manifest = s.FileField()
    catalog = s.FileField(required=False)
    run_results = s.FileField(required=False)
    name = s.CharField(default="", allow_blank=True, help_text="By default the manifest's.")


class LineageRunSerializer(s.ModelSerializer):
    class Meta:
        model = Run
        fields = ["run_id", "state", "started_at", "ended_at", "account"]


class JobSerializer(s.ModelSerializer):
    is_retired = s.BooleanField()
    runs = LineageRunSerializer(many=True, source="last_runs", help_text="The last ones.")

    class Meta:
        model = Process
        fields = ["id", "origin", "namespace", "name", "is_retired", "sql", "notes", "runs"]


class AssertionSerializer(s.ModelSerializer):
    name = s.SerializerMethodField()

    class Meta:
        model = Assertion
        fields = ["origin", "suite", "run_id", "name", "kind", "column", "outcome", "failures", "at"]

    def get_name(self, assertion: Assertion) -> str:
        return HiddenNames.for_user(caller(self.context["request"])).in_text(assertion.name, "")


def _names() -> s.ListField:
    return s.ListField(child=s.CharField(max_length=2000, allow_blank=True), default=list)


class ChangeShape(s.Serializer[None]):
    """Tables go by their ids. Among a table's columns, an empty name stands for the whole table."""

    own = _names()
    gone = s.DictField(child=_names(), default=dict)
    altered = s.DictField(child=_names(), default=dict)
    unknown = _names()
    read = s.ListField(child=s.CharField(max_length=2000), default=list, max_length=5000)


class OutsideShape(s.Serializer[None]):
    outside = s.ListField(
        child=s.DictField(), help_text="Nodes, each with an outcome, a reason and its reads."
    )
    outside_count = s.IntegerField()
    rules = s.ListField(child=s.DictField(), help_text="Those that name what is gone.")
    sensitive = s.DictField(child=s.ListField(child=s.CharField()), help_text="Of the tables in `read`.")
