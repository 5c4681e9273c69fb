import pytest


@pytest.fixture(autouse=True)
def reduce_default_replica_count(monkeypatch):
    monkeypatch.setattr("abm_swim.experiments.replicas.DEFAULT_REPLICA_COUNT", 2)
