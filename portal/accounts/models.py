import functools
from datetime import datetime, timedelta
from typing import Any, ClassVar, Self

from django.conf import settings
from django.contrib.auth.models import AbstractUser, Group, UserManager
from django.db import models
from django.utils import timezone

from portal.db.rows import prepared_rows

SIGN_ON_LASTS = timedelta(hours=12)
TOKENS_PAUSE_AFTER = timedelta(days=30)
# Nearly every request asks this.
_CLOSED_TO_USER = """
    SELECT id FROM portal_accessscope scope WHERE restricted AND NOT EXISTS (
        SELECT FROM portal_accessscope_groups allowed JOIN portal_user_groups member USING (group_id)
        WHERE allowed.accessscope_id = scope.id AND member.user_id = %s
    )
"""


class Role(models.TextChoices):
    """Each role can do all that the ones before it can."""

    VIEWER = "viewer", "Viewer"
    ONCALL = "oncall", "On-call"
    STEWARD = "steward", "Steward"
    ADMIN = "admin", "Admin"


@functools.cache
def rank(role: str) -> int:
    return Role.values.index(role)


class People(UserManager["User"]):
    def create_superuser(self, *arguments: Any, **fields: Any) -> "User":
        """Only the role counts here, so Django's createsuperuser gives one."""
        return super().create_superuser(*arguments, **{"role": Role.ADMIN, **fields})


class User(AbstractUser):
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)
    can_see_sensitive = models.BooleanField(default=False, help_text="No role includes this right.")
    wants_digest = models.BooleanField(default=False)
    times_signed_out = models.PositiveIntegerField(
        default=0, db_default=0, help_text="Raising it ends every session that the person has."
    )
    signed_on_at = models.DateTimeField(null=True, blank=True, help_text="Last, through a provider.")
    pause_told_at = models.DateTimeField(null=True, blank=True, help_text="That their tokens will pause.")
    digest_sent_at = models.DateTimeField(null=True, blank=True)

    objects: ClassVar[People] = People()

    # Set for one request by a token, which may allow less than its user can do.
    token_role: str | None = None

    def get_session_auth_hash(self) -> str:
        usual = super().get_session_auth_hash()
        return f"{usual}.{self.times_signed_out}" if self.times_signed_out else usual

    @property
    def tokens_pause_at(self) -> datetime | None:
        """The provider does not say when someone leaves, so their tokens wait for them to sign on again."""
        return (
            self.signed_on_at + TOKENS_PAUSE_AFTER
            if self.signed_on_at and settings.PORTAL_PROVIDERS
            else None
        )

    @property
    def address(self) -> str:
        """Returns the address by which entries name this person, in lower case."""
        return (self.email or (self.username if "@" in self.username else "")).lower()

    @property
    def names(self) -> list[str]:
        return list(filter(None, [self.address, self.username, self.get_full_name()]))

    @property
    def acting_role(self) -> str:
        return min(self.role, self.token_role or self.role, key=rank)

    def has_role(self, role: str) -> bool:
        return self.is_active and rank(self.acting_role) >= rank(role)

    @property
    def is_oncall(self) -> bool:
        return self.has_role(Role.ONCALL)

    @property
    def is_steward(self) -> bool:
        return self.has_role(Role.STEWARD)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)

    @property
    def person(self) -> Self:
        """Returns the row to store as an author. The system, which is the other kind of viewer, has none."""
        return self

    # A user object lives for one request, and a page asks several times.
    @functools.cached_property
    def hidden_scope_ids(self) -> list[int]:
        if not self.is_active:
            return list(AccessScope.objects.values_list("id", flat=True))
        closed = [] if self.is_admin else [pk for (pk,) in prepared_rows(_CLOSED_TO_USER, [self.pk])]
        return (
            [*closed, *AccessScope.objects.filter(parent__in=closed).values_list("id", flat=True)]
            if closed
            else []
        )

    @functools.cached_property
    def hidden_scope_keys(self) -> list[str]:
        return list(AccessScope.objects.filter(pk__in=self.hidden_scope_ids).values_list("key", flat=True))

    @property
    def sees_every_scope(self) -> bool:
        return not self.hidden_scope_ids


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    role = models.CharField(max_length=16, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=8, help_text="The token's last characters, to recognise it by.")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.expires_at <= (now := timezone.now()):
            return "expired"
        return "paused" if (pause_at := self.user.tokens_pause_at) and pause_at <= now else "active"


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class AccessScope(models.Model):
    """A source or a dataset, as a unit that can be restricted to groups."""

    key = models.CharField(max_length=1400, unique=True)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    restricted = models.BooleanField(default=False)
    is_held = models.BooleanField(
        default=False, db_default=False, help_text="The portal restricted it, until an admin decides."
    )
    groups = models.ManyToManyField(Group, related_name="access_scopes")

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(restricted=True), name="scope_restricted")]


class GroupRule(models.Model):
    """What a group at the sign-on provider gives its members."""

    group = models.CharField(max_length=150)
    role = models.CharField(max_length=16, choices=Role, blank=True)
    team = models.CharField(max_length=200, blank=True, help_text="Its name, or an alias.")

    class Meta:
        ordering = ["group", "id"]
        constraints = [models.UniqueConstraint(fields=["group", "role", "team"], name="one_group_rule")]


class PasswordAttempt(models.Model):
    name = models.UUIDField(db_index=True, help_text="A digest, since people type passwords there too.")
    at = models.DateTimeField(default=timezone.now, db_index=True)
