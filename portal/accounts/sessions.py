"""Django's sessions in the database, read without the ORM, since every page does it."""

from django.contrib.sessions.backends import db
from django.utils import timezone

from portal.db.rows import rows_of

_READ = "SELECT session_data FROM django_session WHERE session_key = %s AND expire_date > %s"


# The name of the class is part of each stored session's signature.
class SessionStore(db.SessionStore):
    def load(self) -> dict[str, object]:
        rows = rows_of(_READ, [self.session_key, timezone.now()])
        return self.decode(rows[0][0]) if rows else super().load()
