from django.db import migrations

# Schemas are most of the mirror, and lz4 packs them faster than the default. Not every build has it.
USE_LZ4_IF_BUILT_IN = """
DO $$ BEGIN
    ALTER TABLE catalog_app_remoteaspect ALTER COLUMN data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$
"""


class Migration(migrations.Migration):
    dependencies = [("catalog_app", "0002_initial")]
    operations = [migrations.RunSQL(USE_LZ4_IF_BUILT_IN, migrations.RunSQL.noop)]
