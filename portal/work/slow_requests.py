"""Lets a worker answer a slow POST, so that it holds no web thread.

The request is put aside, and the browser watches its progress at the same address with `?answer=TICKET`.
A job runs the request through the usual middleware and view, and leaves the response for the browser.
"""

import functools
import io
import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django_htmx.http import reswap, retarget

from portal.accounts.access import PageRequest
from portal.versions import version_of
from portal.work import jobs, sealed
from portal.work.models import Job
from portal.work.wake import is_listening

JOB = "answer_request"
_IN_A_WORKER = "portal.in_a_worker"
_ANSWER_SECONDS = 300
_SMALL_UPLOAD_BYTES = 50_000
# Gzip makes a file at most about this many times smaller.
_GZIP_AT_BEST = 1000
_PIECE_BYTES = 4_000_000
_ADDRESS_KEYS = ("REQUEST_METHOD", "PATH_INFO", "QUERY_STRING", "SERVER_NAME", "SERVER_PORT", "REMOTE_ADDR")

View = Callable[..., HttpResponseBase]


@dataclass(frozen=True)
class SlowWork:
    """A kind of slow request."""

    title: str
    queue: Job.Queue
    workers: str
    # A request that still waits is dropped this long after its page was closed.
    patience_seconds: int


ROW_QUERY = SlowWork("Reading the rows", Job.Queue.ROWS, workers="scans", patience_seconds=120)
UPLOAD = SlowWork("Working through the file", Job.Queue.SYNC, workers="sync", patience_seconds=3600)


def _files(request: PageRequest) -> list[tuple[str, UploadedFile]]:
    return [(name, file) for name, files in request.FILES.lists() for file in files]


def has_large_upload(request: PageRequest, small: int = _SMALL_UPLOAD_BYTES) -> bool:
    return sum(_most_bytes_in(file) for _, file in _files(request)) > small


def _most_bytes_in(file: UploadedFile) -> int:
    is_gzipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    return (file.size or 0) * (_GZIP_AT_BEST if is_gzipped else 1)


def answered_by_a_worker(work: SlowWork, when: Callable[..., bool] | None = None) -> Callable[[View], View]:
    """Decorates a view. `when` gets the view's arguments, and says whether this POST is a slow one.

    If no worker is running, the view answers as usual.
    """

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def answer(request: PageRequest, **arguments: Any) -> HttpResponseBase:
            if request.method != "POST":
                ticket = request.GET.get("answer")
                return _answer_or_progress(request, work, ticket) if ticket else view(request, **arguments)
            is_slow = when is None or when(request, **arguments)
            if not (is_slow and (ticket := hand_over(request, work, request.path_info))):
                return view(request, **arguments)
            if not request.htmx:
                return redirect(_address(request, ticket))
            # The part that asked stays on the page, under the progress, until the answer replaces it.
            progress = render(request, "parts/progress.html", _context(request, work, ticket))
            return reswap(progress, "afterbegin")

        return answer

    return decorate


def name_of(request: PageRequest, ticket: str, path: str) -> str:
    """A ticket is good only for the person who got it, and only while their rights stay the same."""
    user = request.user
    rights = [user.pk, user.role, user.can_see_sensitive, user.hidden_scope_ids]
    return f"portal:request:{version_of([ticket, path, rights])}"


def _address(request: PageRequest, ticket: str) -> str:
    query = request.GET.copy()
    query.setlist("answer", [ticket] if ticket else [])
    return f"{request.path}?{query.urlencode()}".rstrip("?")


def _body_and_type(request: PageRequest) -> tuple[Iterable[bytes], str]:
    if "form" not in (content_type := request.content_type or ""):
        return [request.body], content_type
    boundary = secrets.token_hex(16)
    return _multipart(request, boundary), f"multipart/form-data; boundary={boundary}"


