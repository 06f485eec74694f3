"""What the portal assumes of Google's services without having seen it.

docs/google-cloud.md lists these, and `doctor --assumptions` tests them. Some are only a name for a belief.
"""

# An entry's updateTime moves when one of its aspects changes. If not, only a feed or a full sync finds it.
UPDATE_TIME_FOLLOWS_ASPECTS = True

# A CUSTOM view takes the empty path to mean the entry itself. If not, an entry's own aspects past the first
# 100 count as hidden.
EMPTY_PATH_MEANS_THE_ENTRY = True

# An entity's etag or updateTime moves when its schema does. If not, the next full sync finds the change.
ENTITY_VERSION_FOLLOWS_SCHEMA = True

# A result's failingRowsQuery is one SELECT that the portal can read.
FAILING_ROWS_QUERY_IS_A_SELECT = True

# A spent quota answers with this status.
QUOTA_STATUS = 429

# ListLocations may leave these out, so they are always searched.
UNLISTED_LOCATIONS = ("global", "us", "eu")

# ListLocations names these, though Google's own exporter leaves them out. They may answer anything.
DOUBTFUL_LOCATIONS = ("asia-southeast3", "eur3", "nam5", "nam7")

# A location that Dataplex does not serve answers a listing with one of these.
UNSERVED_LOCATION_STATUSES = (400, 404, 501)

# An expired page token answers with this status.
EXPIRED_PAGE_TOKEN_STATUS = 400

# Searched when the account may not call ListLocations.
FALLBACK_LOCATIONS = tuple(
    f"{area}-{place}"
    for area, places in {
        "africa": "south1",
        "asia": "east1 east2 northeast1 northeast2 northeast3 south1 south2 "
        "southeast1 southeast2 southeast3 southeast4",
        "aws": "ap-northeast-2 ap-southeast-2 eu-central-1 eu-west-1 us-east-1 us-west-2",
        "azure": "eastus2",
        "australia": "southeast1 southeast2",
        "europe": "central2 north1 north2 southwest1 west1 west2 west3 west4 west6 west8 west9 "
        "west10 west12 west15",
        "me": "central1 central2 west1",
        "northamerica": "northeast1 northeast2 south1",
        "southamerica": "east1 west1",
        "us": "central1 central2 east1 east4 east5 east7 south1 west1 west2 west3 west4 west8",
    }.items()
    for place in places.split()
)

# In a fully qualified name, a segment with one of these characters goes in backticks. Google documents the
# rule, but no domain-scoped project (example.com:p) has been seen to follow it.
QUOTED_IN_NAMES = r"[.:\s`]"

# In a search, AND binds tighter than OR. Google does not say.
AND_BINDS_TIGHTER_THAN_OR = True

# Each point of a usage metric counts one window, and these spellings mean 30 days. Where no point names its
# window, the last is for all time and the one before it for 30 days.
USAGE_MONTH = r"(?i)(last)?[ _p]*(30[ _]*d(ays?)?|(1[ _]*)?month|720h|2592000s)"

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
    "templateReference": "Template Reference",
}

# What it calls a job that was asked for, and a scheduled one. Only the first is in Google's sample.
EXPORTED_TRIGGERS = ("ondemand", "schedule")

# A quality scan's page in Google's console.
CONSOLE_SCAN_URL = (
    "https://console.cloud.google.com/dataplex/govern/quality/projects/{project}/locations/{location}"
    "/dataScans/{scan}?project={project}"
)

# The results of plain queries and the temporary tables of scripts lie in datasets with such names.
TEMPORARY_DATASETS = r"_SESSION|_script[0-9a-f]+|_[0-9a-f]{32,}"

# Five minutes after a job has ended, INFORMATION_SCHEMA.JOBS shows it as done.
JOBS_DELAY_SECONDS = 300

# A listed scan's executionStatus moves when one of its jobs starts or ends. Where it is absent, and after
# this many seconds in any case, the scan's jobs are listed.
STATUS_TRUSTED_SECONDS = 900
