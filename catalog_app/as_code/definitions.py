"""Teams, types and the ownership policy as documents. A key that is left out stays as it is."""

from collections.abc import Iterator
from typing import Any

from catalog_app.aspects.models import AspectType
from catalog_app.entries.models import EntryType
from catalog_app.entries.names import TypeName
from catalog_app.entries.owner_names import Spellings, key_of_owner
from catalog_app.ownership.models import Owner, OwnershipPolicy
from catalog_app.ownership.rules import departed_people
from catalog_app.policy import services
from catalog_app.teams import services as team_services
from catalog_app.types.services import can_be_defined, dataplex_checks, definition_of, save_type
from portal.accounts.viewer import SYSTEM
from portal.as_code.kinds import Document, Kind, Outcome, check_keys
from portal.as_code.values import located, mapping_at, text_at, texts_at, without_blanks
from portal.errors import PortalError
from portal.files.yaml_files import Located

Files = Iterator[tuple[list[str], Document]]
_TEAM_TEXTS, _TEAM_LISTS = ("description", "on_call"), ("contacts", "members")


def _key(name: str) -> str:
    return key_of_owner(team_services.named(name))


def _listed_as(owner: Owner) -> str:
    return owner.name if _key(owner.name) == owner.key else owner.address


def _team(team: Owner, departed: Spellings) -> Document:
    on_call, contacts = team_services.reachable(team, departed)
    said = {"name": "", "on_call": on_call, "contacts": contacts}
    return without_blanks(team_services.described(team) | said)


def export_teams() -> Files:
    if curated := Owner.objects.filter(is_curated=True, merged_into=None).prefetch_related(
        "members", "aliases"
    ):
        departed = departed_people()
        yield [], {"teams": {_listed_as(team): _team(team, departed) for team in curated}}


def apply_teams(document: Located, outcome: Outcome) -> None:
    listed = mapping_at(check_keys(document, document, "teams", ["kind", "teams"]), "teams")
    departed = departed_people()
    for name in listed:
        given = check_keys(mapping_at(listed, name), listed, name, [*_TEAM_TEXTS, *_TEAM_LISTS, "aliases"])
        known = Owner.objects.filter(key=_key(name), is_curated=True, merged_into=None).first()
        before = {"name": known.name} | _team(known, departed) if known else None
        changes: dict[str, Any] = {key: text_at(given, key) for key in _TEAM_TEXTS if key in given}
        changes |= {key: texts_at(given, key) for key in _TEAM_LISTS if key in given}
        # An export leaves deactivated people out, and applying it must not remove them.
        changes = {key: value for key, value in changes.items() if not before or value != before.get(key)}
        with located(listed, name):
            merged_into = Owner.objects.filter(aliases__key=_key(name)).first()
            # With the other among its aliases, the file means to rename the team.
            if merged_into and merged_into.key not in map(_key, texts_at(given, "aliases")):
                raise PortalError(
                    f"{name} has been merged into {merged_into.name}. Separate it, or leave it out."
                )
            # A person is listed by address, and keeps the name that entries give.
            changes |= {} if known and known.address else {"name": name}
            team = team_services.set_up_team(name, actor=SYSTEM, **changes)
            if "aliases" in given:
                _set_aliases(team, texts_at(given, "aliases"))
        team.refresh_from_db()
        outcome.compare(f"team {name}", before, {"name": team.name} | _team(team, departed))


def _set_aliases(team: Owner, names: list[str]) -> None:
    wanted = {_key(name): name for name in names if _key(name) != team.key}
    for alias in team.aliases.all():
        if wanted.pop(alias.key, None) is None:
            team_services.separate_alias(alias, actor=SYSTEM)
    for key, name in wanted.items():
        alias = Owner.objects.filter(key=key).first() or Owner.named(team_services.named(name))
        alias.save()
        if alias.merged_into_id:
            team_services.separate_alias(alias, actor=SYSTEM)
        team_services.merge_teams(alias, team, actor=SYSTEM)


