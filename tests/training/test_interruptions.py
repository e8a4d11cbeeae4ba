import signal
import subprocess
import sys
import time
from functools import partial

import pytest

import graphrec
from graphrec import InputError
from graphrec.models import ARMF, EASE, IALS, MAGN, Blend, LightGCN
from tests.helpers import same_weights


@pytest.mark.parametrize(
    ("model", "moments"),
    [
        (LightGCN(patience=3), (2, 4, 5)),
        (LightGCN(factors=700, epochs=3, sample_from=1), (2, 4)),
        (ARMF(epochs=22), (1, 9, 21, 22)),
        (EASE(), (1, 3)),
    ],
    ids=repr,
)
def test_killed_in_any_stage_it_resumes(model, moments, parts, tmp_path, killed_after):
    fit = partial(graphrec.fit, model, parts[0], min_rating=1)
    whole = fit()
    for saves in moments:
        with killed_after(saves):
            fit(checkpoint=tmp_path / str(saves))
        assert same_weights(fit(checkpoint=tmp_path / str(saves)), whole)


def test_auto_resumes_to_the_same_choice(tables, tmp_path, killed_after):
    graph = graphrec.build_graph(tables.interactions[["user", "item"]][:2000])
    with killed_after(25):
        graphrec.fit("auto", graph, checkpoint=tmp_path)
    resumed, whole = graphrec.fit("auto", graph, checkpoint=tmp_path), graphrec.fit("auto", graph)
    assert resumed.choice == whole.choice and resumed.recommend().equals(whole.recommend())


def test_a_checkpoint_is_resumed_only_by_the_same_call(parts, tmp_path):
    first = graphrec.fit(IALS(), parts[0], checkpoint=tmp_path)
    again = graphrec.fit(IALS(), parts[0], checkpoint=tmp_path)
    assert again.history.equals(first.history)  # its seconds too, so nothing ran
    for model, graph, seed in (
        (IALS(), parts[1], 0),
        (IALS(), parts[0], 1),
        (IALS(epochs=2), parts[0], 0),
    ):
        fit = partial(graphrec.fit, model, graph, seed=seed)
        assert same_weights(fit(checkpoint=tmp_path), fit())
    with pytest.raises(InputError, match="must be a folder"):
        graphrec.fit(IALS(), parts[0], checkpoint=next(tmp_path.iterdir()))
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="is damaged; delete it"):
        graphrec.fit(IALS(), parts[0], checkpoint=tmp_path)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.6, 0.99])
def test_a_checkpoint_with_a_stretch_of_zeros_is_refused(share, parts, tmp_path):
    fit = partial(graphrec.fit, LightGCN(), parts[0], epochs=2, checkpoint=tmp_path)
    fit()
    (path,) = tmp_path.iterdir()
    with path.open("rb+") as file:
        file.seek(int(share * path.stat().st_size))
        file.write(bytes(1000))
    with pytest.raises(InputError, match="is damaged; delete it"):
        fit()


def test_ctrl_c_keeps_the_best_epoch(parts, tmp_path, killed_after):
    model = MAGN(popularity_scale=1, friend_weight=1)  # which an interrupted run does not choose
    fit = partial(graphrec.fit, model, parts[0], valid=parts[1])
    with killed_after(4, KeyboardInterrupt) as raised:
        fit(checkpoint=tmp_path)
    stopped = raised.value.recommender
    assert stopped.training.interrupted and same_weights(stopped, fit(epochs=4))


@pytest.mark.parametrize(
    ("model", "saves"),
    [(ARMF(), 1), (ARMF(), 40), (Blend(members=(EASE(), MAGN())), 6), ("auto", 2)],
)
def test_ctrl_c_leaves_a_model_that_serves(model, saves, parts, tmp_path, killed_after):
    with killed_after(saves, KeyboardInterrupt) as raised:
        graphrec.fit(model, parts[0], checkpoint=tmp_path)
    stopped = raised.value.recommender
    assert stopped.training.interrupted and len(stopped.recommend("user1")) == 10


def test_real_signals_on_the_command_line(tables, tmp_path):
    tables.interactions.to_csv(tmp_path / "likes.csv", index=False)
    line = (
        "train likes.csv --model ials --set epochs=1500 --set factors=4 --out m --checkpoint saved"
    )
    command, saved = [sys.executable, "-m", "graphrec", *line.split()], tmp_path / "saved"

    def stopped_by(number):
        before = [path.stat().st_mtime_ns for path in saved.glob("*.pt")]
        heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a runner may ignore it
        with subprocess.Popen(command, cwd=tmp_path, preexec_fn=heeding) as process:
            while [path.stat().st_mtime_ns for path in saved.glob("*.pt")] == before:
                assert process.poll() is None
                time.sleep(0.005)
            process.send_signal(number)
        return process.returncode

    (tmp_path / "m").write_text("an older model")
    assert stopped_by(signal.SIGKILL) == -signal.SIGKILL
    assert stopped_by(signal.SIGINT) == 130
    assert (tmp_path / "m").read_text() == "an older model"
    assert graphrec.load(tmp_path / "m-interrupted").training.interrupted
    fit = partial(
        graphrec.fit, IALS(epochs=1500, factors=4), graphrec.build_graph(tmp_path / "likes.csv")
    )
    resumed = fit(checkpoint=saved)
    assert len(list(saved.glob("*.pt"))) == 1 and same_weights(resumed, fit())


@pytest.mark.parametrize(
    "model", [LightGCN(factors=10**9), ARMF(factors=10**9), IALS(factors=10**9)]
)
def test_what_cannot_fit_is_refused_before_it_starts(model, parts):
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB and [\d,.]+ GB is available"):
        graphrec.fit(model, parts[0])