def _multipart(request: PageRequest, boundary: str) -> Iterator[bytes]:
    from urllib3.fields import RequestField

    def start(name: str, file_name: str | None = None) -> bytes:
        (field := RequestField(name, b"", file_name)).make_multipart()
        return f"--{boundary}\r\n{field.render_headers()}".encode()

    yield b"".join(start(name) + f"{each}\r\n".encode() for name, own in request.POST.lists() for each in own)
    for name, file in _files(request):
        yield start(name, file.name)
        yield from file.chunks(_PIECE_BYTES)
        yield b"\r\n"
    yield f"--{boundary}--\r\n".encode()


def hand_over(request: PageRequest, work: SlowWork, answer_path: str) -> str:
    """Queues the request and returns its ticket, or nothing if it must be answered here."""
    from redis import RedisError

    if request.META.get(_IN_A_WORKER) or not is_listening(work.workers):
        return ""
    body, content_type = _body_and_type(request)
    environ = {
        key: value for key, value in request.META.items() if key.startswith("HTTP_") or key in _ADDRESS_KEYS
    }
    environ |= {"CONTENT_TYPE": content_type, "wsgi.url_scheme": request.scheme}
    ticket = secrets.token_hex(12)
    try:
        sealed.keep(name := name_of(request, ticket, answer_path), environ, body, work.patience_seconds)
    except RedisError:
        for _, file in _files(request):
            file.seek(0)
        return ""
    jobs.enqueue(JOB, {"name": name}, queue=work.queue)
    return ticket


def _context(request: PageRequest, work: SlowWork, ticket: str) -> dict[str, Any]:
    own_id = f"progress-{version_of(ticket)}"
    return {
        "title": work.title,
        "address": _address(request, ticket),
        "back": _address(request, ""),
        "own_id": own_id,
        "target": request.htmx.target or own_id,
    }


def answer_and_progress(name: str, patience_seconds: int) -> tuple[HttpResponse | None, dict[str, Any]]:
    """Returns the response once there is one, and the job's progress for as long as there is a job."""
    from redis import RedisError

    # The job is looked up first, because it stores its answer just before it ends.
    job = Job.objects.filter(kind=JOB, payload={"name": name}).first()
    try:
        sealed.keep_longer(name, patience_seconds)
        answer = sealed.read(f"{name}:answer")
    except RedisError:
        answer = None
    if answer:
        head, body = answer
        response = HttpResponse(body.read(), status=head["status"], headers=head["headers"])
        for cookie in head["cookies"]:
            response.cookies.load(cookie)
        return response, {}
    if not job:
        return None, {}
    waiting = Job.objects.filter(queue=job.queue, kind=JOB, lease_until=None)
    return None, {
        "is_running": bool(job.lease_until),
        "ahead": waiting.filter(pk__lt=job.pk).count(),
        "seconds": int((timezone.now() - job.due_at).total_seconds()),
    }


def _answer_or_progress(request: PageRequest, work: SlowWork, ticket: str) -> HttpResponse:
    context = _context(request, work, ticket)
    answer, progress = answer_and_progress(name_of(request, ticket, request.path_info), work.patience_seconds)
    watches_a_whole_page = request.htmx and context["target"] == context["own_id"]
    if answer and not watches_a_whole_page:
        return answer
    context |= progress | {"is_ready": bool(answer), "is_gone": not answer and not progress}
    if not request.htmx:
        return render(request, "waiting.html", context)
    return retarget(render(request, "parts/progress.html", context), f"#{context['own_id']}")


@functools.cache
def _site() -> WSGIHandler:
    return WSGIHandler()


def answer_request(context: jobs.JobContext) -> Iterator[None]:
    """A request is run at most once, since it may cost money. If its worker dies, the page says so."""
    name = context.payload["name"]
    if asked := sealed.read(name, only_once=True):
        environ, body = asked
        environ["CONTENT_LENGTH"] = str(body.seek(0, io.SEEK_END))
        body.seek(0)
        request = WSGIRequest(environ | {"wsgi.input": body, _IN_A_WORKER: True})
        response: Any = _site().get_response(request)
        cookies = [each.OutputString() for each in response.cookies.values()]
        head = {"status": response.status_code, "headers": dict(response.headers), "cookies": cookies}
        sealed.keep(f"{name}:answer", head, [b"".join(response)], _ANSWER_SECONDS)
        request.close()
        body.close()
    yield from ()
