"""Every scenario among threads, and after a fork."""

import threading
from concurrent.futures import ThreadPoolExecutor

import children
import numpy as np
import pytest
from scenarios import OVER_PAIRS, SCENARIOS, SCHEDULE, expected, is_right, over_pairs

import gpured as gr


@pytest.mark.parametrize(("name", "method"), [("inner loop", "loops over"), ("batches", "batches")])
def test_pairs_are_never_stored(name, method):
    assert method in str(over_pairs(OVER_PAIRS[name], gr.explain))


def test_threads_take_every_path_at_once(device, schedule, monkeypatch):
    monkeypatch.setenv("GPURED_NUM_THREADS", "3")
    schedule(**SCHEDULE)
    assert all(map(is_right, SCENARIOS))
    names, start = list(SCENARIOS), threading.Barrier(4)

    def wrong_ones(first):
        start.wait()
        with gr.use_device("cpu" if device == "cpu" else "cuda"):
            for name in names[first:] + names[:first]:
                if SCENARIOS[name](gr).tobytes() != expected(name).tobytes():
                    yield name
                gr.free_memory()

    with ThreadPoolExecutor(start.parties) as pool:
        assert list(pool.map(list, map(wrong_ones, (0, 0, 1, 12)))) == [[]] * start.parties


def test_a_forked_child_keeps_what_was_gathered(device, tmp_path):
    script = """
        import pickle, scenarios
        from scenarios import KEYS, SCENARIOS, SCHEDULE, SHORT, is_right
        from gpured._runtime.settings import overridden

        scenarios.expected = dict(np.load(os.environ["EXPECTED"])).get
        total, groups = gr.Accumulator("sum", axis=1), gr.Groups(KEYS)
        total.add(gr.to_device(SHORT))
        medians = gr.median(gr.to_device(SHORT[0]), by=groups)
        with overridden(**SCHEDULE):
            assert is_right("many states") and is_right("sorted labels")
            child = os.fork()
            if not child:
                with gr.use_device("cpu"):
                    assert all(map(is_right, SCENARIOS))
                    total.add(SHORT)
                    assert np.array_equal(total.result(), 2 * gr.oracle.sum(SHORT, axis=1))
                    for by in groups, pickle.loads(pickle.dumps(groups)):
                        assert np.array_equal(gr.median(SHORT[0], by=by), medians)
                del total, groups, by
                os._exit(gr.free_memory())
            assert os.waitpid(child, 0)[1] == 0
            assert is_right("many states")
    """
    answers = tmp_path / "expected.npz"  # The oracle would take the child seconds.
    np.savez(answers, **{name: expected(name) for name in SCENARIOS})
    options = {"GPURED_NUM_THREADS": "3", "PYTHONWARNINGS": "ignore::DeprecationWarning"}
    children.run(device, script, EXPECTED=str(answers), **options)
