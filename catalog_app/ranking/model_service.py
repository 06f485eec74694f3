"""One thread of a worker holds the model, and embeds the questions of all web processes, through Redis."""

import contextlib
import logging
import secrets
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.conf import settings

from portal.db.redis import redis_client
from portal.errors import PortalError

if TYPE_CHECKING:
    from catalog_app.ranking.model import Model

logger = logging.getLogger(__name__)
_QUESTIONS, _STATUS, READY = "portal:model:questions", "portal:model:status", "ready"
_PATIENCE_SECONDS = 0.5
_STATUS_LASTS_SECONDS, _RETRY_SECONDS = 3, 600
_TICKET_LENGTH = 24


class ModelService(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="search model", daemon=True)
        self.model: Model | None = None
        self.stopped = threading.Event()

    def run(self) -> None:
        from redis import RedisError

        while not self.stopped.is_set():
            try:
                self._answer_one() if self.model else self._load()
            except RedisError:
                self.stopped.wait(1)

    def _load(self) -> None:
        from catalog_app.ranking.model import Model

        redis_client().set(_STATUS, "The model is being fetched and loaded.", ex=_RETRY_SECONDS)
        try:
            self.model = Model(settings.PORTAL_SEARCH_MODEL)
        except PortalError as error:
            logger.warning("Search works on words alone. %s", error)
            redis_client().set(_STATUS, str(error), ex=_RETRY_SECONDS + 60)
            self.stopped.wait(_RETRY_SECONDS)

    def _answer_one(self) -> None:
        assert self.model is not None
        redis = redis_client()
        redis.set(_STATUS, READY, ex=_STATUS_LASTS_SECONDS)
        asked: Any = redis.blpop([_QUESTIONS], timeout=1)
        if asked:
            ticket, text = asked[1][:_TICKET_LENGTH].decode(), asked[1][_TICKET_LENGTH:].decode()
            answer = bytes([self.model.knows(text)]) + self.model.vector_of(text).tobytes()
            key = f"{_QUESTIONS}:{ticket}"
            redis.rpush(key, answer)
            redis.expire(key, _STATUS_LASTS_SECONDS)


# The one that runs in this process, if any does.
running: list[ModelService] = []
_starting = threading.Lock()


def own_model() -> "Model | None":
    """Starts the service in this process, and returns its model once that is loaded."""
    with _starting:
        if not (running and running[0].is_alive()):
            running[:] = [ModelService()]
            running[0].start()
    return running[0].model


def model_status() -> str:
    """Returns READY, or why the model is not. It is empty if no worker has said."""
    from redis import RedisError

    with contextlib.suppress(RedisError):
        said: Any = redis_client().get(_STATUS)
        return (said or b"").decode()
    return ""


def ask_for_vector(text: str) -> Callable[[], bytes]:
    """Sends the text off, and returns a function that waits for the answer.

    Its first byte says whether the model knows the words, and the rest is the vector. It is empty if none
    comes.
    """
    from redis import RedisError

    if not settings.PORTAL_SEARCH_MODEL or model_status() != READY:
        return bytes
    ticket, redis = secrets.token_hex(_TICKET_LENGTH // 2), redis_client()

    def answer() -> bytes:
        with contextlib.suppress(RedisError):
            reply: Any = redis.blpop([f"{_QUESTIONS}:{ticket}"], timeout=_PATIENCE_SECONDS)
            return reply[1] if reply else b""
        return b""

    with contextlib.suppress(RedisError):
        question = (ticket + text).encode(errors="replace")
        redis.rpush(_QUESTIONS, question)
        # Those who asked longer ago have stopped waiting.
        redis.ltrim(_QUESTIONS, -20, -1)
        return answer
    return bytes
