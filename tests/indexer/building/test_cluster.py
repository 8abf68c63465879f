import socket

import pytest

import indexer
from engine.errors import LookalikeError

distributed = pytest.importorskip("distributed")


def test_a_cluster_build_equals_a_local_one(archive):
    """One worker cannot see the photos, and the other is killed midway."""
    archive.fill(400)
    archive.write("5/bad.png", b"bad")
    local = archive.build(index=archive.folder / "local")

    (blind := archive.folder / "blind").mkdir()
    (blind / "sitecustomize.py").write_text(
        "import os; real = os.open\n"
        "os.open = lambda path, *a: real(os.fsencode(path).replace(b'photos', b'none'), *a)"
    )
    card = archive.folder / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--scheduler-file",
        card,
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    archive.start("-m", "dask", "scheduler", "--port", 0, *common)
    worker = ["-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *common]
    doomed = archive.start(*worker)
    archive.start(*worker, path=blind)
    with distributed.Client(scheduler_file=str(card), timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
        address = client.scheduler.address

    class Killer(indexer.Listener):
        def advance(self, stage, done, total):
            if done > 40:
                doomed.kill()

    assert archive.build(jobs=None, scheduler=address, listener=Killer()) == local
    assert doomed.wait() == -9
    assert archive.dump() == archive.dump(archive.folder / "local")


def test_an_unreachable_scheduler_is_named(archive, monkeypatch):
    monkeypatch.setattr("indexer.workers.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        with pytest.raises(LookalikeError, match=f"cannot reach a Dask scheduler at {address}"):
            archive.build(jobs=None, scheduler=address)
    assert not archive.index.exists()
