"""Every call to the object store and to the catalog fails in turn."""

import pytest

from jobs import IN_FOLDERS, IN_THE_MANAGED_CATALOG, OVER_REST
from storage import Disk, MemoryS3
from sweep import sweep
from trial import Trial

CASES = [
    *IN_FOLDERS,
    *IN_THE_MANAGED_CATALOG,
    *(job if job.args[0] == "compact" else pytest.param(job, marks=pytest.mark.full) for job in OVER_REST),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_calls(case, judge, side_by_side, pytestconfig):
    def work(job, folder):
        storage = Disk(folder / "disk") if job in OVER_REST else MemoryS3()
        with job.rig(folder, judge, storage, job.format) as rig:
            option = pytestconfig.option
            return sweep(Trial(job, rig), option.sample, option.seed, option.only)

    side_by_side(work)
