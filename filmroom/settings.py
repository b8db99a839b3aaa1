"""Django's settings. Everything that an operator may change comes from the environment."""

from pathlib import Path
from urllib.parse import urlsplit

import environ
from celery.schedules import crontab

from filmroom import options
from filmroom.runtime import addresses, logs, places
from filmroom.runtime.errors import SetupError
from playbooks.limits import MAX_BODY_BYTES

env = environ.Env()

# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
BASE_DIR = _package if (_package / "templates").is_dir() else _package.parent

FILMROOM_HOME = places.home()
FILMROOM_CACHE = places.cache()
FILMROOM_EMBEDDING_MODEL = env.str("FILMROOM_EMBEDDING_MODEL", "") or "Xenova/all-MiniLM-L6-v2"
FILMROOM_ALLOW_PRIVATE_URLS = env.bool("FILMROOM_ALLOW_PRIVATE_URLS", False)

SECRET_KEY = places.secret_key()
DEBUG = env.bool("FILMROOM_DEBUG", False)

FILMROOM_WEB_PROCESSES = options.count("FILMROOM_WEB_PROCESSES", 2)
FILMROOM_WEB_THREADS = options.count("FILMROOM_WEB_THREADS", 8)
FILMROOM_SNAPSHOT_MB = options.count("FILMROOM_SNAPSHOT_MB", 256)
FILMROOM_STALL_TIMEOUT = options.count("FILMROOM_STALL_TIMEOUT", 30)
FILMROOM_WORKER_THREADS = options.count("FILMROOM_WORKER_THREADS", 8)

# Jev, for playbooks that choose it as the gate's scorer. Its version is pinned, as thresholds depend on it.

TYPESAFE_API_KEY = env.str("TYPESAFE_API_KEY", "")
TYPESAFE_BASE_URL = env.str("TYPESAFE_BASE_URL", "")
FILMROOM_JEV_MODEL = env.str("TYPESAFE_DEFAULT_MODEL", "") or "jev-1.14.0"
FILMROOM_JEV_TIMEOUT = options.count("FILMROOM_JEV_TIMEOUT_MS", 2000) / 1000

# The public address

FILMROOM_URL = env.str("FILMROOM_URL", "").rstrip("/")
_public = urlsplit(FILMROOM_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("FILMROOM_ALLOWED_HOSTS", default=[])]
if FILMROOM_URL:
    if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
        raise SetupError(
            f"FILMROOM_URL must look like https://filmroom.example.com, with no path; it is {FILMROOM_URL!r}."
        )
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS = [FILMROOM_URL]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# How many proxies stand in front, each adding to X-Forwarded-For. HTTPS implies one.
FILMROOM_PROXIES = options.count("FILMROOM_PROXIES", int(_public.scheme == "https"))
FILMROOM_RATE_LIMIT = options.count("FILMROOM_RATE_LIMIT", 30_000)  # Requests a minute, for each token.
FILMROOM_CONTEXT_DAYS = options.count("FILMROOM_CONTEXT_DAYS", 30)  # The life of a context that no run used.

# The application

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.postgres",
    "django.contrib.humanize",
    "django_htmx",
    "ninja",
    "playbooks",
    "playbooks.insight",
    "playbooks.intake",
    "playbooks.webhooks",
    "agents",
    "agents.experiments",
    "agents.gate",
    "agents.replays",
    "agents.gate.fields",
    "filmroom.runtime",
    "filmroom.accounts",
]

MIDDLEWARE = [
    "filmroom.runtime.health.health_check",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "filmroom.web.inputs.CleanInputs",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "filmroom.web.middleware.Pages",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "filmroom.web.frame.frame",
            ],
            "builtins": ["filmroom.web.ui"],
        },
    },
]

ROOT_URLCONF = "filmroom.urls"
WSGI_APPLICATION = "filmroom.wsgi.application"
TIME_ZONE = "UTC"
USE_I18N = False

STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "static"]
WHITENOISE_USE_FINDERS = True  # Serves the files where they lie: there is no collectstatic step.

CSRF_FAILURE_VIEW = "filmroom.web.errors.csrf_failed"
LOGIN_URL = "/login/"
LOGIN_REDIRECT_URL = "/"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_BODY_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

LOGGING = logs.configuration(
    options.choice("FILMROOM_LOG_FORMAT", "text", "json"),
    options.choice("FILMROOM_LOG_LEVEL", "info", "debug", "warning", "error").upper(),
)

# Language models. docs/models.md and docs/reference.md explain each.

FILMROOM_MODEL = env.str("FILMROOM_MODEL", "").strip()
ANTHROPIC_API_KEY = env.str("ANTHROPIC_API_KEY", "").strip()
ANTHROPIC_BASE_URL = env.str("ANTHROPIC_BASE_URL", "").strip()
ANTHROPIC_WORKSPACE_ID = env.str("ANTHROPIC_WORKSPACE_ID", "").strip()
AWS_REGION = env.str("AWS_REGION", "").strip() or env.str("AWS_DEFAULT_REGION", "").strip()
ANTHROPIC_BEDROCK_BASE_URL = env.str("ANTHROPIC_BEDROCK_BASE_URL", "").strip()
CLOUD_ML_REGION = env.str("CLOUD_ML_REGION", "").strip()
ANTHROPIC_VERTEX_PROJECT_ID = env.str("ANTHROPIC_VERTEX_PROJECT_ID", "").strip()
ANTHROPIC_VERTEX_BASE_URL = env.str("ANTHROPIC_VERTEX_BASE_URL", "").strip()
FILMROOM_VERTEX_TOKEN = env.str("FILMROOM_VERTEX_TOKEN", "").strip()
OPENAI_API_KEY = env.str("OPENAI_API_KEY", "").strip()
OPENAI_BASE_URL = env.str("OPENAI_BASE_URL", "").strip()
FILMROOM_PROMPTS = options.choice("FILMROOM_PROMPTS", "auto", "full", "compact")
FILMROOM_EFFORT = options.choice("FILMROOM_EFFORT", "", "low", "medium", "high", "xhigh", "max")
FILMROOM_PRICES = options.prices("FILMROOM_PRICES")
FILMROOM_DAILY_CAP = options.dollars("FILMROOM_DAILY_CAP")
FILMROOM_TRACE_BUDGET = options.count("FILMROOM_TRACE_BUDGET", 0)  # 0: as suits the model.
FILMROOM_MODEL_TIMEOUT = options.count("FILMROOM_MODEL_TIMEOUT", 600)
FILMROOM_LOCAL_CALLS = options.count("FILMROOM_LOCAL_CALLS", 0)  # 0: as suits the model.
FILMROOM_MODEL_PROPERTIES = options.properties("FILMROOM_MODEL_PROPERTIES")
FILMROOM_JOB_TRIES = options.count("FILMROOM_JOB_TRIES", 12)

# PostgreSQL

_database = addresses.django_database(places.database_url())
# One lasting connection a thread, checked before each request, so a restart of PostgreSQL costs no errors.
DATABASES = {"default": {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True, **_database}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Celery. PostgreSQL holds the work and the broker only wakes workers, so a lost message costs one sweep.

REDIS_URL = places.redis_url()  # As redis-py spells it.
CELERY_BROKER_URL = addresses.celery_broker(REDIS_URL)
# Requests publish after they commit: with the broker down they must not wait.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 0.4, "socket_timeout": 0.4}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None  # A worker, though, waits for it for ever.
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BEAT_SCHEDULE = {
    "sweep": {"task": "agents.tasks.sweep", "schedule": 5, "options": {"expires": 5}},
    # By the clock, so that restarts do not put it off and several workers ask at the same moment.
    "upkeep": {
        "task": "agents.tasks.schedule_upkeep",
        "schedule": crontab(minute="17"),
        "options": {"expires": 3000},
    },
}
