import os
import time

import pytest
from distributed import LocalCluster

from tests.helpers import load_project
from vfl import InputError, PartyError, Server, cluster, workers


@pytest.fixture(scope="module")
def dask():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Without a dashboard the scheduler still opens a status port, by default on every interface.
    status = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(n_workers=1, threads_per_worker=1, scheduler_kwargs=status, **options) as started:
        yield started
        while cluster._open:
            cluster._open.popitem()[1].client.close()


def test_heavy_work_goes_to_the_cluster_and_gives_the_same_model(dask, tables, tmp_path, monkeypatch):
    host, guests = tables[0], {"b": tables[1]["b"]}
    expected = load_project(tmp_path / "cores", host, guests).train().federated
    monkeypatch.setenv(cluster.SETTING, dask.scheduler_address)
    monkeypatch.setattr(workers, "_processes", None)
    assert load_project(tmp_path / "dask", host, guests).train().federated == pytest.approx(expected)
    assert len(set(workers.in_processes(os.urandom, [(16,)] * 4))) == 4


def test_a_second_party_cannot_use_the_same_cluster(dask, tmp_path, monkeypatch):
    monkeypatch.setenv(cluster.SETTING, dask.scheduler_address)
    assert cluster.own_cluster().size() == 1
    with pytest.raises(InputError, match="Each party needs its own"):
        Server.collaborator(tmp_path, port=0)


def test_a_cluster_that_loses_its_workers_fails_the_work(dask, monkeypatch):
    monkeypatch.setenv(cluster.SETTING, dask.scheduler_address)
    results = workers.in_processes(time.sleep, [(0.3,)] * 30)
    next(results)
    dask.scale(0)
    with pytest.raises(PartyError, match="has no workers"):
        list(results)


def test_a_wrong_address_is_explained(monkeypatch):
    monkeypatch.setenv(cluster.SETTING, "nonsense://127.0.0.1")
    with pytest.raises(PartyError, match="VFL_DASK does not answer"):
        workers.warm_up()
