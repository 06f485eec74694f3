"""Cuts text into stems, so that "refunded payments" and `refund_pmt` have the same ones."""

import functools
import hashlib
import re
import threading
from typing import NamedTuple

from catalog_app.words import words_in


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _words("""
    a about above after again all also am an and any are as at be because been before being below between
    both but by can could d did do does doing don down during each few for from further had has have having
    he her here him his how i if in into is it its just ll me more most my no nor not of off on once only or
    other our out over own per re s same she should so some such t than that the their them then there these
    they this those through to too under until up us ve very was we were what when where which while who
    whom whose why will with would you your
""")
# They ask for something, and do not say for what.
ASKING_WORDS = _words("""
    along among based calculate column columns compute consider considering contain contains corresponding
    data dataset determine display ensure find get give help hold holds identify include including know like
    list look looking many much need often please provide respective return see show specific specifically
    stored table tables tell using want within
""")
# They say what to do with the rows, and only now and then what the rows are.
ARITHMETIC_WORDS = _words("""
    ascending average decimal descending difference five four greatest highest largest least lowest number
    one ordered percentage ratio rounded sort sorted sum ten three top total two
""")
# What is usual in the names of tables and columns. An underscore parts the words that it stands for.
_ABBREVIATIONS = """
    acct:account addr:address agg:aggregate amt:amount attr:attribute avg:average bal:balance cat:category
    ccy:currency cnt:count conv:conversion ctry:country curr:currency cust:customer dept:department
    desc:description dest:destination disc:discount doc:document dt:date dur:duration emp:employee err:error
    evt:event hist:history inv:invoice loc:location mgr:manager mkt:market mktg:marketing msg:message
    nbr:number num:number ord:order org:organization pct:percent pmt:payment prod:product qty:quantity
    rev:revenue sess:session src:source stat:statistic stats:statistic subs:subscription tot:total
    trx:transaction ts:timestamp tx:transaction txn:transaction txns:transaction usr:user wh:warehouse yr:year
    hourly:hour daily:day weekly:week monthly:month quarterly:quarter yearly:year annual:year
    aov:average_order_value arr:annual_recurring_revenue clv:customer_lifetime_value ctr:click_rate
    dau:daily_active_users dob:birth_date fx:exchange_rate gl:general_ledger ltv:lifetime_value
    mau:monthly_active_users mrr:monthly_recurring_revenue nps:net_promoter_score os:operating_system
    po:purchase_order vat:value_added_tax wau:weekly_active_users
"""
_STANDS_FOR = {short: long.split("_") for short, long in (each.split(":") for each in _ABBREVIATIONS.split())}
_BESIDE_DIGITS = re.compile(r"\D{3,}|\d{3,}")
# A stemmer must not be shared between threads.
_own = threading.local()


class Wanted(NamedTuple):
    """A stem that a question looks for."""

    stem: str
    weight: float
    # The places, among the question's words, of those that it stands for.
    words: tuple[int, ...]


def _stemmed(word: str) -> str:
    if not hasattr(_own, "stemmer"):
        from Stemmer import Stemmer

        _own.stemmer = Stemmer("english", 0)
    return _own.stemmer.stemWord(word)


@functools.lru_cache(maxsize=50_000)
def stem_of(word: str) -> str:
    """An abbreviation of one word has that word's stem."""
    long = _STANDS_FOR.get(word, [word])
    return _stemmed(long[0] if len(long) == 1 else word)


def spelt_out(word: str) -> list[str]:
    """Returns the stems of what an abbreviation of several words stands for."""
    return [stem_of(each) for each in long] if len(long := _STANDS_FOR.get(word, [])) > 1 else []


@functools.lru_cache(maxsize=20_000)
def _stems_in_token(token: str) -> tuple[str, ...]:
    words = [each for each in words_in(token) if each not in STOP_WORDS]
    words += [part for word in words for part in _BESIDE_DIGITS.findall(word) if part != word]
    return tuple(stem for word in words for stem in (stem_of(word), *spelt_out(word)))


def stems_in(text: str) -> list[str]:
    return [stem for token in text.split() for stem in _stems_in_token(token)]


@functools.lru_cache(maxsize=50_000)
def key_of(stem: str) -> int:
    """The index holds this number in place of the stem."""
    return int.from_bytes(hashlib.blake2b(stem.encode(), digest_size=8).digest(), signed=True)


def link_stem(term_id: int) -> str:
    """Stands for a link to a glossary term. No text has such a stem."""
    return f"@{term_id}"
