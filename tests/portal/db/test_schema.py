from portal.db.rows import rows_of

UNINDEXED = """
    SELECT conrelid::regclass || '.' || attname FROM pg_constraint
    JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
    WHERE contype = 'f'
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = conrelid AND indkey[0] = conkey[1])
"""
# What these point to is deleted a few rows at a time, or never.
EXCUSED = {
    "catalog_app_feednotice.source_id",
    "catalog_app_entry.entry_type_id",
    "quality_app_scanrun.spec_id",
}


def test_deleting_a_row_reads_no_whole_table_to_check_a_foreign_key(db):
    assert {name for (name,) in rows_of(UNINDEXED, [])} == EXCUSED
