"""Generated searches: a mix for timing, and searches for one table each for judging the ranking."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.estate import LAYERS, NOUNS, PROJECTS

Query = dict[str, str]


class Table(NamedTuple):
    id: int
    project: str
    dataset: str
    name: str

    @property
    def words(self) -> list[str]:
        """Of its name, without the layer."""
        words = re.sub(r"(?=[A-Z])", "_", self.name).lower().split("_")
        return words[1:] if words[0] in LAYERS else words


def misspelt(dice: random.Random, words: list[str]) -> str:
    """With one slip in the longest word."""
    word = max(words, key=len)
    at = dice.randrange(1, len(word) - 1)
    letter = dice.choice([each for each in "aeinrst" if each != word[at]])
    slips = [
        word[:at] + word[at + 1] + word[at] + word[at + 2 :],
        word[:at] + word[at + 1 :],
        word[:at] + letter + word[at + 1 :],
        word[:at] + word[at] + word[at:],
    ]
    slip = dice.choice([each for each in slips if each != word])
    return " ".join(slip if each == word else each for each in words)


def timing_mix(dice: random.Random, tables: list[Table]) -> dict[str, Callable[[], str]]:
    rare = [word for table in tables for word in table.words if word not in NOUNS]

    def noun() -> str:
        return dice.choice(NOUNS)

    def predicate() -> str:
        return dice.choice(
            [
                f"column:{noun()}_id",
                f"column={noun()}_amount {noun()}",
                f"name:{noun()} type=table",
                f"owner:{noun()} {noun()}",
                f"is:unowned {noun()}",
                f"is:undescribed projectid:{dice.choice(PROJECTS)}",
                f"label.domain={noun()} label=env:prod",
                f'aspect:ownership.team="{noun()} team"',
                f"description:{noun()} -{noun()}",
                f"createtime:{dice.randint(2021, 2025)}-{dice.randint(1, 12):02} {noun()}",
                f"({noun()} OR {noun()}) system=bigquery",
            ]
        )

    return {
        "one common word": lambda: dice.choice([noun(), noun() + "s", noun()[:4]]),
        "several common words": lambda: " ".join(dice.sample(NOUNS, dice.randint(2, 3))),
        "a rare word": lambda: dice.choice(rare),
        "a typo": lambda: misspelt(dice, dice.choice(tables).words),
        "predicates": predicate,
        "a table's name": lambda: dice.choice(["who owns {3}?", "{2}.{3}", "{3}"]).format(
            *dice.choice(tables)
        ),
    }


def distinct(dice: random.Random, make: Callable[[], str], count: int) -> list[Query]:
    """None comes twice. One in four has a facet chosen."""
    found: dict[tuple[tuple[str, str], ...], None] = {}
    while len(found) < count:
        facet = dice.choice([("project", dice.choice(PROJECTS)), ("team", f"{dice.choice(NOUNS)}-team")])
        found[(("q", make()), *([facet] if dice.random() < 0.25 else []))] = None
    return [dict(each) for each in found]


def searches_for(dice: random.Random, tables: list[Table], count: int) -> Iterator[tuple[str, str, Table]]:
    """Kind, search and intended table.

    Where its words fit other tables too, a person adds the dataset, and if need be the layer.
    """
    sharing = Counter(frozenset(table.words) for table in tables)
    neighbours = Counter((table.dataset, frozenset(table.words)) for table in tables)
    namesakes = Counter(table.name for table in tables)
    for number, table in enumerate(dice.sample(tables, count)):
        name = table.name if namesakes[table.name] == 1 else f"{table.dataset}.{table.name}"
        place = "" if sharing[frozenset(table.words)] == 1 else f" {table.dataset}"
        if neighbours[table.dataset, frozenset(table.words)] > 1 and "_" in table.name:
            place += " " + table.name.partition("_")[0]
        last = table.words[-1]
        plural = (
            last[:-1] + "ies"
            if re.search("[^aeiou]y$", last)
            else last + ("es" if last[-1] in "sxh" else "s")
        )
        ways = {
            "its name": name,
            "a question": f"who owns {name}?",
            "a pasted id or link": dice.choice(
                [
                    "`{1}.{2}.{3}`",
                    "{1}:{2}.{3}",
                    "bigquery:{1}.{2}.{3}",
                    "https://console.cloud.google.com/bigquery?ws=!1m5!1m4!4m3!1s{1}!2s{2}!3s{3}",
                ]
            ).format(*table),
            "its words": " ".join(table.words) + place,
            "its words, shuffled": " ".join(dice.sample(table.words, len(table.words))) + place,
            "run together": "".join(table.words) + place,
            "a plural": " ".join([*table.words[:-1], plural]) + place,
            "a typo": misspelt(dice, table.words) + place,
        }
        kind = list(ways)[number % len(ways)]
        yield kind, ways[kind], table
