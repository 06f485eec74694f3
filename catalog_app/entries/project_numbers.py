"""The ids of the projects that Google has named by number."""

from django.db import models


class ProjectNumber(models.Model):
    """Google mixes project numbers and ids, even in one reply."""

    number = models.CharField(max_length=200, primary_key=True)
    project_id = models.CharField(max_length=200)


def project_ids() -> dict[str, str]:
    return dict(ProjectNumber.objects.values_list("number", "project_id"))
