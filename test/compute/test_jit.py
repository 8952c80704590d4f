"""The three cases in which a threading scheme usually breaks."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pc_perception as pp


def test_two_threads_at_once(segmenter, cloud):
    expected = segmenter(cloud).labels

    def load_and_run(_):
        own = pp.Segmenter(backend="cpu")
        return [own(cloud).labels for _ in range(4)]

    with ThreadPoolExecutor(2) as pool:
        for results in pool.map(load_and_run, range(2)):
            assert all(np.array_equal(labels, expected) for labels in results)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_after_the_threads_started(segmenter, cloud):
    expected = segmenter(cloud).labels
    context = multiprocessing.get_context("fork")
    agreement = context.Value("d")

    def child():
        agreement.value = np.mean(segmenter(cloud).labels == expected)

    process = context.Process(target=child, daemon=True)
    process.start()
    process.join(300)
    assert process.exitcode == 0
    assert agreement.value > 0.999


def test_no_folder_for_the_cache(tmp_path):
    # Permissions do not stop root, but a file where each folder should be does.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "program.py").write_text(
        "from pc_perception.compute.jit import kernel\n"
        "@kernel\ndef double(x):\n    return 2 * x\n"
        "print(double(21), double.stats.cache_path)\n"
    )
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), "/dev/null/none")
    command = [sys.executable, tmp_path / "program.py"]
    assert subprocess.check_output(command, env=os.environ | nowhere, text=True) == "42 None\n"


def test_a_changed_helper_is_not_hidden_by_the_cache(tmp_path):
    start = "from pc_perception.compute.jit import inlined, kernel\n"
    (tmp_path / "program.py").write_text(
        f"{start}from helper import value\n@kernel\ndef get():\n    return value()\nprint(get())\n"
    )
    for value in (1, 22):
        (tmp_path / "helper.py").write_text(f"{start}@inlined\ndef value():\n    return {value}\n")
        assert int(subprocess.check_output([sys.executable, tmp_path / "program.py"])) == value
