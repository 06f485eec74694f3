"""Errors whose text is written for the person who meets them."""


class PortalError(Exception):
    """Shown as it is: exit 2 from a command, 400 from the API, a message on a page."""

    def __init__(self, message: str, *, remedy: str = "", detail: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy
        # May name entries, so it is kept from people who cannot see all of them.
        self.detail = detail

    @property
    def cause(self) -> str:
        """Returns what went wrong, without the remedy."""
        return f"{self.message} {self.detail}".strip()

    def __str__(self) -> str:
        return " ".join(part for part in (self.message, self.detail, self.remedy) if part)


class InvalidFields(PortalError):
    """Bad input, by field."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(" ".join(f"{field}: {problem}" for field, problem in problems.items()))
        self.problems = problems


class StateConflict(PortalError):
    """The request is well formed, but things are no longer as its sender saw them."""

    # The fields that somebody else has changed, where that is the cause.
    fields: tuple[str, ...] = ()


class ChangedMeanwhile(StateConflict):
    """Somebody else has changed a value that the person saw. `change` says how."""

    def __init__(self, change: str, fields: tuple[str, ...] = ()) -> None:
        super().__init__(f"While you were editing, {change}.")
        self.change, self.fields = change, fields


class Ambiguous(PortalError):
    """A name fits several things."""


class PassingError(PortalError):
    """Trying again later may work."""


class Unreachable(PassingError):
    """Another system did not answer. The remedy says that the portal tries again, as its jobs do."""


class Busy(PassingError):
    """Other work kept this from getting its turn in time."""


class NotAllowed(PortalError):
    """The person's role lets them in, but this one thing is not theirs to change."""
