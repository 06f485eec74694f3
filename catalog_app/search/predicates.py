"""What each predicate asks of a document."""

import difflib
import math
from collections.abc import Sequence

import orjson
from django.db.models import Q
from django.db.models.functions import Coalesce

from catalog_app.aspects.fields import fields_of
from catalog_app.aspects.models import AspectType
from catalog_app.entries.lookup import entries_named
from catalog_app.entries.models import TABLE_KINDS, TERM_KIND, Entry, EntryType
from catalog_app.entries.names import TypeName
from catalog_app.entries.owner_names import ADDRESS
from catalog_app.entries.project_numbers import project_ids
from catalog_app.index import terms
from catalog_app.index.terms import Condition, all_of, any_of, either, every, has, negated, term
from catalog_app.index.vocabulary import known_terms_holding, like_escaped
from catalog_app.ownership.models import Owner, team_words
from catalog_app.ownership.permissions import own_owner_ids
from catalog_app.search.named_terms import terms_matching
from catalog_app.search.periods import COMPARISONS, bounds_of, period_of
from catalog_app.search.syntax import Predicate, QueryError
from catalog_app.words import folded, runs_in
from portal.accounts.models import User
from portal.db.rows import rows_of

# The index slows down on a longer list of alternatives. So many match so much that reading rows is quick.
_MOST_ALTERNATIVES = 200
_SOME_TERM = "EXISTS (SELECT FROM unnest(tsvector_to_array(terms)) one WHERE one {})"
_FACT_HOLDS = "EXISTS (SELECT FROM jsonb_array_elements_text(facts -> %s) one WHERE strpos(one, %s) > 0)"
ASSETS_ONLY = Condition("", f"kind <> '{TERM_KIND}'")
_PLACE_FITS = "(kind <> 'dataset' AND project || '.' || dataset ILIKE %s)"
_FQN_HOLDS = "entry_id IN (SELECT id FROM catalog_app_entry WHERE fqn ILIKE %s)"


def condition_for(predicate: Predicate, user: User) -> Condition:
    key, value, is_exact = predicate.key, folded(predicate.value), predicate.operator == "="
    match key:
        case "name" | "displayname":
            return _name(value, is_exact, also_id=key == "name")
        case "column":
            return _known(terms.COLUMN, value, is_exact)
        case "projectid":
            return _known(
                terms.PROJECT, project_ids().get(value, value) if value.isdigit() else value, is_exact
            )
        case "parent":
            return _parent(predicate.value, is_exact, user)
        case "description":
            return Condition(all_of(map(_in_description, runs_in(predicate.value))) or terms.NOTHING)
        case "type":
            return _entry_type(predicate.value)
        case "system":
            return Condition(has(terms.SYSTEM, value))
        case "location":
            return Condition(has(terms.LOCATION, value))
        case "fully_qualified_name":
            return _fqn(predicate.value, is_exact, user)
        case "createtime" | "updatetime":
            return _time(predicate)
        case "label":
            return _label_value(predicate) if predicate.member else _known(terms.LABEL, value, is_exact)
        case "aspect" if predicate.member:
            return _aspect_field(predicate, user)
        case "aspect":
            return _one_of(terms.ASPECT, [each.pk for each in _aspect_types(value, is_exact, user)])
        case "owner":
            return _owner(predicate.value, is_exact, user)
        case "term":
            return _one_of(terms.GLOSSARY_TERM, terms_matching(predicate.value, is_exact, user))
        case "is":
            return state_condition(value)
    # orgid: entries do not say which organisation they are in.
    return Condition()


def state_condition(state: str) -> Condition:
    unowned = Condition(has(terms.TEAM, terms.NO_TEAM))
    return {"unowned": unowned, "owned": every([negated(unowned), ASSETS_ONLY])}.get(state) or Condition(
        has(terms.STATE, state)
    )


def _in_description(run: list[str]) -> str:
    return any_of(
        [has(terms.IN_DESCRIPTION, "".join(run)), all_of(has(terms.IN_DESCRIPTION, word) for word in run)]
    )


def _one_of(tag: str, texts: Sequence[object]) -> Condition:
    if len(texts) <= _MOST_ALTERNATIVES:
        return Condition(has(tag, *texts))
    return Condition("", _SOME_TERM.format("= ANY(%s)"), ([term(tag, text) for text in texts],))


