import pytest

from tests.helpers import command

pytestmark = pytest.mark.django_db


def test_the_schema_is_valid_and_has_the_fixed_routes(api, tmp_path):
    command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    paths = api("viewer").get("/api/v1/schema?format=json").json()["paths"]
    assert {"/api/v1/search", "/api/v1/owner", "/api/v1/entries/{id}/owner"} <= paths.keys()


def test_a_trailing_slash_makes_no_difference(api):
    admin = api("admin")
    assert admin.post("/api/v1/sources/", {"projects": ["acme"]}).status_code == 201
    assert admin.get("/api/v1/sources/acme/").json() == admin.get("/api/v1/sources/acme").json()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"projects": ["\\ud800"]}', "not JSON"),
        (b"[]", "Expected a dictionary"),
        (b'{"projects": ["a\\u0000"]}', "Null characters"),
        (b'{"projects": ["acme"], "writeback": true}', "not known"),
        (b" " * 1_000_001, "over 1,000,000 bytes"),
    ],
    ids=range(7),
)
def test_a_bad_body_is_a_400_with_the_cause(api, body, cause):
    response = api("admin").post("/api/v1/sources", body, content_type="application/json")
    assert (response.status_code, cause in response.content.decode()) == (400, True)


def test_what_does_not_exist_is_a_404_in_json(api):
    for path in ("nothing", "entries/1" + "0" * 30, "entries/7/owner", "sources/x"):
        response = api("viewer").get(f"/api/v1/{path}")
        assert (response.status_code, list(response.json())) == (404, ["detail"])
