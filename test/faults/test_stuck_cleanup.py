"""What must not block clean-up for good: an archived file, and a disk with no free byte."""

from urllib.parse import unquote

import pytest

from jobs import COMPACT, EXPIRE, ORPHANS
from rig import Rig
from storage import Disk, MemoryS3, s3_error
from test_disk import ON_A_SMALL_DISK

FORMATS = ["paimon", "iceberg"]


class ArchivingS3(MemoryS3):
    """As on Amazon S3, an archived object can be listed, described and deleted, but not read or copied."""

    archived = None

    def service(self, request):
        read = request.headers.get("x-amz-copy-source", request.target if request.method == "GET" else "")
        if self.archived and self.archived in unquote(read):
            return s3_error(403, "InvalidObjectState")
        return super().service(request)


def named_as_archived(result):
    return [file for skip in result["skipped"] if skip["code"] == "archived" for file in skip["files"]]


def size_of(rig):
    return sum(len(file.data) for file in rig.storage.load().values())


@pytest.mark.parametrize("format", FORMATS)
def test_an_archived_file_is_named_and_the_rest_goes_on(format, judge, tmp_path):
    with Rig(tmp_path, judge, ArchivingS3(), format) as rig:
        rig.create("append")
        rig.must(*COMPACT)
        rows = rig.view(rig.state())["main"]
        doomed = [file["path"] for file in rig.must(*EXPIRE, "--dry-run")["files"]]
        stuck = next(path for path in doomed if path.endswith(".parquet"))
        rig.storage.archived = key = stuck.removeprefix(f"{rig.storage.url}/")

        expired = rig.must(*EXPIRE)

        assert (named_as_archived(expired), expired["files_deleted"]) == ([stuck], len(doomed) - 1)
        rig.must(*EXPIRE)
        assert named_as_archived(rig.must(*ORPHANS)) == [stuck]
        rig.must(*ORPHANS, "--no-trash")
        assert key not in rig.storage.load()
        assert rig.view(rig.state())["main"] == rows


@pytest.mark.full
@pytest.mark.parametrize("format", FORMATS)
def test_space_can_be_freed_on_a_full_disk(format, judge, tmp_path):
    with Rig(tmp_path, judge, Disk(tmp_path / "disk"), format) as rig:
        rig.create("append")
        rig.must(*COMPACT)
        start, size = rig.state(), size_of(rig)
        rig.must(*EXPIRE)
        with_trash, view = rig.state(), rig.view(rig.state())
        full = ("unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh", rig.storage.url, 0)

        for state, args in (start, (*EXPIRE, "--no-trash")), (with_trash, ("empty-trash",)):
            rig.reset(state)
            outcome = rig.run(*args, under=full)
            assert outcome.code == 0, outcome
            assert size_of(rig) < size
            assert rig.view(rig.state()) == view
            assert not rig.damage()

        rig.reset(start)
        assert "add --no-trash" in str(rig.run(*EXPIRE, under=full))
