"""Whether a source's metadata change feed is alive, and the commands that set one up."""

from datetime import timedelta
from typing import NamedTuple

from django.contrib.humanize.templatetags.humanize import naturaltime
from django.utils import timezone

from portal.sources.models import Feed, Source

SUBSCRIBER_ROLE = "roles/pubsub.subscriber"
_READ_LATELY = timedelta(minutes=1)
_SILENT_AFTER = timedelta(days=1)
_SET_UP = """\
gcloud services enable pubsub.googleapis.com --project={project}
gcloud pubsub topics create portal-feed --project={project}
gcloud pubsub subscriptions create portal-feed --topic=portal-feed --project={project} \\
  --expiration-period=never
number=$(gcloud projects describe {project} --format='value(projectNumber)')
for role in publisher viewer; do
  gcloud pubsub topics add-iam-policy-binding portal-feed --project={project} --role=roles/pubsub.$role \\
    --member=serviceAccount:service-$number@gcp-sa-dataplex.iam.gserviceaccount.com
done
gcloud pubsub subscriptions add-iam-policy-binding portal-feed --project={project} \\
  --role={role} --member=serviceAccount:ACCOUNT
curl -H "Authorization: Bearer $(gcloud auth print-access-token)" -H 'Content-Type: application/json' \\
  -d '{{"scope": {{"projects": ["projects/{project}"]}},
       "pubsubTopic": "projects/{project}/topics/portal-feed"}}' \\
  'https://dataplex.googleapis.com/v1/{parent}/metadataFeeds?metadataFeedId=portal'
portal source set {project} --feed portal-feed"""


class FeedStatus(NamedTuple):
    is_alive: bool
    text: str


def status_of_feed(source: Source) -> FeedStatus | None:
    if not source.feed:
        return None
    feed, now = Feed.objects.filter(pk=source.feed).first(), timezone.now()
    if feed and feed.problem:
        return FeedStatus(False, f"The change feed cannot be read. {feed.problem}")
    if not (feed and feed.read_at and feed.read_at > now - _READ_LATELY):
        return FeedStatus(False, "No worker has read the change feed in the last minute.")
    # Google stops a feed without a sign when its topic or its grant goes.
    run = source.last_run
    has_missed = run and not run.full and (run.counts.get("created") or run.counts.get("updated"))
    if has_missed and max(feed.message_at or feed.since, feed.since) < now - _SILENT_AFTER:
        text = (
            "The change feed has been silent for a day, though the last sync found changes. Check its topic."
        )
        return FeedStatus(False, text)
    last = f"Its last message came {naturaltime(feed.message_at)}." if feed.message_at else ""
    return FeedStatus(True, f"The change feed is alive. {last or 'Its first message can take ten minutes.'}")


def set_up_commands(source: Source) -> str:
    location = next((each for each in source.locations if "-" in each), "us-central1")
    return _SET_UP.format(
        project=source.name, parent=f"projects/{source.name}/locations/{location}", role=SUBSCRIBER_ROLE
    )
