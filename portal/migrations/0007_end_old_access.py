"""Applies to the people who are there already the rules on when access ends."""

from django.db import migrations

# A session from a sign-on had no limit of 12 hours, and a deactivated person's came back with them.
END_OLD_ACCESS = """
    UPDATE portal_user SET times_signed_out = 1
    WHERE NOT is_active OR id IN (SELECT user_id FROM socialaccount_socialaccount);

    UPDATE portal_apitoken SET revoked_at = now()
    WHERE revoked_at IS NULL AND user_id IN (SELECT id FROM portal_user WHERE NOT is_active);

    DELETE FROM portal_signinlink WHERE user_id IN (SELECT id FROM portal_user WHERE NOT is_active);
"""
# Tokens that are overdue pause a week from now, so that their users get notice first.
NOTE_SIGN_ONS = """
    UPDATE portal_user person SET signed_on_at = greatest(now() - interval '23 days', (
        SELECT max(at) FROM portal_auditrecord
        WHERE subject_type = 'portal.user' AND subject_id = person.id AND action = 'user.signed_on'
    ))
    WHERE id IN (SELECT user_id FROM socialaccount_socialaccount)
"""


class Migration(migrations.Migration):
    dependencies = [("portal", "0006_ending_access"), ("socialaccount", "0001_initial")]

    operations = [migrations.RunSQL(END_OLD_ACCESS), migrations.RunSQL(NOTE_SIGN_ONS)]
