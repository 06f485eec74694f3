"""Django's settings, read from the environment. docs/configuration.md describes each variable."""

import hashlib
import math
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from portal import home
from portal.accounts.providers import domains_in, providers_in
from portal.errors import PortalError
from portal.runtime import broker, postgres

env = environ.Env()


def _number(name: str, default: float, *, least: float) -> float:
    text = env.str(name, "") or str(default)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not least <= value < math.inf:
        raise PortalError(f"{name} is {text!r}, but must be a number of at least {least}.")
    return value


def _url(name: str, *schemes: str) -> str:
    value: str = env.str(name, "").strip()
    if value and value.partition("://")[0] not in schemes:
        raise PortalError(f"{name} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}.")
    return value


PORTAL_HOME = home.current_home()
PORTAL_BASE_URL = _url("PORTAL_BASE_URL", "http", "https").rstrip("/")
PORTAL_GOOGLE_ENDPOINT: str = env.str("PORTAL_GOOGLE_ENDPOINT", "").strip().rstrip("/")
PORTAL_GOOGLE_REGIONAL_ENDPOINT = _url("PORTAL_GOOGLE_REGIONAL_ENDPOINT", "http", "https").rstrip("/")
PORTAL_GOOGLE_TIMEOUT = _number("PORTAL_GOOGLE_TIMEOUT", 30, least=0.05)
PORTAL_QUOTA_PERCENT = _number("PORTAL_QUOTA_PERCENT", 90, least=0)
PORTAL_RETRY_SECONDS = _number("PORTAL_RETRY_SECONDS", 1, least=0.001)
PORTAL_LEASE_SECONDS = _number("PORTAL_LEASE_SECONDS", 30, least=1)
PORTAL_TICK_SECONDS = _number("PORTAL_TICK_SECONDS", 5, least=0.1)
PORTAL_WEB_WORKERS = int(_number("PORTAL_WEB_WORKERS", 2, least=1))
PORTAL_SYNC_WORKERS = int(_number("PORTAL_SYNC_WORKERS", 2, least=1))
PORTAL_SCAN_WORKERS = int(_number("PORTAL_SCAN_WORKERS", 2, least=1))
PORTAL_REVIEW_DAYS = int(_number("PORTAL_REVIEW_DAYS", 92, least=1))
PORTAL_SCAN_SECONDS = _number("PORTAL_SCAN_SECONDS", 1800, least=0.1)
PORTAL_SCAN_MEGABYTES = int(_number("PORTAL_SCAN_MEGABYTES", 1500, least=100))
PORTAL_SCAN_MAX_BYTES = int(_number("PORTAL_SCAN_MAX_BYTES", 100 * 10**9, least=1))
PORTAL_ROWS_MAX_BYTES = int(_number("PORTAL_ROWS_MAX_BYTES", 10 * 10**9, least=1))
PORTAL_POLL_SECONDS = _number("PORTAL_POLL_SECONDS", 10, least=0.1)
PORTAL_BILLING_PROJECT: str = env.str("PORTAL_BILLING_PROJECT", "").strip()
PORTAL_LINEAGE_DAYS = int(_number("PORTAL_LINEAGE_DAYS", 400, least=1))
PORTAL_LINEAGE_CALLS = int(_number("PORTAL_LINEAGE_CALLS", 1000, least=0))
PORTAL_MONITOR_CALLS = int(_number("PORTAL_MONITOR_CALLS", 300, least=0))
PORTAL_JOBS_MAX_BYTES = int(_number("PORTAL_JOBS_MAX_BYTES", 10 * 10**9, least=0))
PORTAL_FORWARD_LINEAGE: str = env.str("PORTAL_FORWARD_LINEAGE", "").strip().strip("/")
if not re.fullmatch(r"|projects/[^/\s]+/locations/[a-z0-9-]+", PORTAL_FORWARD_LINEAGE):
    raise PortalError("PORTAL_FORWARD_LINEAGE must be like projects/PROJECT/locations/LOCATION.")
_search_model: str = env.str("PORTAL_SEARCH_MODEL", "").strip() or home.DEFAULT_SEARCH_MODEL
if Path(_search_model).expanduser().is_dir():
    # Workers run in another folder, and get this process's environment.
    _search_model = os.environ["PORTAL_SEARCH_MODEL"] = str(Path(_search_model).expanduser().resolve())
PORTAL_SEARCH_MODEL = "" if _search_model.lower() == "none" else _search_model
PORTAL_RUN_DAYS = int(_number("PORTAL_RUN_DAYS", 400, least=1))
PORTAL_REQUESTS_A_MINUTE = int(_number("PORTAL_REQUESTS_A_MINUTE", 6000, least=0))

