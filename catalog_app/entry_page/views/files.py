from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from catalog_app.entries.selectors import visible_entry
from catalog_app.entry_page.views.page import render_entry_page
from catalog_app.lakes import services
from catalog_app.lakes.forms import EntityForm
from catalog_app.lakes.tables import entity_of
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.forms import saved_in_turn
from portal.pages import errors_as_messages, errors_on, ids_in
from portal.sources.runs import start_run


@requires(Role.STEWARD)
@require_POST
@saved_in_turn
def manage_entity(request: PageRequest, pk: int) -> HttpResponse:
    user, entry = request.user, visible_entry(request.user, pk)
    if (entity := entity_of(entry)) is None:
        raise Http404("This entry was not discovered in a lake.")
    form = EntityForm(entity, request.POST)
    if form.is_valid():
        with errors_on(form):
            if "forget" in request.POST:
                services.forget_entity(entity, actor=user)
            else:
                services.manage_entity(entity, form.cleaned_data, actor=user)
                messages.success(request, "Saved. Later runs leave it as you have set it.")
            return redirect(f"{entry.get_absolute_url()}?tab=files")
    return render_entry_page(request, entry, entity_form=form, tab="files")


@requires(Role.STEWARD)
@require_POST
def regroup_files(request: PageRequest, pk: int) -> HttpResponse:
    user, entry = request.user, visible_entry(request.user, pk)
    if (entity := entity_of(entry)) is None:
        raise Http404("This entry was not discovered in a lake.")
    with errors_as_messages(request):
        if "split" in request.POST:
            services.split_table(entity, actor=user)
        elif "keep" in request.POST:
            services.keep_joined(entity, actor=user)
        else:
            services.join_tables(entity, ids_in(request.POST, "table"), actor=user)
        start_run(entity.zone.lake.source, started_by=user.username)
        return redirect(entity.zone)
    return redirect(f"{entry.get_absolute_url()}?tab=files")
