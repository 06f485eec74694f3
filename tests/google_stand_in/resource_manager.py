"""Says which permissions the caller has. Anyone may ask."""

from google.iam.v1.iam_policy_pb2 import TestIamPermissionsResponse

from tests.google_stand_in import estate as names
from tests.google_stand_in.catalog import Route

# The estate lets one permission stand for several.
_STANDS_FOR = {
    names.READ: "entries.list entries.get entryGroups.list entryTypes.list aspectTypes.list",
    names.WRITE: "entries.update glossaryTerms.update entries.link entryLinks.create "
    "entryGroups.useDefinitionEntryLink tables.update serviceAccounts.actAs",
    names.READ_GLOSSARY: "glossaryTerms.list",
    names.READ_BIGQUERY: "datasets.get",
    names.READ_LAKES: "zones.list assets.list datascans.list datascans.getData",
    names.EDIT_SCANS: "datascans.create datascans.run",
    names.QUERY: "tables.getData jobs.listAll",
    names.READ_LINEAGE: "locations.searchLinks events.get events.getFields",
}


def held_permissions(estate, call):
    own = call.project.permissions
    implied = {name for each in own for name in _STANDS_FOR.get(each, "").split()}
    return {
        "permissions": [
            each for each in call.body["permissions"] if each in own or each.partition(".")[2] in implied
        ]
    }


_PATH = "projects/[^/]+:testIamPermissions"
ROUTES = [
    Route("TestIamPermissions", "POST", _PATH, held_permissions, TestIamPermissionsResponse, (), "", "iam")
]
