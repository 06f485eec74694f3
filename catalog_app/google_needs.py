"""Tells `doctor` what a source's edits need in the projects that hold its types and terms."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef

from catalog_app.aspects.models import AspectType, RemoteAspect
from catalog_app.entries.bigquery_facts import BigQueryFacts
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.terms.models import Glossary
from portal.google.errors import WRITE_ROLE
from portal.google.remedies import POLICY_TAG_ROLE, TYPE_ROLE
from portal.operations.checks import OK, Finding
from portal.operations.google_permissions import Need
from portal.sources.models import Source


def needs_of_edits(source: Source) -> Iterator[Need]:
    if not source.write_back:
        return
    in_use = Exists(RemoteAspect.objects.filter(type=OuterRef("pk"), entry__source=source))
    rules = OwnershipRules()
    for each in AspectType.objects.filter(deleted_at=None).exclude(origin="portal").annotate(in_use=in_use):
        is_for_owners = rules.is_ownership(each)
        if (each.in_use or is_for_owners) and not (each.is_system or each.is_contributed):
            purpose = "write owners" if is_for_owners else "write aspects of this project's types"
            yield Need(purpose, TYPE_ROLE, ("dataplex.aspectTypes.use",), is_for_owners, each.project)
    glossaries = Glossary.objects.filter(remote__isnull=False, deleted_at=None)
    for project in glossaries.values_list("source__name", flat=True):
        yield Need("link this project's terms", WRITE_ROLE, ("dataplex.glossaryTerms.use",), project=project)


def check_policy_tags(source: Source) -> Iterator[Finding]:
    if BigQueryFacts.objects.filter(entry__source=source).exclude(policy_tags={}).exists():
        text = f"Columns with policy tags are read only where the account has {POLICY_TAG_ROLE} on the tag."
        yield Finding(OK, source.name, text)
