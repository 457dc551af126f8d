"""Faults of the machine, met by a real process. Nothing of the user's is lost, and no partial result looks whole."""

import json
import signal
import subprocess
import sys

import pytest
from helpers import planted, run, save

from unplait.io.results import checksum

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX limits and signals")
# Stops in the middle of writing its results, and says so.
STALLING = """
import sys, time
from unplait.cli import common, main
write = common.Run.table
def stall(*arguments):
    write(*arguments)
    print("writing", flush=True)
    for _ in range(600):  # a signal that comes just before a sleep waits for its end
        time.sleep(0.1)
common.Run.table = stall
main(sys.argv[1:])
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save(planted()[0], tmp_path / "study.tsv")


def started(*arguments, program=("-m", "unplait"), **options):
    command = [sys.executable, *program, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def contents(folder):
    return {path.name: checksum(path) for path in folder.iterdir()}


def is_whole(folder):
    outputs = json.loads((folder / "run.json").read_text())["outputs"]
    return contents(folder) == outputs | {"run.json": checksum(folder / "run.json")}


@pytest.mark.parametrize("verb", [("fit", "--no-prior", "-k", "9"), ("prepare",), ("prepare", "--stream")])
def test_a_full_disk(verb, study, tmp_path):
    import resource

    arguments = verb[0], study, *verb[1:], "-o", "out", "--no-report"
    assert run(*arguments) is None
    before = contents(tmp_path / "out")
    process = started(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2))
    _, errors = process.communicate()
    assert process.returncode == 1 and "the disk is full" in errors and "Traceback" not in errors
    assert contents(tmp_path / "out") == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "study.tsv"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_while_writing(name, study, tmp_path):
    arguments = "score", study, "--sets", "hallmark", "--min-set-size", "2", "-o", "out", "--no-report"
    assert run(*arguments) is None
    before = contents(tmp_path / "out")
    process = started(
        *arguments, program=("-c", STALLING), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert process.stdout.readline() == "writing\n"
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate()[1] and process.returncode
    # A kill leaves a hidden folder, which the next run clears.
    assert contents(tmp_path / "out").items() >= before.items()
    assert run(*arguments) is None and is_whole(tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "study.tsv"]


def test_two_runs_into_one_folder(study, tmp_path):
    runs = [started("prepare", study, "--to", to, "-o", "out", "--no-report") for to in ("log", "linear")]
    errors = [process.communicate()[1] for process in runs]
    assert any(process.returncode == 0 for process in runs) and "Traceback" not in "".join(errors)
    assert is_whole(tmp_path / "out")


def test_a_folder_that_cannot_be_written(study):
    assert "cannot be written" in run("prepare", study, "-o", study / "below a file")


def test_nowhere_to_cache_compiled_code(study, tmp_path):
    program = "import sys, numba.core.caching as c; c.CacheImpl._locator_classes = []; from unplait.cli import main; main(sys.argv[1:])"
    process = started(
        "score", study, "--min-set-size", "2", "-o", "out", "--no-report", program=("-c", program)
    )
    assert process.communicate() and process.returncode == 0 and is_whole(tmp_path / "out")
