from collections import defaultdict
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from catalog_app.aspects.contributed import described_columns, said_by_project, tags_of
from catalog_app.aspects.current import Aspect, aspects_of, system_data
from catalog_app.aspects.fields import as_text, fields_of
from catalog_app.aspects.html import description_html, overview_content, render_aspect, rich_text
from catalog_app.aspects.lifecycle import status_of
from catalog_app.aspects.own_types import DESCRIPTION, TAGS, written_descriptions
from catalog_app.aspects.refresh_schedule import refresh_schedule
from catalog_app.aspects.sensitivity import reasons_by_path
from catalog_app.bigquery.access import access_to
from catalog_app.bigquery.facts import can_be_read, facts_of
from catalog_app.conversations.requests import visible_requests
from catalog_app.custom.services import unsent_write_of
from catalog_app.edits.lost_aspects import lost_aspects
from catalog_app.edits.presenters import review_of
from catalog_app.entries.columns import columns_of
from catalog_app.entries.lookup import entry_for_each
from catalog_app.entries.models import PRODUCT_KIND, Entry
from catalog_app.entries.selectors import visible_entry
from catalog_app.entries.tabs import further_tabs, header_lines, inherited_columns
from catalog_app.entries.visits import noting_visit
from catalog_app.entry_page.timeline import event_for
from catalog_app.glossary.links import links_of_entry
from catalog_app.glossary.views.links import terms_tab
from catalog_app.lakes.presenters import actions_about, files_tab
from catalog_app.lakes.tables import entity_of
from catalog_app.mirror.snapshots import PROFILE, SCHEMA
from catalog_app.owner_card.presenters import owner_card_context
from catalog_app.ownership.rules import OwnershipRules
from catalog_app.products.presenters import products_holding, promise_of
from catalog_app.search.gaps import count_click
from catalog_app.search.results import hits_for
from catalog_app.terms.models import Link
from catalog_app.words import folded
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role, User
from portal.audit.log import records_about
from portal.db.rows import rows_of
from portal.pages import page_of
from portal.sources.health import troubled_sources

_COLUMNS_PER_PAGE = 200
# One query says what there is, so that a page spends no time on building the queries for what there is not.
_BESIDE = """
    SELECT EXISTS (SELECT FROM catalog_app_follow WHERE entry_id = %(entry)s AND user_id = %(user)s),
        (SELECT count(*) FROM catalog_app_request WHERE entry_id = %(entry)s
            AND kind = 'question' AND state <> 'declined'),
        EXISTS (SELECT FROM catalog_app_productasset WHERE entry_id = %(entry)s),
        EXISTS (SELECT FROM catalog_app_link WHERE entry_id = %(entry)s),
        EXISTS (SELECT FROM catalog_app_remoteaspect WHERE entry_id = %(entry)s AND restorable),
        EXISTS (SELECT FROM catalog_app_entry WHERE parent_key = %(key)s)
"""


@requires(Role.VIEWER)
@require_safe
def entry_page(request: PageRequest, pk: int) -> HttpResponse:
    entry = visible_entry(request.user, pk, or_term=True)
    count_click(request)
    return (
        redirect(entry) if entry.is_term else noting_visit(request, entry, render_entry_page(request, entry))
    )


@requires(Role.VIEWER)
@require_safe
def entry_by_name(request: PageRequest, name: str) -> HttpResponse:
    """A name that fits several entries, or none, leads to a search."""
    entries = Entry.objects.visible_to(request.user).assets()
    found = entry_for_each(entries, [name])[name]
    return (
        entry_page(request, found.pk)
        if isinstance(found, Entry)
        else redirect(f"{reverse('search')}?{urlencode({'q': name})}")
    )


