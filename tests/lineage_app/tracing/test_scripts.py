from itertools import permutations

from lineage_app.tracing import Flow, trace_scripts, trace_sql
from tests.lineage_app.tracing.notation import edges_of, traced

RAW = {
    "acme.raw.trips": ["pickup_at", "pickup_zone", "fare_amount", "tip_amount", "tolls_amount"],
    "acme.raw.taxi_zones": ["location_id", "borough"],
}
TRIPS_PIPELINE = {
    "trips.sql": """CREATE OR REPLACE VIEW staging.trips AS
        SELECT DATE(pickup_at) AS day, pickup_zone AS zone_id, fare_amount, tip_amount FROM raw.trips""",
    "zones.sql": "CREATE VIEW staging.zones AS SELECT location_id AS id, borough FROM raw.taxi_zones",
    "revenue.sql": """CREATE TABLE marts.daily_borough_revenue AS
        SELECT day, borough, SUM(fare_amount + tip_amount) AS revenue
        FROM staging.trips JOIN staging.zones ON zone_id = id GROUP BY 1, 2""",
    "summary.sql": """CREATE TABLE marts.borough_summary AS
        SELECT borough, SUM(revenue) AS revenue FROM marts.daily_borough_revenue GROUP BY borough""",
}
INSERT_OVERWRITE = """
    declare dbt_partitions_for_replacement array<date>;
    declare _dbt_max_partition date default (
        select max(day) from `acme`.`marts`.`daily` where day is not null
    );

    -- 1. create a temp table with model data
    create or replace table `acme`.`marts`.`daily__dbt_tmp`
    partition by day cluster by zone
    OPTIONS(description=\"\"\"\"\"\",
        expiration_timestamp=TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 12 hour))
    as (
      with __dbt__cte__trips as (
        # the driver's share; not the tolls
        select * from `acme`.`raw`.`trips`
      )
      select date(pickup_at) as day, pickup_zone as zone, sum(fare_amount) as fares
      from __dbt__cte__trips where date(pickup_at) >= _dbt_max_partition group by 1, 2
    );

    set (dbt_partitions_for_replacement) = (
        select as struct array_agg(distinct date(day) IGNORE NULLS) from `acme`.`marts`.`daily__dbt_tmp`
    );

    merge into `acme`.`marts`.`daily` as DBT_INTERNAL_DEST
    using (select * from `acme`.`marts`.`daily__dbt_tmp`) as DBT_INTERNAL_SOURCE on FALSE
    when not matched by source and date(DBT_INTERNAL_DEST.day) in unnest(dbt_partitions_for_replacement)
        then delete
    when not matched then insert (`day`, `zone`, `fares`) values (`day`, `zone`, `fares`);

    drop table if exists `acme`.`marts`.`daily__dbt_tmp`
"""


def origins(flows: list[Flow], table: str, column: str) -> set[str]:
    feeding = [
        (flow.source, source)
        for flow in flows
        for source, target in flow.columns
        if (flow.target, target) == (table, column)
    ]
    return {origin for each in feeding for origin in origins(flows, *each)} or {f"{table}.{column}"}


def test_the_trips_pipeline_in_any_order():
    for order in list(permutations(TRIPS_PIPELINE))[::5]:
        scripts = {f"{number}.sql": TRIPS_PIPELINE[name] for number, name in enumerate(order)}

        traces = trace_scripts(scripts, project="acme", schemas=RAW.get)

        flows = [flow for trace in traces.values() for flow in trace.flows]
        assert sorted((flow.source, flow.target) for flow in flows) == [
            ("acme.marts.daily_borough_revenue", "acme.marts.borough_summary"),
            ("acme.raw.taxi_zones", "acme.staging.zones"),
            ("acme.raw.trips", "acme.staging.trips"),
            ("acme.staging.trips", "acme.marts.daily_borough_revenue"),
            ("acme.staging.zones", "acme.marts.daily_borough_revenue"),
        ]
        assert all(flow.is_complete for flow in flows)
        summary = "acme.marts.borough_summary"
        assert origins(flows, summary, "revenue") == {
            "acme.raw.trips.fare_amount",
            "acme.raw.trips.tip_amount",
        }
        assert origins(flows, summary, "borough") == {"acme.raw.taxi_zones.borough"}
        assert "tolls_amount" not in repr(flows)


def test_dbts_insert_overwrite_script_is_one_edge():
    columns = {("pickup_at", "day"), ("pickup_zone", "zone"), ("fare_amount", "fares")}
    for schemas in (RAW.get, None):
        trace = trace_sql(INSERT_OVERWRITE, schemas=schemas)

        assert trace.flows == [
            Flow("acme.raw.trips", "acme.marts.daily", columns, {"pickup_at", "pickup_zone"})
        ]
        assert list(trace.written) == ["acme.marts.daily"]
        assert trace.unparsed == trace.untraced == []


def test_columns_pass_along_a_chain_of_stars_named_against_its_order():
    scripts = {f"{99 - n}": f"CREATE TABLE d.t{n + 1} AS SELECT *, 1 AS c{n} FROM d.t{n}" for n in range(20)}

    traces = trace_scripts(scripts, schemas={"d.t0": ["id"]}.get)

    assert traces["80"].written == {"d.t20": ["id", *(f"c{n}" for n in range(20))]}


def test_scripts_that_need_each_other_are_traced():
    traces = trace_scripts(
        {
            "one": "CREATE TABLE d.a (x INT64); INSERT d.b SELECT * FROM d.a",
            "two": "CREATE TABLE d.b (y INT64); INSERT d.a SELECT * FROM d.b",
        }
    )

    assert [edges_of(trace) for trace in traces.values()] == [{"d.a > d.b": ["x>y"]}, {"d.b > d.a": ["y>x"]}]


def test_a_trace_says_what_is_read_written_replaced_and_dropped():
    trace = trace_sql(
        """SELECT 1 FROM looked_at; DECLARE v DEFAULT (SELECT 1 FROM setting);
        CREATE TEMP TABLE t AS SELECT a FROM source;
        DROP TABLE made; CREATE TABLE made AS SELECT * FROM t; INSERT filled (a) VALUES (1);
        CREATE TABLE hits_20260301 (a INT64); DROP TABLE hits_20260201;
        DROP VIEW gone; ALTER TABLE before RENAME TO after""",
        dataset="d",
    )

    assert trace.reads == {"d.looked_at", "d.setting", "d.source", "d.before"}
    assert trace.written == {"d.made": ["a"], "d.filled": [], "d.hits_*": ["a"], "d.after": []}
    assert trace.replaced == {"d.made", "d.after"}
    assert trace.dropped == {"d.gone", "d.before"}


def test_only_the_last_bare_query_defines_the_target():
    trace = traced("SELECT x FROM xyz; SELECT a FROM abc; SET v = 1")

    assert edges_of(trace) == {"abc": ["a"]}
    assert trace.replaced == {"acme.d.out"}


def test_a_shards_own_schema_comes_before_the_wildcards():
    schemas = {"d.hits_20260301": ["own"], "d.hits_*": ["shared"]}

    written = [
        trace_sql(f"SELECT * FROM d.hits_2026030{day}", schemas=schemas.get, target="d.t").written
        for day in (1, 2)
    ]

    assert written == [{"d.t": ["own"]}, {"d.t": ["shared"]}]