_providers = providers_in(env.ENVIRON)
PORTAL_PROVIDERS = {each["provider_id"]: each["name"] for each in _providers}
PORTAL_SIGN_ON_DOMAINS = domains_in(env.ENVIRON)
PORTAL_OIDC_GROUPS_CLAIM: str = env.str("PORTAL_OIDC_GROUPS_CLAIM", "").strip() or "groups"
PORTAL_OIDC_TRUST_EMAIL = env.bool("PORTAL_OIDC_TRUST_EMAIL", False)
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": _providers, "OAUTH_PKCE_ENABLED": True}}
SOCIALACCOUNT_ADAPTER = "portal.people.sign_on.Adapter"
# By a link, since the content security policy lets no form lead to another site.
SOCIALACCOUNT_LOGIN_ON_GET = True

_email_url = _url("PORTAL_EMAIL_URL", "smtp", "smtp+tls", "smtp+ssl")
PORTAL_SENDS_EMAIL = bool(_email_url)
if _email_url:
    try:
        globals().update(env.email_url_config(_email_url))
    except ValueError as error:
        raise PortalError(f"PORTAL_EMAIL_URL cannot be read: {error}.") from error
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("PORTAL_EMAIL_FROM", "") or "portal@localhost"

DEBUG = env.bool("PORTAL_DEBUG", False)
SECRET_KEY = env.str("PORTAL_SECRET_KEY", "") or home.secret_key(PORTAL_HOME)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PORTAL_BASE_URL:
    _base = urlsplit(PORTAL_BASE_URL)
    ALLOWED_HOSTS.append(_base.hostname or "")
    CSRF_TRUSTED_ORIGINS = [f"{_base.scheme}://{_base.netloc}"]
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _base.scheme == "https"
    ACCOUNT_DEFAULT_HTTP_PROTOCOL = _base.scheme
    if _base.scheme == "https":
        SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
        SECURE_SSL_REDIRECT = True
        SECURE_HSTS_SECONDS = 365 * 24 * 3600
        SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

_database_url = _url("DATABASE_URL", "postgres", "postgresql")
PORTAL_PRIVATE_DATABASE = not _database_url
_database: dict[str, Any] = (
    env.db_url_config(_database_url)
    if _database_url
    else {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": str(postgres.PrivatePostgres(PORTAL_HOME).sockets),
        "PORT": 5432,
        "NAME": postgres.DATABASE,
        "USER": postgres.USER,
        # For prepared_rows. Elsewhere a connection pooler may be in between, which this would break.
        "OPTIONS": {"prepare_threshold": 5},
    }
)
_database.setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
DATABASES = {"default": {**_database, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL = (
    _url("REDIS_URL", "redis", "rediss", "unix") or f"unix://{broker.PrivateRedis(PORTAL_HOME).socket}"
)

INSTALLED_APPS = [
    "portal",
    "catalog_app",
    "lineage_app",
    "quality_app",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    *(["allauth.socialaccount.providers.openid_connect"] if _providers else []),
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "portal.operations.probes.ProbeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "portal.operations.metrics.TimingMiddleware",
    "csp.middleware.CSPMiddleware",
    "portal.middleware.TidyRequestMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "portal.accounts.access.RoleMiddleware",
    "portal.middleware.RetryMiddleware",
    "portal.api.preconditions.IfMatchMiddleware",
]
ROOT_URLCONF = "portal.urls"
APPEND_SLASH = False
# A generated form has an input for every value of its aspect.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [home.ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["portal.templatetags.design", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [home.ASSETS / "static"]
# Served from where they lie, so there is no collect step.
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "portal.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
SESSION_ENGINE = "portal.accounts.sessions"
# Browsers share cookies between ports, and a demo often runs beside a real portal.
SESSION_COOKIE_NAME = f"portal_{hashlib.sha256(f'cookie {SECRET_KEY}'.encode()).hexdigest()[:8]}"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

TIME_ZONE = "UTC"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "portal.api.access.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["portal.api.access.HasDeclaredRole"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["portal.api.conventions.BoundedJSONParser"],
    "DEFAULT_PAGINATION_CLASS": "portal.api.conventions.Pagination",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "portal.api.conventions.handle_error",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Governance Portal API",
    "DESCRIPTION": "Send `Authorization: Bearer TOKEN`. The Account page and `portal token` make one.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    # Choices stay inline, so a new one never renames a component in generated clients.
    "POSTPROCESSING_HOOKS": [],
}

_log_format = env.str("PORTAL_LOG_FORMAT", "") or "plain"
if _log_format not in ("plain", "json"):
    raise PortalError("PORTAL_LOG_FORMAT must be plain or json.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "portal.operations.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _log_format}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # A refused or mistyped request is no fault of the portal's.
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "portal.requests": {"level": "INFO" if _log_format == "json" else "WARNING"},
    },
}
