"""What to do about each kind of refusal. Google answers 403 for many causes besides a missing role."""

import re

# Google counts a person's credentials against this project of its own, unless they name a quota project.
_GCLOUDS_OWN_PROJECT = "764086051850"
SERVICE_DISABLED, LOCATION_FORBIDDEN = "SERVICE_DISABLED", "LOCATION_POLICY_VIOLATED"
POLICY_TAG_ROLE = "roles/datacatalog.categoryFineGrainedReader"
TYPE_ROLE = "roles/dataplex.aspectTypeUser"
_SET_QUOTA_PROJECT = (
    "Run `gcloud auth application-default set-quota-project {project}`, and restart the portal."
)
# By the reason that Google gives. `consumer` is the project that the call is counted against.
_CAUSES = {
    SERVICE_DISABLED: (
        "The API {service} is disabled in project {consumer}.",
        "Run `gcloud services enable {service} --project={consumer}`, then try again.",
    ),
    "NO_QUOTA_PROJECT": ("A person's credentials need a quota project.", _SET_QUOTA_PROJECT),
    "USER_PROJECT_DENIED": (
        "The portal's account may not count its calls against project {consumer}.",
        "Run `gcloud projects add-iam-policy-binding {consumer} --member=serviceAccount:ACCOUNT "
        "--role=roles/serviceusage.serviceUsageConsumer`, or choose another quota project.",
    ),
    "SECURITY_POLICY_VIOLATED": (
        "VPC Service Controls keep the portal out of project {project}.",
        "Run the portal inside the perimeter, or ask its admin for an ingress rule for the portal's account.",
    ),
    "ACCESS_TOKEN_SCOPE_INSUFFICIENT": (
        "The portal's credentials have too narrow a scope.",
        "Give the machine the access scope cloud-platform, or run `gcloud auth application-default login` "
        "without --scopes.",
    ),
    "BILLING_DISABLED": (
        "Project {consumer} has no billing account.",
        "Run `gcloud billing projects link {consumer} --billing-account=ID`.",
    ),
    LOCATION_FORBIDDEN: (
        "An organization policy forbids project {project} this location.",
        "Name the locations to read with `portal source set {project} --location LOCATION`.",
    ),
    "CONSUMER_INVALID": (
        "Google knows no project {consumer}, or it has been deleted.",
        "Check the project's id, and the quota project of the portal's credentials.",
    ),
    "responseTooLarge": ("The query's result is too large for BigQuery.", "Narrow it with a rowFilter."),
    "quotaExceeded": (
        "A daily or custom quota of BigQuery is spent in project {project}.",
        "Wait for the next day, or raise it under IAM & Admin → Quotas in Google's console.",
    ),
    "POLICY_TAG": (
        "A column that the query reads has a policy tag, and the portal's account may not read it.",
        f"Grant the account {POLICY_TAG_ROLE} on that tag, or leave the column out of the rule.",
    ),
}
_BIGQUERY_SPELLINGS = {
    "accessNotConfigured": SERVICE_DISABLED,
    "billingNotEnabled": "BILLING_DISABLED",
    "insufficientPermissions": "ACCESS_TOKEN_SCOPE_INSUFFICIENT",
    "policyViolation": "SECURITY_POLICY_VIOLATED",
}
# A call may need these on another resource than the one that it names.
_ROLES_ELSEWHERE = {
    "dataplex.aspectTypes.use": TYPE_ROLE,
    "dataplex.entryTypes.use": "roles/dataplex.entryTypeUser",
    "dataplex.glossaryTerms.use": "roles/dataplex.catalogEditor",
    "iam.serviceAccounts.actAs": "roles/iam.serviceAccountUser",
    "bigquery.jobs.create": "roles/bigquery.jobUser",
    "bigquery.tables.getData": "roles/bigquery.dataViewer",
}


def known_cause(
    reasons: list[str], facts: dict[str, str], said: str, project: str
) -> tuple[str, str, str] | None:
    """Returns a reason, a message and a remedy, unless the refusal is about a role or the request."""
    consumer = facts.get("consumer", project).removeprefix("projects/")
    known = [_BIGQUERY_SPELLINGS.get(each, each) for each in reasons]
    # These two have no reason of their own.
    if consumer == _GCLOUDS_OWN_PROJECT or "requires a quota project" in said:
        known.insert(0, "NO_QUOTA_PROJECT")
    elif "accessDenied" in known and "policy tag" in said:
        known.insert(0, "POLICY_TAG")
    values = {
        "project": project,
        "consumer": consumer,
        "service": facts.get("service", "dataplex.googleapis.com"),
    }
    for reason in known:
        if reason in _CAUSES:
            message, remedy = (text.format(**values) for text in _CAUSES[reason])
            return reason, message, remedy
    return None


def role_named_in(said: str, facts: dict[str, str]) -> tuple[str, str] | None:
    """Returns the missing role and its project, if Google names a permission on another resource."""
    text = f"{facts.get('permission', '')} {facts.get('resource', '')} {said}"
    role = next((role for permission, role in _ROLES_ELSEWHERE.items() if permission in text), None)
    place = re.search(r"(?:projects/|(?:Table|[Pp]roject) |@(?=[\w-]+\.iam\.))([a-z0-9][a-z0-9-]+)", text)
    return (role, place[1]) if role and place else None


def granting(roles: str, project: str, member: str = "serviceAccount:ACCOUNT") -> str:
    """Returns the command that grants a role, or several that are joined by "and"."""
    binding = f"gcloud projects add-iam-policy-binding {project} --member={member}"
    return " && ".join(f"{binding} --role={role}" for role in roles.split(" and "))
