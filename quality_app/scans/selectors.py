"""Finds the scan or the run that an address names, if the person may see it."""

from django.shortcuts import get_object_or_404

from portal.accounts.access import PageRequest
from quality_app.scans.models import Scan, ScanRun


def visible_scan(request: PageRequest, pk: int) -> Scan:
    return get_object_or_404(Scan.objects.visible_to(request.user).select_related("source", "entry"), pk=pk)


def visible_run(request: PageRequest, pk: int) -> ScanRun:
    related = ("spec", "scan__source", "scan__entry")
    return get_object_or_404(ScanRun.objects.visible_to(request.user).select_related(*related), pk=pk)
