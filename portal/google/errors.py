"""Turns what Google's clients raise into a cause and a remedy."""

from typing import Any

from portal.errors import PassingError, PortalError, Unreachable
from portal.google import remedies
from portal.google.unverified import QUOTA_STATUS, UNSERVED_LOCATION_STATUSES

READ_ROLE = "roles/dataplex.catalogViewer"
WRITE_ROLE = "roles/dataplex.catalogEditor"
BIGQUERY_ROLE = "roles/bigquery.metadataViewer"


class GoogleRefusal(PortalError):
    """Google answered, and asking again would get the same answer."""

    status = 0
    # Empty unless it is one of the causes in remedies.py.
    reason = ""

    @property
    def api_disabled(self) -> bool:
        return self.reason == remedies.SERVICE_DISABLED

    @property
    def lacks_a_role(self) -> bool:
        return self.status == 403 and not self.reason

    @property
    def is_unserved_location(self) -> bool:
        """Says whether a listing was refused because the project can have nothing in that location."""
        return self.status in UNSERVED_LOCATION_STATUSES or self.reason == remedies.LOCATION_FORBIDDEN


class QuotaSpent(PassingError):
    pass


class MissingCredentials(PortalError):
    pass


def missing_credentials(error: Exception) -> MissingCredentials:
    return MissingCredentials(
        "The portal has no working Google credentials.",
        detail=str(error),
        remedy="Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a "
        "service account's key file. Then restart the portal.",
    )


def explain(error: Exception, *, project: str, role: str) -> PortalError | None:
    """Turns an error of Google's or of the network into a message. Returns None for any other."""
    from google.api_core.exceptions import GoogleAPICallError
    from google.auth.exceptions import GoogleAuthError, TransportError
    from google.protobuf.json_format import ParseError
    from requests import RequestException

    if isinstance(error, GoogleAPICallError):
        return _explain_answer(int(error.code or 0), _error_body(error), project, role)
    # A reply that cannot be parsed was cut short, or comes from a proxy.
    if isinstance(error, RequestException | TransportError | ParseError):
        return Unreachable(
            "Google could not be reached.",
            detail=f"({type(error).__name__})",
            remedy="Check this machine's network and proxy. The portal tries again by itself.",
        )
    if isinstance(error, GoogleAuthError):
        return missing_credentials(error)
    return None


def explain_operation(error: dict[str, Any], *, project: str, role: str) -> PortalError:
    """An operation's error has a code of gRPC's, and not a status of HTTP's."""
    from google.api_core.exceptions import from_grpc_status

    return _explain_answer(int(from_grpc_status(error.get("code", 2), "").code or 500), error, project, role)


def _error_body(error: Any) -> dict[str, Any]:
    # The exception's own message starts with the URL, and its class hides the status word.
    try:
        body = error.response.json()["error"]
    except (AttributeError, KeyError, TypeError, ValueError):
        body = None
    # A job that has failed has no reply of its own, and brings its errors.
    return body if isinstance(body, dict) else {"message": str(error.message), "errors": error.errors}


def _explain_answer(status: int, body: dict[str, Any], project: str, role: str) -> PortalError:
    said = f"Google said: {str(body.get('message', ''))[:2000]}".replace("\x00", "")
    details = [*body.get("details", []), *body.get("errors", [])]
    reasons = [str(each.get("reason")) for each in details]
    facts = {key: value for each in details for key, value in each.get("metadata", {}).items()}
    if status == 403 and "rateLimitExceeded" in reasons:
        return QuotaSpent(f"Calls to BigQuery come too fast in project {project}.", detail=said)
    if status == QUOTA_STATUS:
        remedy = "Lower PORTAL_QUOTA_PERCENT if other tools share the quota, or ask Google for more."
        return QuotaSpent(f"The Dataplex quota of project {project} is spent.", detail=said, remedy=remedy)
    if (status >= 500 and status != 501) or status == 408 or body.get("status") == "ABORTED":
        return Unreachable(
            f"Google is unavailable ({status}).", detail=said, remedy="The portal tries again."
        )
    if status == 401:
        return missing_credentials(Exception(said))
    if cause := remedies.known_cause(reasons, facts, said, project):
        refusal = GoogleRefusal(cause[1], detail=said, remedy=cause[2])
        refusal.reason = cause[0]
    elif status == 403:
        role, project = remedies.role_named_in(said, facts) or (role, project)
        refusal = GoogleRefusal(
            f"Permission denied: the portal's account needs {role} in project {project}.",
            detail=said,
            remedy=f"Check the project's id, then run `{remedies.granting(role, project)}`.",
        )
    else:
        refusal = GoogleRefusal(f"Google refused the request ({body.get('status', status)}).", detail=said)
    refusal.status = status
    return refusal
