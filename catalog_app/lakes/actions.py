"""One list of actions, for Google's lakes and for folders."""

from collections.abc import Iterable

from django.db.models import QuerySet

from catalog_app.lakes.models import Action


def replace_actions(stored: QuerySet[Action], found: Iterable[Action]) -> None:
    """One that is found again keeps its row, and with it the time at which it was first found."""

    def key(action: Action) -> tuple[object, ...]:
        return action.zone_id, action.asset_id, action.kind, action.path, action.message, action.remedy

    wanted = {key(action): action for action in found}
    mended = [action.pk for action in stored if wanted.pop(key(action), None) is None]
    Action.objects.filter(pk__any=mended).delete()
    Action.objects.bulk_create(wanted.values())
