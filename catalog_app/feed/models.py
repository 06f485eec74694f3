from django.db import models


class FeedNotice(models.Model):
    """Word from a feed that an entry has changed. It stays a while after the read, to answer repeats."""

    key = models.UUIDField(primary_key=True, help_text="Of the entry's name.")
    name = models.TextField()
    source = models.ForeignKey("portal.Source", models.CASCADE, related_name="+", db_index=False)
    subscription = models.CharField(max_length=500)
    is_deletion = models.BooleanField(default=False)
    is_waiting = models.BooleanField(default=True)
    # Both this and a message's time come from Pub/Sub's clock, so ours may be off.
    covers_until = models.DateTimeField(
        db_index=True, help_text="Messages up to this time need no further read of the entry."
    )

    class Meta:
        indexes = [
            models.Index(
                fields=["subscription", "-covers_until"],
                condition=models.Q(is_waiting=True),
                name="notice_waiting",
            )
        ]
