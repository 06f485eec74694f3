"""What page views share."""

import contextlib
from collections.abc import Iterator

from django import forms
from django.contrib import messages
from django.http import HttpRequest

from portal.errors import InvalidFields, PortalError


@contextlib.contextmanager
def errors_on(form: forms.BaseForm) -> Iterator[None]:
    """Puts a service's complaint beside the field that caused it."""
    try:
        yield
    except InvalidFields as error:
        for name, problem in error.problems.items():
            # A form may put a prefix before names that it does not choose itself.
            field = next((each for each in form.fields if name in (each, each.removeprefix("other-"))), None)
            form.add_error(field, problem)
    except PortalError as error:
        form.add_error(None, str(error))


@contextlib.contextmanager
def errors_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except PortalError as error:
        messages.error(request, str(error))
