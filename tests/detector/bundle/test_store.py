import hashlib
import io
import json
import os
import stat
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import nccr
from nccr.detector.bundle.store import read_bundle, write_bundle


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezipped(members, folder):
    with zipfile.ZipFile(folder / "bundle", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return folder / "bundle"


def with_manifest(members, **changes):
    manifest = json.loads(members["manifest.json"]) | changes
    return members | {"manifest.json": json.dumps(manifest).encode()}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_only_the_owner_may_read_it(golden, tmp_path):
    path = tmp_path / "bundle"
    golden.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_it_replaces_a_bundle_even_a_cut_one_and_nothing_else(golden, model_path, tmp_path):
    golden.save(path := tmp_path / "bundle")
    whole = path.read_bytes()
    path.write_bytes(whole[:1000])
    golden.save(path)
    assert path.read_bytes() == whole
    np.savez(tmp_path / "rows.npz", x=np.ones(3))
    for other in (model_path, tmp_path / "rows.npz"):
        with pytest.raises(nccr.InputError, match="is not a bundle"):
            golden.save(other)


@pytest.mark.parametrize("share", [0.001, 0.5, 0.9999])
def test_a_truncated_bundle_is_refused(golden_path, tmp_path, share):
    content = golden_path.read_bytes()
    (tmp_path / "bundle").write_bytes(content[: int(share * len(content))])
    with pytest.raises(nccr.InputError, match="truncated or altered"):
        nccr.load(tmp_path / "bundle")


def test_a_change_to_any_member_is_refused(golden_path, tmp_path):
    members = members_of(golden_path)
    assert nccr.load(rezipped(members, tmp_path)).fpr == 0.05
    altered = [members | {name: content + b" "} for name, content in members.items()]
    missing = [{k: v for k, v in members.items() if k != name} for name in members]
    for spoiled in (*altered, *missing, with_manifest(members, fpr=0.01), members | {"x": b""}):
        with pytest.raises(nccr.InputError, match="truncated or altered"):
            nccr.load(rezipped(spoiled, tmp_path))


def test_a_flipped_byte_is_refused_or_changes_nothing_stored(golden_path, tmp_path):
    content, path, copy = golden_path.read_bytes(), tmp_path / "bundle", tmp_path / "copy"
    write_bundle(read_bundle(golden_path), path)
    expected, refused = path.read_bytes(), 0
    # The zip's own headers, at both ends, are where a reader can be led astray.
    for position in (*range(60), *range(len(content) - 300, len(content)), *range(0, 10**5, 997)):
        spoiled = bytearray(content)
        spoiled[position % len(content)] ^= 0xFF
        path.write_bytes(spoiled)
        try:
            write_bundle(read_bundle(path), copy)
        except nccr.InputError:
            refused += 1
        else:
            assert copy.read_bytes() == expected
    assert refused > 200


def test_a_newer_format_is_refused(golden_path, tmp_path):
    newer = with_manifest(members_of(golden_path), format_version=99)
    with pytest.raises(nccr.InputError, match=r"format 99.*newer.*upgrade nccr"):
        nccr.load(rezipped(newer, tmp_path))


def test_a_pickle_is_not_loaded_even_with_matching_hashes(golden_path, tmp_path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}]))
    members = members_of(golden_path) | {"calibration.npy": buffer.getvalue()}
    hashes = {k: hashlib.sha256(v).hexdigest() for k, v in members.items() if "manifest" not in k}
    members = with_manifest(members, sha256=hashes)
    members["manifest.sha256"] = hashlib.sha256(members["manifest.json"]).hexdigest()
    with pytest.raises(nccr.InputError, match="allow_pickle"):
        nccr.load(rezipped(members, tmp_path))


def test_other_files_are_not_bundles(model_path, data_path, tmp_path):
    for path in (model_path, data_path):
        with pytest.raises(nccr.InputError, match="not an nccr bundle"):
            nccr.load(path)
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(nccr.InputError, match="cannot read"):
            nccr.load(path)


def test_a_bundle_that_scores_differently_here_is_refused(golden_path, tmp_path):
    bundle = read_bundle(golden_path)
    features = bundle.scorer.features
    drifted = replace(features, activation_scale=features.activation_scale * 2)
    write_bundle(replace(bundle, scorer=replace(bundle.scorer, features=drifted)), tmp_path / "b")
    with pytest.raises(nccr.InputError, match="scores its test rows differently"):
        nccr.load(tmp_path / "b")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), nccr.InputError)],
)
def test_a_failed_save_leaves_the_earlier_file(
    golden, golden_path, tmp_path, monkeypatch, failure, raised
):
    def fail(descriptor):
        raise failure

    (tmp_path / "bundle").write_bytes(earlier := golden_path.read_bytes())
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        golden.save(tmp_path / "bundle")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]
