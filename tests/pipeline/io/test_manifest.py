import gzip
import json
import os
import shutil

import pytest

from putamen.pipeline.errors import InputError
from putamen.pipeline.io import signatures
from putamen.pipeline.io.locks import register_run
from putamen.pipeline.io.manifest import ManifestEntry, list_entries, write_editable_text
from putamen.pipeline.io.output_update import OutputUpdate
from putamen.pipeline.io.provenance import DatasetSummary, RunState
from putamen.pipeline.io.signatures import compute_file_signature
from putamen.pipeline.io.superseded import Archive
from putamen.pipeline.io.writers import write_text


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "out")


def write_step(archive, stage, key, text="map"):
    entry = ManifestEntry(archive.root, stage, key)
    with entry.record_outputs(archive):
        write_text(archive.root / "maps" / stage, text)
    return entry


def apply_update(archive, *entries):
    state = RunState(plan_key="key", task="maze", dataset=DatasetSummary(path="bids"))
    OutputUpdate(archive, state, frozenset(entries), {}).apply()


def test_output_update_supersedes_only_outdated_steps(archive):
    outdated = write_step(archive, "first", "old")
    current = write_step(archive, "second", "same")
    write_text(archive.root / "maps" / "notes", "the user's")
    apply_update(archive, ManifestEntry(archive.root, "first", "new"), current)
    assert sorted(path.name for path in archive.root.glob("maps/*")) == ["notes", "second"]
    assert (archive.directory / "maps" / "first").read_text() == "map"
    assert not outdated.is_complete()
    assert current.is_complete()


@pytest.mark.parametrize("suffix", ["seal", "files"])
@pytest.mark.parametrize("content", [b"", b"{}", b"[1]", b'{"a": 1}', b"\xff\0"])
def test_output_update_supersedes_step_with_damaged_manifest(archive, suffix, content):
    entry = write_step(archive, "first", "old")
    entry.get_path(suffix).write_bytes(content)
    assert not entry.is_complete()
    apply_update(archive)
    assert (archive.directory / "maps" / "first").read_text() == "map"
    assert list_entries(archive.root) == []


def test_is_complete_accepts_copy_until_edited(archive, tmp_path):
    write_step(archive, "first", "key")
    copy = shutil.copytree(archive.root, tmp_path / "copy", copy_function=shutil.copyfile)
    os.utime(copy / "maps" / "first", (1, 1))
    assert ManifestEntry(copy, "first", "key").is_complete()
    (copy / "maps" / "first").write_text("MAP")
    assert not ManifestEntry(copy, "first", "key").is_complete()


def test_record_outputs_archives_overwritten_files_unless_equal(archive):
    write_step(archive, "first", "key")
    write_step(archive, "first", "key")
    archive.remove_empty_directories()
    assert not (archive.root / "superseded").exists()
    write_text(archive.root / "maps" / "first", "edited")
    write_text(archive.root / "maps" / "second", "the user's")
    write_step(archive, "first", "key")
    write_step(archive, "second", "key")
    assert (archive.directory / "maps" / "first").read_text() == "edited"
    assert (archive.directory / "maps" / "second").read_text() == "the user's"


def test_record_outputs_keeps_earlier_files_in_archive_on_failure(archive):
    entry = write_step(archive, "first", "key")
    with pytest.raises(OSError, match="full"), entry.record_outputs(archive):
        write_text(archive.root / "maps" / "first", "new")
        raise OSError("full")
    assert not (archive.root / "maps" / "first").exists()
    assert (archive.directory / "maps" / "first").read_text() == "map"


def test_output_update_does_not_move_files_outside_directory(archive, tmp_path):
    outside = write_text(tmp_path / "private" / "file", "keep")
    file_list = archive.root / ".putamen" / "a.b.files"
    write_text(file_list, f"../private/file\n{outside}\n")
    apply_update(archive)
    (archive.root / "link").symlink_to(outside.parent)
    write_text(file_list, "link/file\n")
    with pytest.raises(InputError, match="outside the output directory"):
        apply_update(archive)
    assert outside.exists()


def test_output_update_rejects_unfetched_file_list(archive):
    entry = write_step(archive, "first", "key")
    entry.get_path("files").unlink()
    entry.get_path("files").symlink_to("../.git/annex/objects/absent")
    with pytest.raises(InputError, match="datalad get"):
        apply_update(archive)


def test_write_editable_text_replaces_only_unedited_file(tmp_path):
    path = write_editable_text(tmp_path, "logs/CITATION.md", "first")
    assert write_editable_text(tmp_path, "logs/CITATION.md", "second") == path
    path.write_text("edited")
    assert write_editable_text(tmp_path, "logs/CITATION.md", "third").name == "CITATION_putamen.md"
    assert path.read_text() == "edited"


def test_output_update_rejects_later_format_version(archive):
    apply_update(archive)
    write_text(archive.root / "dataset_description.json", json.dumps({"PutamenFormatVersion": 99}))
    with pytest.raises(InputError, match="format version 99"):
        apply_update(archive)


def test_register_run_rejects_concurrent_run_with_other_key(tmp_path):
    with (
        register_run(tmp_path, "a"),
        register_run(tmp_path, "a"),
        pytest.raises(InputError, match="Another run"),
        register_run(tmp_path, "b"),
    ):
        pass
    killed_run_lock = write_text(tmp_path / ".putamen" / "locks" / "run.a.1.lock", "")
    with register_run(tmp_path, "b"):
        assert not killed_run_lock.exists()


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("image.nii", bytes),
        ("image.nii.gz", lambda content: gzip.compress(content, mtime=0)),
        ("blocks.nii.gz", lambda content: gzip.compress(content, mtime=0) + gzip.compress(b"")),
    ],
)
def test_compute_file_signature_depends_on_content_not_modification_time(tmp_path, name, encode):
    def get_signature(byte, mtime):
        path = tmp_path / name
        path.write_bytes(encode(bytes(5000) + byte + bytes(5000)))
        os.utime(path, (mtime, mtime))
        return path.stat().st_size, compute_file_signature(path)

    size, signature = get_signature(b"a", 1)
    assert get_signature(b"a", 2) == (size, signature)
    assert get_signature(b"b", 1)[0] == size
    assert get_signature(b"b", 1)[1] != signature


def test_compute_file_signature_samples_large_uncompressed_file(tmp_path, monkeypatch):
    monkeypatch.setattr(signatures, "MAX_HASHED_BYTES", 2**18)
    path = tmp_path / "image.nii"
    results = set()
    for last_byte, mtime in ((b"a", 1), (b"a", 1), (b"b", 1), (b"a", 2)):
        path.write_bytes(bytes(2**20) + last_byte)
        os.utime(path, (mtime, mtime))
        results.add(compute_file_signature(path))
    assert len(results) == 3
