from django.db import models


class SearchCount(models.Model):
    """How one search fared on one day. It does not say who asked."""

    text = models.CharField(max_length=200)
    day = models.DateField(db_index=True)
    searches = models.PositiveIntegerField()
    without_results = models.PositiveIntegerField(help_text="Those that found nothing at all.")
    unanswered = models.PositiveIntegerField(help_text="Those on a page that had results and no answer.")
    clicks = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["text", "day"], name="one_search_count")]