def _known(tag: str, value: str, is_exact: bool) -> Condition:
    found = [value] if is_exact else known_terms_holding(tag, value, _MOST_ALTERNATIVES)
    if found is None:
        return Condition("", _SOME_TERM.format("LIKE %s"), (f"{tag}%{like_escaped(value)}%",))
    return Condition(has(tag, *found))


def _name(value: str, is_exact: bool, *, also_id: bool) -> Condition:
    pattern = like_escaped(value) if is_exact else f"%{like_escaped(value)}%"
    sql = "(name LIKE %s OR title LIKE %s)" if also_id else "(name LIKE %s AND title = '' OR title LIKE %s)"
    return Condition("", sql, (pattern, pattern))


def _fqn(value: str, is_exact: bool, user: User) -> Condition:
    if is_exact:
        found = [each.pk for each in entries_named(Entry.objects.visible_to(user), value)]
        return Condition("", "entry_id = ANY(%s::bigint[])", (found,))
    return Condition("", _FQN_HOLDS, (f"%{like_escaped(value)}%",))


def _parent(value: str, is_exact: bool, user: User) -> Condition:
    containers = Entry.objects.visible_to(user).assets().exclude(kind__in=TABLE_KINDS)
    if is_exact:
        keys = [each.name_key for each in entries_named(containers, value)]
    else:
        # Its whole name has its location and more, which would match by accident.
        part = (
            Q(name__icontains=value)
            if "/" in value
            else Q(fqn__icontains=value) | Q(short_name__icontains=value)
        )
        keys = list(containers.filter(part).values_list("name_key", flat=True))
    if not keys:
        return _in_dataset(like_escaped(value) if is_exact else f"%{like_escaped(value)}%")
    return _one_of(terms.PARENT, [key.hex for key in keys])


def _in_dataset(pattern: str) -> Condition:
    """An export may have a dataset's tables without the dataset. The stored counts know every dataset."""
    fitting = f"SELECT DISTINCT dataset FROM catalog_app_documentcount WHERE {_PLACE_FITS} LIMIT %s"
    datasets = [each for (each,) in rows_of(fitting, [pattern, _MOST_ALTERNATIVES + 1])]
    narrowed = has(terms.DATASET, *datasets) if len(datasets) <= _MOST_ALTERNATIVES else ""
    return Condition(narrowed, _PLACE_FITS, (pattern,))


def _spellings(project: str, location: str, type_id: str) -> tuple[str, ...]:
    return f"{project}.{location}.{type_id}".lower(), f"{project}.{type_id}".lower(), type_id.lower()


def _with_project_id(text: str) -> str:
    text = str(TypeName.parse(text) or text).lower()
    number, dot, rest = text.partition(".")
    return project_ids().get(number, number) + dot + rest if number.isdigit() else text


def asks_for_terms(type_name: str) -> bool:
    return type_name.lower() in (TERM_KIND, "glossary-term", "glossary_term")


def _entry_type(value: str) -> Condition:
    wanted = TERM_KIND if asks_for_terms(value) else _with_project_id(value)
    matching = [
        pk
        for pk, aliases, *name in EntryType.objects.values_list(
            "pk", "aliases", "project", "location", "type_id"
        )
        if wanted in (*_spellings(*name), *map(str.lower, aliases))
    ]
    if (
        wanted == "table"
        and not EntryType.objects.filter(pk__in=matching).exclude(type_id__endswith="table").exists()
    ):
        # Nearly every document has this term, which makes it slower to ask the index than the row.
        return Condition("", "kind = 'table'")
    return either([Condition(has(terms.KIND, wanted)), _one_of(terms.ENTRY_TYPE, matching)])


def _time(predicate: Predicate) -> Condition:
    column = "created_at" if predicate.key == "createtime" else "modified_at"
    period = period_of(predicate.value)
    bounds = bounds_of(predicate.operator, period) if period else []
    return every(Condition("", f"{column} {sign} %s", (moment,)) for sign, moment in bounds)


