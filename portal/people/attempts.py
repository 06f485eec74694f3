"""Limits how fast passwords can be guessed. It counts in PostgreSQL, so it holds across processes."""

import uuid
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.utils import timezone

from portal.accounts.models import PasswordAttempt

MOST_ATTEMPTS, MINUTES = 10, 15


class ThrottledSignInForm(AuthenticationForm):
    """Limits wrong passwords for each name, whether or not it exists.

    A link or sign-on still works, so a guesser locks nobody out.
    """

    is_throttled = False

    def clean(self) -> dict[str, Any]:
        name = self.cleaned_data.get("username", "").casefold()
        PasswordAttempt.objects.filter(at__lt=timezone.now() - timedelta(minutes=MINUTES)).delete()
        # Counted before the password is checked, or many requests at once would all get through.
        attempt = PasswordAttempt.objects.create(name=uuid.UUID(bytes=sha256(name.encode()).digest()[:16]))
        attempts = PasswordAttempt.objects.filter(name=attempt.name)
        if attempts.count() > MOST_ATTEMPTS:
            attempt.delete()
            self.is_throttled = True
            raise ValidationError(f"Too many wrong passwords. Try again in {MINUTES} minutes.")
        cleaned = super().clean()
        if self.get_user():
            attempts.delete()
        return cleaned
