from django.db import models


class DbtProject(models.Model):
    """What its last manifest said."""

    source = models.OneToOneField("portal.Source", models.CASCADE, primary_key=True, related_name="+")
    content = models.BinaryField(help_text="Its resources, as gzipped JSON.")
    generated_at = models.DateTimeField()
    loaded_at = models.DateTimeField()