def _label_value(predicate: Predicate) -> Condition:
    key, value = folded(predicate.member), folded(predicate.value)
    keys = [key] if predicate.member_is_exact else known_terms_holding(terms.LABEL, key, _MOST_ALTERNATIVES)
    if keys is None:
        raise QueryError(f"Over {_MOST_ALTERNATIVES} labels have {key} in their key. Give more of it.")
    if predicate.operator == "=":
        return Condition(has(terms.LABEL_VALUE, *(f"label.{each}={value}" for each in keys)))
    return either(Condition(has(terms.LABEL, each), _FACT_HOLDS, (f"label.{each}", value)) for each in keys)


def _aspect_types(value: str, is_exact: bool, user: User) -> list[AspectType]:
    wanted = _with_project_id(value)
    return [
        each
        for each in AspectType.visible_to(user).only("key", "project", "location", "type_id")
        if wanted in _spellings(*each.name) or (not is_exact and wanted in each.key.lower())
    ]


def _aspect_field(predicate: Predicate, user: User) -> Condition:
    type_text, _, name = predicate.member.lower().rpartition(".")
    types = _aspect_types(type_text, True, user) or _aspect_types(type_text, False, user)
    if not types:
        raise QueryError(f"There is no aspect type {type_text}. A field is named as in TYPE.FIELD=VALUE.")
    conditions, known = [], set[str]()
    for aspect_type in AspectType.objects.filter(pk__in=[each.pk for each in types]):
        if aspect_type.holds_data:
            raise QueryError(f"{aspect_type.title} holds sensitive values, so its fields cannot be searched.")
        fields = {
            key.lower(): field for key, field in fields_of(aspect_type.template).items() if "." not in key
        }
        known |= fields.keys()
        if name in fields or not fields:
            conditions.append(
                _compared(aspect_type.pk, name, fields[name].type if fields else "string", predicate)
            )
    if not conditions:
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"It has {', '.join(sorted(known)[:12])}."
        raise QueryError(f"{types[0].type_id} has no top-level field {name}. {hint}")
    return either(conditions)


def _compared(type_id: int, name: str, kind: str, predicate: Predicate) -> Condition:
    fact, operator, value = f"{type_id}.{name}", predicate.operator, folded(predicate.value)
    has_aspect = has(terms.ASPECT, type_id)
    bounds: Sequence[tuple[str, object]]
    if kind in ("int", "double"):
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise QueryError(f"{name} is a number, and {predicate.value} is not.")
        bounds = [(operator if operator in COMPARISONS else "==", number)]
    # An inferred type calls a time a string.
    elif kind == "datetime" or (operator in COMPARISONS and kind == "string" and period_of(value)):
        if (period := period_of(value)) is None:
            raise QueryError(
                f"{name} is a time, such as 2026-03 or 2026-03-15T05:30, and {predicate.value} is not."
            )
        bounds = [(sign, moment.isoformat()[:19].lower()) for sign, moment in bounds_of(operator, period)]
    elif operator in COMPARISONS:
        raise QueryError(f"{name} is no number and no time, so it takes = or :, and not {operator}.")
    elif operator == ":":
        return Condition(has_aspect, _FACT_HOLDS, (fact, value))
    else:
        return Condition(has(terms.ASPECT_VALUE, f"{fact}={value}"))
    test = " && ".join(f"@ {sign} {orjson.dumps(bound).decode()}" for sign, bound in bounds)
    return Condition(has_aspect, "coalesce(facts -> %s @? %s::jsonpath, false)", (fact, f"$[*] ? ({test})"))


def _owner(value: str, is_exact: bool, user: User) -> Condition:
    teams, words = Owner.objects.all(), team_words(value)
    if value.lower() == "me":
        teams, value = teams.filter(pk__in=own_owner_ids(user)), user.address
    elif not words.strip():
        teams = teams.none()
    elif ADDRESS.fullmatch(value):
        teams = teams.filter(key=value.lower())
    elif is_exact:
        teams = teams.filter(Q(words=words) | Q(name__iexact=value))
    else:
        teams = teams.filter(words__contains=words.strip())
    ids = set(teams.values_list(Coalesce("merged_into", "pk"), flat=True))
    as_contact = has(terms.CONTACT, value.lower()) if "@" in value else terms.NOTHING
    return either([_one_of(terms.TEAM, sorted(ids)), Condition(as_contact)])
