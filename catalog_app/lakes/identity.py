"""Which stored entity a table or fileset of this run is. Its owner, terms and history hang on that."""

from collections.abc import Sequence

from catalog_app.discovery.families import EVERY_FAMILY
from catalog_app.discovery.findings import Found, Table
from catalog_app.lakes.models import Entity

Likeness = tuple[float, bool, bool, bool]


def _shared_columns(entity: Entity, found: Found) -> float:
    """Scores from 0 to 1 how alike the columns are. A column whose type has changed counts for less."""
    if not isinstance(found, Table):
        return float(entity.format == found.format)
    stored = {each["name"].casefold(): each["type"] for each in entity.found_schema}
    now = {each.name.casefold(): each.type for each in found.schema}
    shared = sum(1 if stored[name] == now[name] else 0.75 for name in stored.keys() & now.keys())
    return shared / max(1, len(stored), len(now))


def _likeness(entity: Entity, unit: str, found: Found, paths: set[str]) -> Likeness | None:
    if entity.is_fileset == isinstance(found, Table):
        return None
    shared, is_here = _shared_columns(entity, found), entity.unit == unit
    has_its_file, has_its_key = entity.first_file in paths, entity.key == found.key
    is_namesake = shared > 0.5 and entity.found_name in found.names
    if is_here:
        is_it = has_its_file or has_its_key or shared > 0.5
    else:
        same_files = (entity.size, entity.first_file.rpartition("/")[2]) == (found.size, found.files[0].name)
        is_it = is_namesake or (shared == 1 and same_files)
    is_joined = is_here and bool(
        set(entity.joined_families) & {EVERY_FAMILY, *getattr(found, "families", ())}
    )
    signs = ((3, is_here), (2, is_joined), (1, is_namesake), (0.25, entity.format == found.format))
    score = shared + sum(weight for weight, holds in signs if holds)
    return (score, not entity.is_gone, has_its_file, has_its_key) if is_it else None


def matched(entities: Sequence[Entity], found: Sequence[tuple[str, Found]]) -> dict[int, Entity]:
    """Pairs each found table, by its place in `found`, with the stored entity that it continues.

    An entity of another unit must have lost its files.
    """
    by_clue: dict[object, list[Entity]] = {}
    for entity in entities:
        is_lost = entity.is_gone or entity.is_missing
        for clue in [("unit", entity.unit), *([entity.found_name, entity.size] if is_lost else [])]:
            by_clue.setdefault(clue, []).append(entity)
    pairs = []
    for place, (unit, each) in enumerate(found):
        paths = {file.path for file in each.files}
        near = {one for clue in [("unit", unit), each.size, *each.names] for one in by_clue.get(clue, ())}
        # A folder of thousands of unrelated files would take quadratic time.
        if len(near) > 50:
            near = {one for one in near if one.key == each.key and one.first_file in paths} or near
        pairs += [
            (score, -one.pk, -place, one) for one in near if (score := _likeness(one, unit, each, paths))
        ]
    chosen: dict[int, Entity] = {}
    taken = set()
    for *_, place, entity in sorted(pairs, key=lambda pair: pair[:3], reverse=True):
        if -place not in chosen and entity not in taken:
            chosen[-place] = entity
            taken.add(entity)
    return chosen