def _type(row: AspectType | EntryType) -> Document:
    own: Document = {"display_name": row.display_name, "description": row.description}
    if isinstance(row, EntryType):
        return without_blanks(
            {"key": row.key} | own | {"aliases": row.aliases, "required_aspects": row.required_aspects}
        )
    marks = "" if row.marks_sensitive == AspectType.Marks.AUTO else str(row.marks_sensitive)
    return without_blanks(
        {"key": row.key} | own | {"marks_sensitive": marks, "template": _in_reading_order(row.template)}
    )


def _in_reading_order(value: Any) -> Any:
    if isinstance(value, dict):
        first = ("name", "type", "index")
        return {
            key: _in_reading_order(value[key])
            for key in sorted(value, key=lambda key: (first.index(key) if key in first else 3, key))
        }
    return [_in_reading_order(item) for item in value] if isinstance(value, list) else value


def _export_types(model: type[AspectType] | type[EntryType]) -> Files:
    for row in model.objects.filter(deleted_at=None):
        parts, document = (
            [row.project, row.type_id if row.location == "global" else f"{row.type_id}-in-{row.location}"],
            _type(row),
        )
        if row.origin != row.Origin.INFERRED and can_be_defined(row):
            yield parts, document
        elif "marks_sensitive" in document:
            yield parts, {key: document[key] for key in ("key", "marks_sensitive")}


def _apply_type(model: Any, document: Located, outcome: Outcome) -> None:
    texts = ["display_name", "description", *(["marks_sensitive"] if model is AspectType else [])]
    others = ["template"] if model is AspectType else ["aliases", "required_aspects"]
    check_keys(document, document, "type", ["kind", "key", *texts, *others])
    name = TypeName.parse(text_at(document, "key"))
    if name is None:
        raise document.error("key must be like my-project.global.retention.", "key")
    changes: dict[str, Any] = {key: text_at(document, key) for key in texts if key in document}
    changes |= {
        key: mapping_at(document, key) if key == "template" else texts_at(document, key)
        for key in others
        if key in document
    }
    known = model.objects.filter(key=str(name)).first()
    with located(document):
        saved = save_type(model, name, actor=SYSTEM, **changes)
    outcome.compare(f"{document['kind']} {name}", known and _type(known), _type(saved))
    if not known or definition_of(known) != definition_of(saved):
        outcome.checks += [(document, check) for check in dataplex_checks(saved)]


def export_policy() -> Files:
    if OwnershipPolicy.objects.exists():
        yield [], services.described(OwnershipPolicy.current())


def apply_policy(document: Located, outcome: Outcome) -> None:
    before = services.described(OwnershipPolicy.current())
    check_keys(document, document, "ownership-policy", ["kind", *before])
    changes: dict[str, Any] = {
        key: texts_at(document, key) for key in ("order", "team_labels", "on_call_labels") if key in document
    }
    if "aspect_type" in document:
        changes["aspect_type"] = text_at(document, "aspect_type") or None
    if "fields" in document:
        changes["fields"] = {
            role: text_at(document["fields"], role) for role in mapping_at(document, "fields")
        }
    if any(before[key] != value for key, value in changes.items()):
        with located(document):
            services.save_policy(services.draft_policy(**changes), actor=SYSTEM)
    outcome.compare("ownership-policy", before, services.described(OwnershipPolicy.current()))


KINDS = [
    Kind(
        "aspect-type",
        10,
        "aspect-types",
        lambda: _export_types(AspectType),
        lambda *given: _apply_type(AspectType, *given),
    ),
    Kind(
        "entry-type",
        20,
        "entry-types",
        lambda: _export_types(EntryType),
        lambda *given: _apply_type(EntryType, *given),
    ),
    Kind("ownership-policy", 30, "ownership-policy", export_policy, apply_policy),
    Kind("teams", 40, "teams", export_teams, apply_teams),
]
