"""What page views share."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, QueryDict

from portal.errors import InvalidFields, NotAllowed, PortalError
from portal.versions import version_of

_SUBMISSIONS_REMEMBERED = 20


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
    except NotAllowed:
        raise
    except InvalidFields as error:
        messages.error(request, " ".join(error.problems.values()))
    except PortalError as error:
        messages.error(request, str(error))


def ids_in(data: QueryDict, name: str) -> list[int]:
    return [
        int(text) for text in data.getlist(name) if text.isascii() and text.isdecimal() and len(text) < 19
    ]


def page_of(request: HttpRequest, rows: Any, size: int = 50) -> Page:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def full_url(path: str) -> str:
    """Returns the whole address of a path, for links that leave the portal."""
    if settings.PORTAL_BASE_URL:
        return settings.PORTAL_BASE_URL + path
    last_used = settings.PORTAL_HOME / "up.lock"
    local = last_used.read_text().strip().rstrip("/") if last_used.exists() else ""
    return (local or "http://127.0.0.1:8000") + path


def _submission(request: HttpRequest) -> str:
    """Names one press of one page's button. Each page that is shown has a CSRF token of its own."""
    is_form = request.method == "POST" and request.content_type == "application/x-www-form-urlencoded"
    if not is_form or request.path.startswith("/api/") or "csrfmiddlewaretoken" not in request.POST:
        return ""
    return version_of([request.path, sorted(request.POST.lists())])


def note_done(request: HttpRequest, page: str = "") -> None:
    """A view calls this if it answers a change with a page. Reloading that then leads to `page` instead."""
    if key := _submission(request):
        done = [*request.session.get("done", []), [key, page or request.get_full_path()]]
        request.session["done"] = done[-_SUBMISSIONS_REMEMBERED:]


def page_after_repeat(request: HttpRequest) -> str:
    """Returns where to send a browser that repeats a change, and nothing for any other request."""
    key = _submission(request)
    return dict(request.session.get("done", [])).get(key, "") if key else ""
