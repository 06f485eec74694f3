"""What the portal assumes of Google's services without having seen it. See docs/google-cloud.md."""

# Two assumptions have no value to set. ListEntries returns no aspect data, so a changed entry costs a Get.
# A CUSTOM view takes the empty path to mean the entry itself; if it does not, an entry's own aspects past
# the first 100 count as hidden.

# A schema aspect nests a record's columns under this key.
NESTED_COLUMNS_KEY = "fields"

# An aspect on a nested column has the path Schema.a.b.
NESTED_COLUMN_SEPARATOR = "."

# A spent quota answers with this status.
QUOTA_STATUS = 429

# ListLocations may leave these out, so they are always searched.
UNLISTED_LOCATIONS = ("global", "us", "eu")

# A location that Dataplex does not serve answers a listing with one of these.
UNSERVED_LOCATION_STATUSES = (400, 404, 501)

# An expired page token answers with this status.
EXPIRED_PAGE_TOKEN_STATUS = 400

# Aspect data that the caller may not read arrives without `data`. For these system types, which need
# dataplex.entries.getData, empty data counts as hidden too.
TYPES_HIDDEN_AS_EMPTY = ("data-profile", "data-quality-scorecard")

# The address of an entry in Google's console.
CONSOLE_ENTRY_URL = "https://console.cloud.google.com/dataplex/dp-entries/{name}?project={project}"

# Searched when the account may not call ListLocations.
FALLBACK_LOCATIONS = tuple(
    f"{area}-{place}"
    for area, places in {
        "africa": "south1",
        "asia": "east1 east2 northeast1 northeast2 northeast3 south1 south2 southeast1 southeast2",
        "australia": "southeast1 southeast2",
        "europe": "central2 north1 north2 southwest1 west1 west2 west3 west4 west6 west8 west9 west10 west12",
        "me": "central1 central2 west1",
        "northamerica": "northeast1 northeast2 south1",
        "southamerica": "east1 west1",
        "us": "central1 east1 east4 east5 south1 west1 west2 west3 west4",
    }.items()
    for place in places.split()
)

# In a fully qualified name, a segment with one of these characters goes in backticks. Google documents the
# rule, but no domain-scoped project (example.com:p) has been seen to follow it.
QUOTED_IN_NAMES = r"[.:\s`]"

# In a search, AND binds tighter than OR. Google does not say.
AND_BINDS_TIGHTER_THAN_OR = True

# The pace at which tables and datasets are read from BigQuery, for each project.
BIGQUERY_READS_A_MINUTE = 3000

# BigQuery says that calls come too fast with a 403 that gives one of these reasons.
BIGQUERY_RATE_REASONS = ("rateLimitExceeded", "quotaExceeded")

# The fields of the system aspect refresh-cadence that say when a table is refreshed.
REFRESH_CADENCE_FIELDS = ("frequency", "refreshTime", "cronSchedule")

# The metric of the usage aspect whose time series adds up to how often a table is used.
USAGE_METRIC = "total_queries"

# The pace at which entry links are created and deleted, for each project and region.
LINK_WRITES_A_MINUTE = 200

# The most characters in the name of a glossary, a category or a term.
LONGEST_GLOSSARY_NAME = 256

# Google's own importer allows a glossary this many. The service may allow more.
MOST_TERMS = 5000
MOST_CATEGORIES = 200

# Where this group cannot be listed, one of these comes back, and terms' entries are polled instead.
UNLISTED_GROUP_STATUSES = (400, 403, 404)

# The pace at which lakes, zones, assets and actions are read, and at which their entities are.
LAKE_READS_A_MINUTE = 200
ENTITY_READS_A_MINUTE = 400

# A rule's ignoreNull takes NULL rows out of the rows evaluated. Google also says that they count as passing.
IGNORED_NULLS_ARE_EVALUATED = False

# A regex rule passes a value that contains a match, and the whole value need not match.
REGEX_MATCHES_A_PART = True

# The pace at which scans are created and changed, for each project and region.
SCAN_WRITES_A_MINUTE = 30

# What the results export calls each kind of rule. Only "Range Check" is documented.
EXPORTED_RULE_TYPES = {
    "nonNullExpectation": "Null Check",
    "rangeExpectation": "Range Check",
    "setExpectation": "Set Check",
    "regexExpectation": "Regex Check",
    "uniquenessExpectation": "Uniqueness Check",
    "rowConditionExpectation": "Row Condition Check",
    "statisticRangeExpectation": "Statistic Range Check",
    "tableConditionExpectation": "Table Condition Check",
    "sqlAssertion": "SQL Assertion",
}

# A quality scan's page in Google's console.
CONSOLE_SCAN_URL = (
    "https://console.cloud.google.com/dataplex/govern/quality/locations/{location}/{scan}?project={project}"
)

# The pace at which OpenLineage events are forwarded, for each project and region.
LINEAGE_WRITES_A_MINUTE = 1000

# The results of plain queries and the temporary tables of scripts lie in datasets with such names.
TEMPORARY_DATASETS = r"_SESSION|_script[0-9a-f]+|_[0-9a-f]{32,}"

# Five minutes after a job has ended, INFORMATION_SCHEMA.JOBS shows it as done.
JOBS_DELAY_SECONDS = 300

# A listed scan's executionStatus moves when one of its jobs starts or ends. Where it is absent, and after
# this many seconds in any case, the scan's jobs are listed.
STATUS_TRUSTED_SECONDS = 900
