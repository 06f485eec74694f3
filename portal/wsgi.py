import contextlib
import gc
import os
import shutil

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

from portal.db.timeouts import limit_requests
from portal.home import current_home

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
# gunicorn's workers add their request times up in files, which each start begins anew.
_metrics = current_home() / "metrics"
shutil.rmtree(_metrics, ignore_errors=True)
with contextlib.suppress(OSError):
    _metrics.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(_metrics)
application = get_wsgi_application()
limit_requests()
# Imports every view before gunicorn forks: the workers share the memory, and no request waits for it.
reverse("sign-in")
# What has been loaded lives for good, so the collector need not look at it again.
gc.freeze()
