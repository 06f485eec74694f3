from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from lineage_app.dbt.artifacts import LARGEST_ARTIFACT, read_upload
from lineage_app.dbt.jobs import start_import
from lineage_app.graph import jobs
from lineage_app.graph.cards import cards_for
from lineage_app.graph.models import Process
from lineage_app.graph.services import remove_process
from portal.accounts.access import PageRequest, requires
from portal.accounts.models import Role
from portal.middleware import takes_uploads_of
from portal.pages import errors_on, page_of
from portal.work.slow_requests import UPLOAD, answered_by_a_worker, has_large_upload

_MOST_LINKS_SHOWN = 200


def _visible_job(request: PageRequest, pk: int) -> Process:
    process = jobs.with_status(Process.objects.filter(pk=pk)).first()
    if process is None or not jobs.is_visible(process, request.user):
        raise Http404("There is no such job.")
    return process


@requires(Role.VIEWER)
@require_safe
def job_page(request: PageRequest, pk: int) -> HttpResponse:
    job = _visible_job(request, pk)
    links = list(job.links.defer("columns").order_by("-retired_at", "-last_seen")[:_MOST_LINKS_SHOWN])
    cards = cards_for({end for each in links for end in (each.source_id, each.target_id)})
    context = {
        "job": job,
        "links": [(cards[each.source_id], cards[each.target_id], each) for each in links],
        "link_count": job.links.count(),
        "page": page_of(request, job.runs.all(), 15),
    }
    return render(request, "lineage/job.html", context)


@requires(Role.STEWARD)
@require_POST
def remove_job(request: PageRequest, pk: int) -> HttpResponse:
    remove_process(job := _visible_job(request, pk), actor=request.user)
    messages.success(request, "Its links are retired. They come back if it runs again.")
    return redirect(job)


class DbtForm(forms.Form):
    manifest = forms.FileField(
        help_text=(
            "dbt's target/manifest.json, or the output of dataform compile --json. "
            "The files may have 500 MB together, and may be gzipped."
        )
    )
    catalog = forms.FileField(required=False, help_text="catalog.json, for the columns.")
    run_results = forms.FileField(required=False, help_text="run_results.json, for runs and test results.")
    name = forms.CharField(
        label="Project", required=False, help_text="By default the manifest's. Dataform needs one."
    )


@requires(Role.STEWARD)
@require_http_methods(["GET", "HEAD", "POST"])
@takes_uploads_of(LARGEST_ARTIFACT)
@answered_by_a_worker(UPLOAD, when=has_large_upload)
def upload_dbt(request: PageRequest) -> HttpResponse:
    form = DbtForm(request.POST, request.FILES) if request.method == "POST" else DbtForm()
    if form.is_valid():
        with errors_on(form):
            name = form.cleaned_data.pop("name")
            project = read_upload(filter(None, form.cleaned_data.values()), name)
            return redirect(start_import(project, actor=request.user).source)
    return render(request, "lineage/dbt.html", {"form": form})
