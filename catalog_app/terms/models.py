from typing import Any, ClassVar, Self

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.urls import reverse
from django.utils import timezone

from catalog_app.entries.models import Entry
from catalog_app.entries.names import TermName
from portal.accounts.models import User
from portal.accounts.scopes import ScopedQuerySet
from portal.accounts.viewer import Viewer

# A node's fields by name. Other nodes are given by their primary keys.
Values = dict[str, Any]


class Node(models.Model):
    """A glossary, a category or a term. Its columns are what people see; only glossary.editor writes them."""

    noun: ClassVar[str]
    # The values that are columns, with their attributes.
    attributes: ClassVar[dict[str, str]] = {"name": "name", "definition": "definition"}

    resource_id = models.CharField(max_length=300)
    name = models.TextField()
    definition = models.TextField(blank=True)
    version = models.PositiveIntegerField(default=0)
    updated_at = models.DateTimeField(default=timezone.now)
    deleted_at = models.DateTimeField(null=True)

    remote = models.JSONField(null=True, help_text="Its fields as Dataplex last showed them, if it is there.")
    remote_updated_at = models.DateTimeField(null=True)
    unsent = models.JSONField(default=dict, help_text="For each field with an unsent edit, its remote base.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        raise NotImplementedError

    @property
    def home(self) -> "Glossary":
        raise NotImplementedError

    @property
    def resource(self) -> str:
        """Returns its name in Dataplex."""
        raise NotImplementedError

    @property
    def lane(self) -> str:
        """Names the outbox lane in which its writes go, one at a time."""
        return f"{self.noun}:{self.pk}"

    @property
    def is_published(self) -> bool:
        return self.deleted_at is None


class NodeQuerySet(ScopedQuerySet[Any]):
    scope_path = "glossary__source__scope"

    def live(self) -> Self:
        return self.filter(deleted_at=None)


class GlossaryQuerySet(NodeQuerySet):
    scope_path = "source__scope"


class Glossary(Node):
    noun = "glossary"

    source = models.ForeignKey("portal.Source", models.PROTECT, related_name="glossaries")
    location = models.CharField(max_length=100, default="global")

    objects = GlossaryQuerySet.as_manager()

    class Meta:
        ordering = ["name", "id"]
        verbose_name_plural = "glossaries"
        constraints = [
            models.UniqueConstraint(fields=["source", "location", "resource_id"], name="glossary_name")
        ]

    def get_absolute_url(self) -> str:
        return f"{reverse('glossary')}?glossary={self.pk}"

    @property
    def home(self) -> "Glossary":
        return self

    @property
    def resource(self) -> str:
        return f"projects/{self.source.name}/locations/{self.location}/glossaries/{self.resource_id}"

    def inside(self, model: type[Node]) -> models.QuerySet[Any]:
        """Returns the glossary's terms or its categories."""
        return (Term.objects if model is Term else Category.objects).filter(glossary=self.pk)

    @property
    def in_dataplex(self) -> bool:
        return self.source.is_google

    @property
    def key(self) -> str:
        """Returns what files and commands call it."""
        return (
            f"{self.source.name}.{self.location}.{self.resource_id}" if self.in_dataplex else self.resource_id
        )


class Category(Node):
    noun = "category"
    attributes = Node.attributes | {"category": "category_id"}

    glossary = models.ForeignKey(Glossary, models.PROTECT, related_name="categories")
    category = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="+", help_text="The one that it lies in."
    )

    objects = NodeQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "categories"
        constraints = [models.UniqueConstraint(fields=["glossary", "resource_id"], name="category_name")]

    def get_absolute_url(self) -> str:
        return f"{reverse('glossary')}?glossary={self.glossary_id}&category={self.pk}"

    @property
    def home(self) -> Glossary:
        return self.glossary

    @property
    def resource(self) -> str:
        return f"{self.glossary.resource}/categories/{self.resource_id}"


class Status(models.TextChoices):
    DRAFT = "draft"
    APPROVED = "approved"
    DEPRECATED = "deprecated"


# What people call a draft that waits for a steward.
IN_REVIEW = "in review"


class TermQuerySet(NodeQuerySet):
    def published(self) -> Self:
        return self.live().exclude(status=Status.DRAFT)


class Term(Node):
    noun = "term"
    attributes = Category.attributes | {
        "overview": "overview",
        "contacts": "contacts",
        "status": "status",
        "replacement": "replacement_id",
    }

    entry = models.OneToOneField(
        Entry,
        models.PROTECT,
        primary_key=True,
        related_name="term",
        help_text="Puts it into the search. It is live only while the term is published.",
    )
    glossary = models.ForeignKey(Glossary, models.PROTECT, related_name="terms", db_index=False)
    category = models.ForeignKey(Category, models.PROTECT, null=True, related_name="terms")
    overview = models.TextField(blank=True, help_text="Markdown.")
    contacts = models.JSONField(default=list, help_text="Each has a role, a name and an id.")
    synonyms = ArrayField(models.TextField(), default=list, help_text="Those that are not terms themselves.")
    status = models.CharField(max_length=16, choices=Status, default=Status.APPROVED)
    replacement = models.ForeignKey("self", models.PROTECT, null=True, related_name="replaces")
    folded_name = models.TextField()
    spellings = ArrayField(models.TextField(), default=list, help_text="Its names, with words run together.")
    entry_updated_at = models.DateTimeField(null=True, help_text="Of its entry in Dataplex.")
    entry_read_at = models.DateTimeField(null=True)

    objects = TermQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["glossary", "resource_id"], name="term_name")]
        indexes = [
            models.Index(fields=["folded_name"], name="term_by_name"),
            GinIndex(fields=["spellings"], name="term_by_spelling", fastupdate=False),
        ]

    def get_absolute_url(self) -> str:
        return f"/glossary/terms/{self.pk}"

    @property
    def home(self) -> Glossary:
        return self.glossary

    @property
    def resource(self) -> str:
        return f"{self.glossary.resource}/terms/{self.resource_id}"

    @property
    def term_name(self) -> TermName:
        glossary = self.glossary
        return TermName(glossary.source.name, glossary.location, glossary.resource_id, self.resource_id)

    @property
    def is_published(self) -> bool:
        return self.deleted_at is None and self.status != Status.DRAFT


