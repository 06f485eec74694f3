"""Turns what Google's clients raise into a cause and a remedy."""

from typing import Any

from portal.errors import PassingError, PortalError, Unreachable
from portal.google.unverified import BIGQUERY_RATE_REASONS, QUOTA_STATUS

READ_ROLE = "roles/dataplex.catalogViewer"
WRITE_ROLE = "roles/dataplex.catalogEditor"
BIGQUERY_ROLE = "roles/bigquery.metadataViewer"


class GoogleRefusal(PortalError):
    """Google answered, and asking again would get the same answer."""

    status = 0
    api_disabled = False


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


def _error_body(error: Any) -> dict[str, Any]:
    # The exception's own message starts with the URL, and its class hides the status word.
    try:
        body = error.response.json()["error"]
    except (AttributeError, KeyError, TypeError, ValueError):
        body = None
    return body if isinstance(body, dict) else {"message": str(error.message)}


def _explain_answer(status: int, body: dict[str, Any], project: str, role: str) -> PortalError:
    said = f"Google said: {str(body.get('message', ''))[:2000]}".replace("\x00", "")
    if any(each.get("reason") in BIGQUERY_RATE_REASONS for each in body.get("errors", [])):
        return QuotaSpent(f"The BigQuery quota of project {project} is spent.", detail=said)
    if status == QUOTA_STATUS:
        remedy = "Lower PORTAL_QUOTA_PERCENT if other tools share the quota, or ask Google for more."
        return QuotaSpent(f"The Dataplex quota of project {project} is spent.", detail=said, remedy=remedy)
    if (status >= 500 and status != 501) or status == 408 or body.get("status") == "ABORTED":
        return Unreachable(
            f"Google is unavailable ({status}).", detail=said, remedy="The portal tries again."
        )
    if status == 401:
        return missing_credentials(Exception(said))
    disabled = [each for each in body.get("details", []) if each.get("reason") == "SERVICE_DISABLED"]
    if disabled:
        # With a person's credentials, the API must be on in their quota project.
        facts = disabled[0].get("metadata", {})
        service = facts.get("service", "dataplex.googleapis.com")
        consumer = facts.get("consumer", project).removeprefix("projects/")
        refusal = GoogleRefusal(
            f"The API {service} is disabled in project {consumer}.",
            detail=said,
            remedy=f"Run `gcloud services enable {service} --project={consumer}`, then try again.",
        )
        refusal.api_disabled = True
    elif status == 403:
        refusal = GoogleRefusal(
            f"Permission denied: the portal's account needs {role} in project {project}.",
            detail=said,
            remedy=f"Check the project's id, then run `gcloud projects add-iam-policy-binding {project} "
            f"--member=serviceAccount:ACCOUNT --role={role}`.",
        )
    else:
        refusal = GoogleRefusal(f"Google refused the request ({body.get('status', status)}).", detail=said)
    refusal.status = status
    return refusal
