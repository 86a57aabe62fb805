import io
import random
import stat
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.helpers import load_project, make_tables
from vfl import InputError, Project, records
from vfl.project.parties import INVITATIONS
from vfl.store import archive
from vfl.store.database import FORMAT


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    host, guests = make_tables()
    project = load_project(tmp_path_factory.mktemp("archive") / "p", host, guests)
    project.train(protection="shares")
    (project.folder / INVITATIONS / "x").mkdir(parents=True)
    (project.folder / INVITATIONS / "x" / "0").write_bytes(b"a partner's secret")
    (project.folder / "host" / "link").symlink_to(project.folder / INVITATIONS / "x" / "0")
    file = io.BytesIO()
    project.export(file)
    return project, host, file.getvalue()


def altered(data, changes, method=zipfile.ZIP_DEFLATED):
    """`changes` maps a name or a ZipInfo to new content, or to None to leave it out."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(file, "w", method) as target:
        for name, content in ({name: source.read(name) for name in source.namelist()} | changes).items():
            if content is not None:
                target.writestr(name, content)
    return file.getvalue()


def refused(tmp_path, data, message, **options):
    with pytest.raises(InputError, match=message):
        Project(tmp_path / "shelf" / "copy").restore(data, **options)
    assert [path.name for path in tmp_path.rglob("*")] == ["shelf"]


def test_a_restored_project_scores_and_trains_like_the_original(original, tmp_path):
    project, host, _ = original
    project.export(tmp_path / "p.zip")
    copy = Project(tmp_path / "copy")
    copy.restore(tmp_path / "p.zip")
    pd.testing.assert_frame_equal(copy.predict(host), project.predict(host))
    assert copy.train(protection="shares").number == 2


def test_invitations_and_linked_files_stay_behind(original):
    assert b"a partner's secret" not in original[2]


@pytest.mark.parametrize(
    "name",
    [
        "../out",
        "host/../../out",
        "/tmp/out",
        "host\\..\\..\\out",
        "C:/out",
        "host//out",
        "host/NUL",
        "sitecustomize.py",
        "project.sqlite",
        "project.sqlite-journal/x",
        "invitations/x/0",
        "Invitations/x/0",
        "invitations./x/0",
    ],
)
def test_a_name_that_does_not_belong_is_refused(original, tmp_path, name):
    refused(tmp_path, altered(original[2], {name: b"x"}), "no project archive has")


def test_a_link_becomes_an_ordinary_private_file(original, tmp_path):
    link = zipfile.ZipInfo("host/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    Project(tmp_path / "copy").restore(altered(original[2], {link: str(tmp_path / "elsewhere")}))
    assert (tmp_path / "copy/host/link").lstat().st_mode == stat.S_IFREG | 0o600


def test_bombs_are_refused(original, tmp_path, monkeypatch):
    data = original[2]
    refused(tmp_path, altered(data, {"host/zeros": bytes(6_000_000)}), "limit of 5 MB", max_bytes=5_000_000)
    refused(tmp_path, altered(data, {}, zipfile.ZIP_BZIP2), "compressed again")
    repeated = pa.DictionaryArray.from_arrays(pa.array([0] * 10_000, pa.int32()), ["x" * 10_000])
    for column in (repeated, pa.repeat(0, 1_000_000)):
        table = io.BytesIO()
        pq.write_table(pa.table({"id": column}), table, store_schema=False)
        assert table.tell() < 100_000
        refused(tmp_path, altered(data, {"host/t.parquet": table.getvalue()}), "limit of 5 MB", max_bytes=5_000_000)
    monkeypatch.setattr(archive, "MAX_FILES", 3)
    refused(tmp_path, data, "the limit is 3")


def test_other_and_incomplete_files_are_explained(original, tmp_path):
    project, _, data = original
    refused(tmp_path, b"id,y\n1,2\n", "not a project archive")
    refused(tmp_path, data[: len(data) // 2], "damaged")
    refused(tmp_path, altered(data, {"project.rows": None}), "not a project archive")
    refused(tmp_path, altered(data, {"project.rows": records.encode({"format": FORMAT + 1})}), "Upgrade vfl")
    refused(tmp_path, altered(data, {f"host/{project.dataset.id}/table.parquet": None}), "incomplete")
    refused(tmp_path, altered(data, {f"host/{project.dataset.id}/cohort/x": b""}), "damaged")


def test_any_damaged_byte_gives_a_project_or_a_message(original, tmp_path):
    rng, data, outcomes = random.Random(0), original[2], set()
    for attempt in range(40):
        damaged = bytearray(data)
        damaged[-1 - rng.randrange(1500 if attempt % 2 else len(data))] ^= 1 << rng.randrange(8)
        copy = Project(tmp_path / str(attempt))
        try:
            copy.restore(bytes(damaged))
            outcomes.add(len(copy.runs()))
        except InputError:
            outcomes.add(copy.folder.exists() or "refused")
    assert outcomes == {1, "refused"}


def test_a_project_in_use_is_never_overwritten(original):
    project, _, data = original
    with pytest.raises(InputError, match="in use"):
        project.restore(data)
    assert len(project.runs()) == 1
