from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalog_app", "0026_owner_words"),
        ("lineage_app", "0007_dataform"),
    ]

    operations = [
        migrations.AddField(
            model_name="suspect",
            name="use_count",
            field=models.PositiveBigIntegerField(
                default=0, help_text="A copy of its table's, so that an index has the order of the list."
            ),
        ),
        migrations.AddIndex(
            model_name="suspect",
            index=models.Index(
                fields=["-is_sure", "-use_count", "entry", "column"], name="suspects_in_order"
            ),
        ),
        migrations.RunSQL(
            "UPDATE lineage_app_suspect SET use_count = entry.use_count FROM catalog_app_entry entry "
            "WHERE entry.id = entry_id AND entry.use_count > 0",
            migrations.RunSQL.noop,
        ),
    ]
