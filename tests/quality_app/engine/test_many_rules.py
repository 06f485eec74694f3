import pytest

from quality_app.engine import scans
from tests.quality_app.helpers import files, in_range, matching, not_null, one_of, row_condition, scan

COLUMNS = {
    "status": ["NEW", "PAID", None, "paid", "NEW", "", None],
    "amount": [1, 5, 5, None, 40, -3, 12],
    "rate": [0.0, -0.0, None, 1.5, 1.5, 2.0, 0.0],
}
RULES = [
    rule
    for number in range(12)
    for rule in (
        one_of("status", "NEW", f"S{number}", ignoreNull=number % 2 == 0),
        matching("status", f"^[A-Z]{{{number},}}$"),
        in_range("amount", 0, number, ignoreNull=number % 3 == 0),
        matching("amount", f"{number}$"),
        matching("rate", f"^-|{number}"),
        in_range("rate", 0, number),
    )
] + [not_null("status"), row_condition("amount > 2")]


@pytest.mark.parametrize("row_filter", ["TRUE", "amount > 4", "FALSE"])
def test_many_rules_on_one_column_count_as_they_do_in_the_shared_pass(monkeypatch, row_filter):
    with files(COLUMNS) as warehouse:
        queries, read = [], warehouse.rows
        monkeypatch.setattr(warehouse, "rows", lambda sql: queries.append(sql) or read(sql))
        by_value = scan(warehouse, *RULES, rowFilter=row_filter)
        assert len(queries) == 3
        monkeypatch.setattr(scans, "_RULES_WORTH_A_PASS", 1000)
        assert scan(warehouse, *RULES, rowFilter=row_filter) == by_value
        assert len(queries) == 4
