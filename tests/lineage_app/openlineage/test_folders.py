import pytest

from lineage_app.openlineage.names import fqn_of_dataset


@pytest.mark.parametrize(
    ("name", "dataset"),
    [
        ("sales/orders/dt=2026-12-20/hour=3", "sales/orders"),
        ("stock/*.parquet", "stock"),
        ("visits/2026-12-20/part-0.csv", "visits"),
        (".spark-bigquery-application_1_0001-5f1c", ".spark-bigquery"),
    ],
)
def test_a_partition_or_a_glob_belongs_to_its_dataset(name, dataset):
    assert fqn_of_dataset("gs://lake", name) == fqn_of_dataset("gs://lake", dataset)


def test_files_of_other_names_stay_apart():
    assert len({fqn_of_dataset("gs://lake", f"in/{each}") for each in ("a.csv", "b.csv", "a_*.csv", "")}) == 4