def render_entry_page(request: PageRequest, entry: Entry, **extra: Any) -> HttpResponse:
    user, aspects = request.user, aspects_of(entry)
    for edit in (edit for aspect in aspects for edit in aspect.edits):
        edit.entry = entry
    listed = [aspect for aspect in aspects if aspect.type.name != SCHEMA and (aspect.exists or aspect.edits)]
    children = Entry.objects.visible_to(user).live().filter(parent_key=entry.name_key)
    history, facts = records_about(entry, user.hidden_scope_ids), facts_of(entry)
    [beside] = rows_of(_BESIDE, {"entry": entry.pk, "key": entry.name_key, "user": user.pk})
    is_followed, questions, is_in_products, has_links, has_lost, has_children = beside
    links = list(links_of_entry(entry, user)) if has_links else []
    card = owner_card_context(entry, user, aspects)
    counts = {
        **({"tables": None} if entry.kind == PRODUCT_KIND else {}),
        "columns": entry.column_count,
        "contents": children.count() if has_children else 0,
        "files": None,
        **{key: None for key, each in further_tabs.items() if each.applies_to(entry)},
        "terms": len(links),
        "questions": questions or None,
        "aspects": len(listed),
        "access": None,
        "history": history.count() + 1,
    }
    usual = {"columns": entry.is_table, "contents": entry.kind == "dataset", "access": entry.is_in_bigquery}
    entity = entity_of(entry)
    usual |= {"terms": card["may_edit"], "files": bool(entity and entry.is_discovered)}
    tabs = [key for key, count in counts.items() if count or usual.get(key, True)]
    tab = extra.get("tab") or request.GET.get("tab", "")
    tab = (
        tab if tab in tabs else next(key for key in tabs if key not in ("terms", "questions", *further_tabs))
    )

    context: dict[str, Any]
    if tab == "columns":
        context = _columns(request, entry, aspects, facts.policy_tags if facts else {}, links)
    elif tab in further_tabs:
        context = further_tabs[tab].context(request, entry)
    elif tab == "terms":
        context = terms_tab(
            request, entry, links, [each.path for each in columns_of(system_data(aspects, "schema"))]
        )
    elif tab == "questions":
        context = {"page": page_of(request, visible_requests(user).filter(entry=entry))}
    elif tab == "tables":
        context = {"promise": promise_of(entry, aspects, user)}
    elif tab == "contents":
        page = page_of(
            request,
            children.filter(is_older_shard=False).order_by("short_name", "id").values_list("pk", flat=True),
        )
        context = {"page": page, "hits": hits_for(user, list(page))}
    elif tab == "files" and entity:
        context = files_tab(entity)
    elif tab == "access":
        context = {"access": access_to(entry), "can_ask": can_be_read(entry)}
    elif tab == "aspects":
        page = page_of(request, listed)
        rules = OwnershipRules()
        cards = [_aspect_card(each, user) | {"names_departed": rules.names_departed(each)} for each in page]
        context = {"page": page, "cards": cards}
    else:
        page = page_of(request, history)
        context = {"page": page, "events": [event_for(record, entry, user) for record in page]}
    overview = overview_content(system_data(aspects, "overview"))
    lines = [each for each in header_lines if each.applies_to(entry)]
    for line in lines:
        context |= line.context(request, entry)
    context |= card | {
        "header_lines": lines,
        "description": description_html(entry.description),
        "is_from_dbt": entry.borrows_description and "" not in written_descriptions(aspects),
        "has_undecided_text": any(
            _needs_a_look(each) for each in aspects if each.type.type_id == DESCRIPTION and not each.path
        ),
        "lifecycle_status": status_of(entry, aspects),
        "is_followed": is_followed,
        "products": products_holding(entry, user) if is_in_products else [],
        "lasting_url": request.build_absolute_uri(entry.lasting_url),
        "entity": entity,
        "open_actions": actions_about(entity, user) if entity and usual["files"] else [],
        "own_terms": [link.term for link in links if not link.column],
        "tab": tab,
        "tab_template": further_tabs[tab].template if tab in further_tabs else f"catalog/tabs/{tab}.html",
        "tags": tags_of(aspects),
        "tabs": [{"key": key, "label": key.capitalize(), "count": counts[key]} for key in tabs],
        "overview": rich_text(overview) if overview.strip() else "",
        # As pairs: in a template, a label called items would hide the method.
        "labels": sorted(entry.labels.items()),
        "schedule": refresh_schedule(entry, aspects, facts),
        "modified_at": max(
            filter(None, [entry.modified_at, facts.modified_at if facts else None]), default=None
        ),
        "last_edit": history.first() if counts["history"] != 1 else None,
        "unsent_write": unsent_write_of(entry),
        "lost": list(lost_aspects(entry)) if has_lost else [],
        "troubled": troubled_sources(user, [entry.source_id]),
    }
    return render(request, "catalog/entry.html", context | extra)


