from django.db import migrations

# Schemas and documents are most of the mirror, and lz4 packs them faster than the default. Not every
# build has it.
USE_LZ4_IF_BUILT_IN = """
DO $$ BEGIN
    ALTER TABLE catalog_app_remoteaspect ALTER COLUMN data SET COMPRESSION lz4;
    ALTER TABLE catalog_app_searchdocument
        ALTER COLUMN terms SET COMPRESSION lz4, ALTER COLUMN passages SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$
"""
# A search reads thousands of documents and needs only their short values.
KEEP_DOCUMENTS_NARROW = "ALTER TABLE catalog_app_searchdocument SET (toast_tuple_target = 600)"


class Migration(migrations.Migration):
    dependencies = [("catalog_app", "0002_initial")]
    operations = [
        migrations.RunSQL(USE_LZ4_IF_BUILT_IN, migrations.RunSQL.noop),
        migrations.RunSQL(KEEP_DOCUMENTS_NARROW, migrations.RunSQL.noop),
    ]
