"""The real settings, in an environment that cannot reach real data or Google."""

import os
import tempfile

for _name in list(os.environ):
    ours = _name.startswith("PORTAL_") and _name not in ("PORTAL_CACHE", "PORTAL_PROGRAMS")
    if ours or _name in ("DATABASE_URL", "REDIS_URL", "GOOGLE_APPLICATION_CREDENTIALS"):
        del os.environ[_name]
os.environ.update(
    PORTAL_HOME=tempfile.mkdtemp(prefix="portal-test-"),
    # Tests that sync replace this with the stand-in's address.
    PORTAL_GOOGLE_ENDPOINT="http://127.0.0.1:0",
    PORTAL_QUOTA_PERCENT="0",
    # The tests of lineage turn these on.
    PORTAL_LINEAGE_CALLS="0",
    PORTAL_JOBS_MAX_BYTES="0",
    PORTAL_MONITOR_CALLS="0",
    PORTAL_REQUESTS_A_MINUTE="0",
    PORTAL_RETRY_SECONDS="0.001",
    # The tests of search by meaning turn it on.
    PORTAL_SEARCH_MODEL="none",
    NO_GCE_CHECK="true",
    no_proxy="127.0.0.1",
)

from portal.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client would list all static files.
WHITENOISE_AUTOREFRESH = True
