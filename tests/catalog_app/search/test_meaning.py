"""Search with the real model, which a worker's thread holds."""

import os

import pytest

from catalog_app.entries.changes import EntryChange
from catalog_app.ranking import jobs, model, model_service
from catalog_app.ranking.models import Embedding
from portal.accounts.viewer import SYSTEM
from portal.errors import PortalError
from portal.home import DEFAULT_SEARCH_MODEL
from portal.people.restrictions import restrict_scope
from portal.runtime.priority import LOWEST
from tests.end_to_end.running_portal import eventually
from tests.helpers import entry, exported, load, ownership, used

pytestmark = pytest.mark.django_db
LATER = "2026-04-01T00:00:00Z"


@pytest.fixture(scope="module")
def files():
    try:
        return model.files_of(DEFAULT_SEARCH_MODEL)
    except PortalError as error:
        pytest.skip(f"the search model is not here: {error}")


@pytest.fixture
def embed(files, broker, settings):
    """Embeds what has changed, as the follower and the job do."""
    settings.PORTAL_SEARCH_MODEL = DEFAULT_SEARCH_MODEL
    loaded = eventually(model_service.own_model)
    eventually(lambda: model_service.model_status() == model_service.READY)
    load(
        exported("acme.hr.salaries", description="Pay of each employee"),
        exported("acme.ops.shipments", description="Parcels on their way", aspects=used(500)),
        exported("acme.shop.refunds"),
    )

    def embed_changes():
        jobs.mark_changed(list(EntryChange.objects.values_list("entry", flat=True)))
        while jobs.embed_some(loaded):
            pass

    yield embed_changes
    model_service.running[0].stopped.set()
    model_service.running[0].join()


def found(client, text):
    return [each["display_name"] for each in client.get("/api/v1/search", {"q": text}).json()["results"]]


def test_a_table_is_found_by_its_meaning_and_nonsense_is_not(embed, api):
    viewer = api("viewer")
    assert found(viewer, "how much do our staff earn") == []
    embed()
    assert found(viewer, "how much do our staff earn")[0] == "salaries"
    assert found(viewer, "delivery tracking")[0] == "shipments"
    for nonsense in (
        "zxqv blorp",
        "purple monkey dishwasher",
        "asdfghjkl",
        "qwrt zzkp mmnb vvcx of the lkjh",
    ):
        assert found(viewer, nonsense) == []
    restrict_scope("bigquery:acme.hr", ["hr"], actor=SYSTEM)
    assert found(viewer, "how much do our staff earn") == []


def test_the_most_used_go_first_and_only_new_words_are_embedded_again(embed):
    embed()
    before = dict(Embedding.objects.values_list("entry_id", "position"))
    assert min(before, key=before.get) == entry("acme.ops.shipments").pk
    load(
        exported("acme.hr.salaries", description="Pay of each employee", updated=LATER, **ownership("HR")),
        exported("acme.shop.refunds", description="Money paid back", updated=LATER),
    )
    embed()
    again = [
        pk for pk, position in Embedding.objects.values_list("entry_id", "position") if position != before[pk]
    ]
    assert again == [entry("acme.shop.refunds").pk]


def test_doctor_says_when_search_works_on_words(embed, settings):
    def said():
        return " ".join(f"{each.level}: {each.text}" for each in jobs.check_search())

    assert "warning: It is still indexing" in said()
    settings.PORTAL_SEARCH_MODEL = ""
    assert said() == "ok: It works on words alone, since PORTAL_SEARCH_MODEL is none."


def test_a_folder_serves_as_a_model_and_a_changed_download_does_not(files, tmp_path, monkeypatch):
    monkeypatch.setenv("PORTAL_CACHE", str(tmp_path))
    folder = tmp_path / "models" / DEFAULT_SEARCH_MODEL.replace("/", "--")
    (folder / "onnx").mkdir(parents=True)
    with pytest.raises(PortalError, match="has no model"):
        model.Model(str(folder))
    (folder / "onnx/model_quantized.onnx").symlink_to(files[0])
    (folder / "tokenizer.json").write_bytes(files[1].read_bytes() + b"\n")
    assert len(model.Model(str(folder)).vector_of("orders")) == 384
    with pytest.raises(PortalError, match="not the file that was tested"):
        model.Model(DEFAULT_SEARCH_MODEL)


def test_entries_are_embedded_at_the_lowest_priority(embed, monkeypatch):
    own, seen, vector_of = os.nice(0), set(), model.Model.vector_of
    monkeypatch.setattr(model.Model, "vector_of", lambda *given: seen.add(os.nice(0)) or vector_of(*given))
    embed()
    assert (seen, os.nice(0)) == ({min(19, own + LOWEST)}, own)
