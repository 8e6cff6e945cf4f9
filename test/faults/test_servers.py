"""A sample of the faults in front of MinIO, and a round trip on the emulators of Azure and Google Cloud Storage."""

import os
import time

import pytest

import servers
from harness import stores, tools
from harness.process import Process
from jobs import COMPACT, EXPIRE, IN_FOLDERS, ORPHANS, with_strays
from rig import Rig
from sweep import sweep
from trial import Trial

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with stores.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    with stores.azurite(tmp_path_factory.mktemp("azurite")) as endpoint:
        yield servers.Azure(endpoint)


@pytest.fixture(scope="module")
def gcs(tmp_path_factory):
    command, env = ["go", "run", "./test/faults/fakegcs"], {**os.environ, "CGO_ENABLED": "0"}
    with Process(command, tmp_path_factory.mktemp("gcs"), env, cwd=tools.ROOT) as process:
        yield servers.Gcs(process.wait_for_line("listening ", timeout=1200).split()[1])


@pytest.mark.parametrize("case", [job for job in IN_FOLDERS if job.args in (COMPACT, EXPIRE) and not job.note], ids=str)
def test_minio(case, judge, minio, side_by_side, pytestconfig):
    def work(job, folder):
        with Rig(folder, judge, servers.Minio(minio.new_bucket()), job.format) as rig:
            return sweep(Trial(job, rig), 10, pytestconfig.option.seed)

    side_by_side(work)


@pytest.mark.parametrize("format", ["paimon", "iceberg"])
@pytest.mark.parametrize("cloud", ["azure", "gcs"])
def test_round_trip(cloud, format, judge, request, tmp_path):
    with Rig(tmp_path, judge, request.getfixturevalue(cloud), format) as rig:
        rig.create("vectors")
        written = rig.view(rig.state())
        assert rig.must(*COMPACT)["files_removed"] == 4
        compacted = rig.view(rig.state())
        assert written.items() < compacted.items()

        expiry = rig.must(*EXPIRE)
        assert expiry["files_deleted"] > 4
        expired = rig.view(rig.state())
        assert expired.items() < compacted.items() and expired["main"] == written["main"]

        with_strays(rig)
        time.sleep(1)  # The strays must be older than the run, by a clock that counts seconds.
        sweeping = rig.must(*ORPHANS)
        assert sweeping["files_deleted"] == 2
        assert rig.view(rig.state()) == expired and not rig.damage()

        for run in (sweeping, expiry):
            rig.must("restore", "--run", run["run_id"])
        state = rig.state()
        assert rig.view(state) == compacted and sum("stray" in key for key in state.files) == 2
        assert rig.must("check", "--deep")["damage"] == []