class LinkQuerySet(ScopedQuerySet["Link"]):
    def visible_to(self, user: Viewer) -> Self:
        """A link is visible if both of its ends are."""
        if not (hidden := user.hidden_scope_ids):
            return self.all()
        return self.exclude(entry__scope__in=hidden).exclude(term__entry__scope__in=hidden)

    def definitions(self) -> Self:
        """The links between terms and assets that are in force."""
        return self.filter(
            kind=Link.Kind.DEFINITION, state=Link.State.LINKED, entry__deleted_at=None, term__deleted_at=None
        )


class Link(models.Model):
    """A link from a term to an asset, or to the entry of a term with a higher key. It is never erased."""

    class Kind(models.TextChoices):
        DEFINITION = "definition"
        SYNONYM = "synonym"
        RELATED = "related"

    class State(models.TextChoices):
        LINKED = "linked"
        UNLINKED = "unlinked"
        LOST = "lost", "Vanished in Dataplex"
        DISMISSED = "dismissed", "Suggested, and not wanted"

    kind = models.CharField(max_length=16, choices=Kind)
    term = models.ForeignKey(Term, models.PROTECT, related_name="links", db_index=False)
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="term_links")
    column = models.TextField(blank=True)
    state = models.CharField(max_length=16, choices=State)
    is_unsent = models.BooleanField(
        default=False, help_text="People set its state, which a sync then leaves."
    )
    remote_names = ArrayField(models.TextField(), default=list, help_text="Dataplex may have it twice.")
    written_at = models.DateTimeField(null=True, help_text="Dates reads against the portal's writes.")

    objects = LinkQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["term", "entry", "kind", "column"], name="one_link")]

    @property
    def lane(self) -> str:
        return f"link:{self.pk}"

    @property
    def target(self) -> str:
        return ".".join(filter(None, [self.entry.unique_label, self.column]))


class LinkCheck(models.Model):
    """When Dataplex was last asked for the links that a term or an asset has in one location."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="+", db_index=False)
    location = models.CharField(max_length=100)
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "location"], name="one_link_check")]


class ProposalQuerySet(ScopedQuerySet["Proposal"]):
    scope_path = "term__glossary__source__scope"

    def open(self) -> Self:
        return self.filter(state=Proposal.State.OPEN, term__deleted_at=None)


class Proposal(models.Model):
    """A change that waits for a steward. A proposed new term is a draft, and the change approves it."""

    class State(models.TextChoices):
        OPEN = "open"
        APPROVED = "approved"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"

    term = models.ForeignKey(Term, models.PROTECT, related_name="proposals")
    made_the_term = models.BooleanField(default=False)
    base = models.JSONField(help_text="The term's values as the author saw them.")
    changes = models.JSONField()
    reason = models.TextField(blank=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    author_name = models.CharField(max_length=150, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    batch = models.UUIDField(null=True, help_text="Of the import that made it.")
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    comment = models.TextField(blank=True)
    decided_by = models.CharField(max_length=150, blank=True)
    decided_at = models.DateTimeField(null=True)

    objects = ProposalQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def get_absolute_url(self) -> str:
        return reverse("proposal", args=[self.pk])

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN

    @property
    def proposer(self) -> str:
        return self.author_name or "A command"

    @property
    def is_of_new_term(self) -> bool:
        return bool(self.base["status"] == Status.DRAFT)


class GlossaryImportQuerySet(models.QuerySet["GlossaryImport"]):
    def visible_to(self, user: User) -> Self:
        """A preview names tables and terms as its author saw them."""
        own = self.exclude(source__scope__in=user.hidden_scope_ids).filter(author=user)
        return self.all() if user.sees_every_scope else own


class GlossaryImport(models.Model):
    class State(models.TextChoices):
        PREVIEW = "preview"
        APPLIED = "applied"
        UNDONE = "undone"

    file_name = models.TextField()
    glossary_key = models.TextField(help_text="The import makes the glossary if there is none.")
    source = models.ForeignKey("portal.Source", models.CASCADE, null=True, related_name="+")
    sheet = models.JSONField(help_text="The file's rows, columns and problems.")
    terms = models.JSONField(default=list, help_text="What it does to each.")
    errors = models.JSONField(default=list)
    notes = models.JSONField(default=list)
    state = models.CharField(max_length=16, choices=State, default=State.PREVIEW)
    batch = models.UUIDField(unique=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    objects = GlossaryImportQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def get_absolute_url(self) -> str:
        return reverse("glossary-import", args=[self.pk])
