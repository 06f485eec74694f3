from django.db import models
from django.utils import timezone


class RuleTrack(models.Model):
    """One rule through time, whatever becomes of its name, its terms and its place in the spec."""

    scan = models.ForeignKey("Scan", models.CASCADE, related_name="tracks")
    body = models.JSONField(help_text="The rule, as it last ran.")
    last_seen = models.DateTimeField()
    slide = models.JSONField(null=True, help_text="The ratios before and now, while it slides.")
    slide_told_at = models.DateTimeField(null=True)
    muted_until = models.DateTimeField(null=True, db_index=True)
    muted_by = models.CharField(max_length=150, blank=True)
    mute_reason = models.TextField(blank=True)

    @property
    def is_muted(self) -> bool:
        return bool(self.muted_until and self.muted_until > timezone.now())

    @property
    def title(self) -> str:
        from quality_app.specs.model import Rule

        return Rule(self.body, "").title


class UpstreamFailure(models.Model):
    """The failing scan that gives a table the status "upstream failing"."""

    entry = models.OneToOneField("catalog_app.Entry", models.CASCADE, primary_key=True, related_name="+")
    scan = models.ForeignKey("Scan", models.CASCADE, related_name="+")