def _columns(
    request: PageRequest,
    entry: Entry,
    aspects: list[Aspect],
    policy_tags: dict[str, list[str]],
    links: list[Link],
) -> dict[str, Any]:
    wanted, sensitive = request.GET.get("column", "").strip(), set(entry.sensitive_columns)
    columns = described_columns(aspects)
    terms = defaultdict(list)
    for link in links:
        terms[link.column.casefold()].append(link.term)
    names = {path: " ".join(term.name for term in linked) for path, linked in terms.items()}
    for word in folded(wanted).split():
        columns = [
            each
            for each in columns
            if word
            in folded(
                f"{each.path} {each.data_type} {each.description} {'sensitive' * (each.path in sensitive)} "
                + names.get(each.path.casefold(), "")
            )
        ]
    on_column = defaultdict(list)
    for aspect in aspects:
        if (
            aspect.path
            and aspect.exists
            and (aspect.type.type_id not in (DESCRIPTION, TAGS) or _needs_a_look(aspect))
        ):
            on_column[aspect.path.casefold()].append(aspect)
    reasons = reasons_by_path(aspects, policy_tags)
    page = page_of(request, columns, _COLUMNS_PER_PAGE)
    inherited = inherited_columns(entry, page, request.user)
    tags = {
        each.path.casefold(): tags_of([each], of_columns=True)
        for each in aspects
        if each.type.type_id == TAGS
    }
    said = said_by_project(aspects)
    project_tags, project_meta = said.get("column_tags", {}), said.get("column_meta", {})
    rows = [
        {
            "column": each,
            "description": each.description and description_html(each.description),
            "inherited": inherited.get(each.path),
            "tags": sorted(
                {*tags.get(each.aspect_path.casefold(), ()), *project_tags.get(each.path.lower(), ())}
            ),
            "meta": project_meta.get(each.path.lower(), {}).items(),
            "terms": terms.get(each.path.casefold(), ()),
            "sensitive": each.path in sensitive
            and " and ".join(reasons.get(each.path.lower(), ["its record"])),
            "cards": [_aspect_card(one, request.user) for one in on_column[each.aspect_path.casefold()]],
        }
        for each in page
    ]
    return {"page": page, "rows": rows, "column_filter": wanted}


def _needs_a_look(aspect: Aspect) -> bool:
    return any(edit.item.needs_decision for edit in aspect.edits)


def _aspect_card(aspect: Aspect, user: User) -> dict[str, Any]:
    readable = aspect.type.is_readable_by(user)
    # PostgreSQL stores the fields in an order of its own.
    values = map(aspect.data.get, [*fields_of(aspect.type.editable_template), *aspect.data])
    simple = [as_text(value) for value in values if isinstance(value, str | int | float)]
    return {
        "aspect": aspect,
        "column": aspect.path.removeprefix("Schema."),
        "readable": readable,
        "is_editable": readable and aspect.type.is_curated and aspect.exists,
        "is_profile": aspect.type.name == PROFILE,
        "html": render_aspect(aspect) if readable and aspect.data else "",
        "gist": simple[0] if readable and simple else "",
        "reviews": [review_of(edit) for edit in aspect.edits] if readable else [],
    }
