"""The kinds of personal data that the portal looks for."""

from typing import NamedTuple

EMAIL, PHONE, CARD, IBAN, IP_ADDRESS = "email", "phone", "card", "iban", "ip_address"
NAME, BIRTH_DATE, ADDRESS, NATIONAL_ID = "name", "birth_date", "address", "national_id"
CALLED = {
    EMAIL: "email addresses",
    PHONE: "phone numbers",
    CARD: "card numbers",
    IBAN: "bank account numbers",
    IP_ADDRESS: "IP addresses",
    NAME: "people's names",
    BIRTH_DATE: "birth dates",
    ADDRESS: "postal addresses",
    NATIONAL_ID: "national ids",
}
# The same kinds, as Google's Sensitive Data Protection calls them.
INFO_TYPES = {
    EMAIL: "EMAIL_ADDRESS",
    PHONE: "PHONE_NUMBER",
    CARD: "CREDIT_CARD_NUMBER",
    IBAN: "IBAN_CODE",
    IP_ADDRESS: "IP_ADDRESS",
    NAME: "(PERSON|FIRST|LAST)_NAME",
    BIRTH_DATE: "DATE_OF_BIRTH",
    ADDRESS: "STREET_ADDRESS",
    NATIONAL_ID: "SOCIAL_SECURITY_NUMBER|PASSPORT|NATIONAL_I",
}


class Guess(NamedTuple):
    kind: str
    # It quotes no value.
    reason: str
    is_sure: bool
