import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog_app.entries.names import EntryName, TableName, TypeName, read_pasted_name

RESOURCE = "bigquery.googleapis.com/projects/acme/datasets/eu/tables/invoices"
ENTRY = f"projects/1234/locations/eu/entryGroups/@bigquery/entries/{RESOURCE}"
CONSOLE = "https://console.cloud.google.com"


@pytest.mark.parametrize(
    "text",
    [
        "acme.eu.invoices",
        " `acme.eu.invoices`; ",
        "`acme`.`eu`.`invoices`",
        "[acme:eu.invoices]",
        "acme.eu.invoices$20260301",
        "bigquery:acme.eu.invoices",
        f"//{RESOURCE}",
        ENTRY,
        f"{CONSOLE}/bigquery?project=other&ws=!1m5!1m4!4m3!1sacme!2seu!3sinvoices",
        f"{CONSOLE}/bigquery?project=other&p=acme&d=eu&t=invoices&page=table",
        f"{CONSOLE}/dataplex/dp-entries/{ENTRY.replace(RESOURCE, RESOURCE.replace('/', '%2F'))}?project=acme",
    ],
)
def test_spellings_of_one_table(text):
    assert read_pasted_name(text) == TableName("acme", "eu", "invoices")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("invoices", TableName("", "", "invoices")),
        ("eu.invoices", TableName("", "eu", "invoices")),
        ("bigquery:acme.eu", TableName("acme", "eu", "")),
        ("example.com:acme.eu.invoices", TableName("example.com:acme", "eu", "invoices")),
        ("bigquery:`example.com:acme`.eu.invoices", TableName("example.com:acme", "eu", "invoices")),
        ("projects/p/locations/EU/entryGroups/g/entries/a/b", EntryName("p", "eu", "g", "a/b")),
        ("a.b.c.d", None),
        ("https://example.com/", None),
        ("http://[", None),
    ],
)
def test_other_names(text, meaning):
    assert read_pasted_name(text) == meaning


def test_type_names():
    assert TypeName.parse("655216118709.global.schema") == ("dataplex-types", "global", "schema")
    assert TypeName.parse("example.com:p.eu.sla") == ("example.com:p", "eu", "sla")
    assert TypeName.parse("projects/p/locations/eu/entryTypes/x") == ("p", "eu", "x")


@given(st.tuples(*[st.text("ab.:` -", min_size=1).filter(lambda text: text.strip() == text)] * 3))
def test_any_table_survives_its_fqn(parts):
    assert read_pasted_name(TableName(*parts).fqn) == parts
