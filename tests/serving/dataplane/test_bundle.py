import hashlib
import shutil

import pytest

import nccr
from tests.support import graphs
from tests.support.sidecars import eventually, fetch, running


@pytest.fixture
def live(golden_path, tmp_path):
    return shutil.copy(golden_path, tmp_path / "live.nccr")


def bundles_shown(sidecar):
    lines = fetch(sidecar.metrics_url).splitlines()
    return [line.split('"')[1] for line in lines if line.startswith("nccr_bundle_info")]


def id_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def test_a_changed_link_swaps_the_bundle_in(golden_path, tmp_path, mixed):
    link, newer = tmp_path / "link", golden_path.with_name("format-4.nccr")
    link.symlink_to(golden_path)
    with running({"digits": link}, reload_interval=0.02, expose="scores") as sidecar:
        before = sidecar.infer(mixed, "nccr_p_value").as_numpy("nccr_p_value")
        (tmp_path / "next").symlink_to(newer)
        (tmp_path / "next").replace(link)
        eventually(lambda: sidecar.metric("nccr_reloads_total", outcome="loaded"))
        after = sidecar.infer(mixed, "nccr_p_value").as_numpy("nccr_p_value")
        assert bundles_shown(sidecar) == [id_of(newer)]
    assert after.tolist() == nccr.load(newer).check(mixed).p_value.astype("f").tolist()
    assert after.tolist() != before.tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("no_gradients")
def test_a_bad_bundle_leaves_the_old_one_serving(live, golden_path, tmp_path, golden_rows, logged):
    model = graphs.cnn()
    another = nccr.fit(graphs.saved(model, tmp_path), graphs.rows_for(model, 100), 0.1)
    with running({"digits": live}, reload_interval=0) as sidecar:
        for spoil in (
            lambda: live.write_bytes(golden_path.read_bytes()[:-100]),
            live.unlink,
            lambda: another.save(live),
        ):
            spoil()
            sidecar.reload()
            flagged = sidecar.infer(golden_rows["x"], "nccr_flagged").as_numpy("nccr_flagged")
            assert flagged.tolist() == golden_rows["flagged"].tolist()
        assert sidecar.metric("nccr_bundle_stale") == 1
        assert bundles_shown(sidecar) == [id_of(golden_path)]
        shutil.copy(golden_path, live)
        sidecar.reload()
        assert sidecar.metric("nccr_bundle_stale") == 0
    failures = [line["message"] for line in logged()[1] if line["event"] == "reload_failed"]
    for message, cause in zip(
        failures, ("truncated", "cannot read", "clients expect"), strict=True
    ):
        assert cause in message
