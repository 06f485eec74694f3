"""Facts about Google's services that their docs or recorded replies confirm. The rest is in unverified.py."""

# A schema aspect nests a record's columns under this key.
NESTED_COLUMNS_KEY = "fields"

# An aspect on a nested column has the path Schema.a.b.
NESTED_COLUMN_SEPARATOR = "."

# Aspect data that the caller may not read arrives without `data`. For these system types, which need
# dataplex.entries.getData, empty data counts as hidden too.
TYPES_HIDDEN_AS_EMPTY = ("data-profile", "data-quality-scorecard", "data-rules", "data-quality-rule-template")

# The address of an entry in Google's console.
CONSOLE_ENTRY_URL = "https://console.cloud.google.com/dataplex/dp-entries/{name}?project={project}"

# The fields of the system aspect refresh-cadence that say when a table is refreshed.
REFRESH_CADENCE_FIELDS = ("frequency", "refreshTime", "cronSchedule")

# The metric of the usage aspect that counts a table's queries.
USAGE_METRIC = "total_queries"

# Dataplex has one entry for all shards of a table, whose id is their prefix and this.
SHARDED_SUFFIX = "@BigQueryDateShardedTable"

# BigQuery bills at least this many bytes for each table in a query.
LEAST_BYTES_BILLED = 10 * 2**20
