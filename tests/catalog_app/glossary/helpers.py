import io
import json

from django.core.management import call_command

from catalog_app.glossary import links, services
from catalog_app.glossary.presenters import Wording
from catalog_app.glossary.workspace import Workspace
from catalog_app.terms.models import Glossary, Link, Term
from portal.accounts.viewer import SYSTEM
from portal.errors import PortalError
from portal.outbox.models import OutboxItem
from tests.helpers import deliver


def term(name):
    return Term.objects.select_related("glossary__source").order_by("-deleted_at").filter(name=name)[0]


def words(name):
    workspace = Workspace()
    found = workspace.own(term(name))
    return Wording(workspace, found.glossary, SYSTEM).describe(workspace.values(found))


def add(name, definition="", **more):
    glossary = Glossary.objects.live().order_by("id").first() or services.add_glossary("Terms", actor=SYSTEM)
    return services.add_term(
        more.pop("glossary", glossary), {"name": name, "definition": definition, **more}, actor=SYSTEM
    )


def change(called, /, version=None, **changes):
    return services.change_node(term(called), changes, actor=SYSTEM, version=version)


def link(name, target):
    return links.link_term(term(name), links.target_called(target, SYSTEM), actor=SYSTEM)


def targets(name):
    return sorted(each.target for each in Link.objects.definitions().filter(term=term(name)))


def names():
    return sorted(Term.objects.live().values_list("name", flat=True))


def waiting():
    """The states of the writes that have not arrived."""
    return list(OutboxItem.objects.filter(closed_at=None).order_by("id").values_list("state", flat=True))


def send():
    deliver(rounds=4)
    left = OutboxItem.objects.filter(closed_at=None)
    assert not left, list(left.values_list("lane", "state", "reason"))


def import_file(path, content=None, *options):
    """The command's JSON. It fails exactly if that has errors."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    out, failed = io.StringIO(), False
    try:
        call_command("import_glossary", str(path), "--json", *options, stdout=out, stderr=io.StringIO())
    except PortalError:
        failed = True
    result = json.loads(out.getvalue())
    assert failed == bool(result["errors"])
    return result


def changes_in(result):
    assert result["errors"] == []
    return {each["name"]: each["change"] for each in result["terms"]}
