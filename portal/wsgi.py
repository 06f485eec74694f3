import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import reverse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
application = get_wsgi_application()
# Imports every view before gunicorn forks: the workers share the memory, and no request waits for it.
reverse("sign-in")
# What has been loaded lives for good, so the collector need not look at it again.
gc.freeze()
