from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("catalog_app", "0006_lineage_and_health"), ("quality_app", "0001_initial")]

    operations = [
        migrations.RenameModel("Team", "Owner"),
        migrations.RunSQL(
            "UPDATE portal_auditrecord SET subject_type = 'catalog_app.owner' WHERE subject_type = 'catalog_app.team'"
        ),
    ]
