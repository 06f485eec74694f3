from django.db import connection
from django.db.models import Q

from portal.accounts.models import User
from portal.db.rows import rows_of
from portal.db.timeouts import limit_connection

SMALL_TABLE_WITH_A_NEW_ROW = """
    CREATE TEMP TABLE large AS SELECT id, 'name' AS name FROM generate_series(1, 50000) id;
    ALTER TABLE large ADD PRIMARY KEY (id);
    CREATE TEMP TABLE small AS SELECT large_id FROM generate_series(1, 12) large_id;
    ANALYZE large, small;
    INSERT INTO small VALUES (50000)
"""


def most_rows_read():
    def most(step):
        return max([step["Actual Rows"] * step["Actual Loops"], *map(most, step.get("Plans", []))])

    query = "SELECT name FROM small LEFT JOIN large ON id = large_id"
    return most(rows_of(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", [])[0][0][0]["Plan"])


def test_a_request_reads_few_rows_for_a_small_table_whose_statistics_are_old(db):
    with connection.cursor() as cursor:
        cursor.execute(SMALL_TABLE_WITH_A_NEW_ROW)
    assert most_rows_read() == 50_000
    limit_connection(connection)
    assert most_rows_read() == 13


def test_an_empty_list_of_ids_does_not_reach_the_planner(db, django_assert_num_queries):
    user, none = User.objects.create(username="ada"), Q(pk__any=[])

    assert "ANY" not in str(User.objects.filter(none | Q(username="ada")).query)
    assert list(User.objects.exclude(none)) == [user]
    with django_assert_num_queries(0):
        assert not User.objects.filter(none)
