import pytest

from catalog_app.discovery.connections import connect, open_ahead

SETTINGS = "SELECT current_setting('TimeZone'), current_setting('autoinstall_known_extensions')"


@pytest.mark.parametrize("prepare", [open_ahead, lambda: None], ids=["opened ahead", "not"])
def test_each_connection_has_a_database_of_its_own_in_utc_without_downloads(prepare):
    prepare()
    with connect() as first, connect() as second:
        for each in (first, second):
            assert each.execute(SETTINGS).fetchall() == [("UTC", False)]
        first.execute("CREATE TABLE own (id INT)")
        assert second.execute("SHOW TABLES").fetchall() == []
