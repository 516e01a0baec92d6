"""Each case runs in a process of its own, as a user's script with no main guard does."""

import json
import os
import signal
import subprocess
import sys
from textwrap import dedent

import pytest

from tests.waiting import HANG_SECONDS

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")]

PREAMBLE = """
import json, logging, os, signal, sys, tempfile, threading, time
from functools import partial
from npusim.explore.advice import workers
workers.cores = lambda: 2
signal.signal(signal.SIGINT, signal.default_int_handler)
caller = os.getpid()
def in_a_worker(): return os.getpid() != caller
def values_of(job, count):
    with workers.Workers([partial(job, number) for number in range(count)]) as started:
        return [started.value_of(number) for number in range(count)]
"""


def start(script, *arguments):
    words = [sys.executable, "-c", PREAMBLE + dedent(script), *map(str, arguments)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)


def printed_by(script, *arguments):
    """It returns only once the workers have ended too, since they hold the same pipes."""
    output, complaints = start(script, *arguments).communicate(timeout=HANG_SECONDS)
    assert not complaints
    return output


def test_values_and_messages_come_in_the_order_of_the_jobs():
    output = printed_by("""
        logging.basicConfig(stream=sys.stdout, format="%(message)s")
        reading, writing = os.pipe()
        def job(number):
            if number == 0: os.read(reading, 1)  # until the other worker has come to the last
            if number == 2: os.write(writing, b"x")
            logging.getLogger("npusim.job").warning("job %d", number)
            return number, in_a_worker()
        print(values_of(job, 3))
    """)
    assert output.splitlines() == ["job 0", "job 1", "job 2", "[(0, True), (1, True), (2, True)]"]


def test_the_callers_own_work_has_a_core_while_the_other_is_at_the_jobs():
    output = printed_by("""
        import multiprocessing
        reading, writing = os.pipe()
        def job(): os.write(writing, b"x"); threading.Event().wait()
        def count(): print(len(multiprocessing.active_children()), os.read(reading, 1))
        with workers.Workers([job] * 3, meanwhile=count): count()
    """)
    assert output.splitlines() == ["1 b'x'", "2 b'x'"]


def test_the_caller_does_the_job_of_a_worker_that_is_killed():
    output = printed_by("""
        def job(number):
            if number == 1 and in_a_worker(): os.kill(os.getpid(), signal.SIGKILL)
            return in_a_worker()
        print(values_of(job, 4))
    """)
    assert output == "[True, False, True, True]\n"


def test_an_exception_in_a_job_reaches_the_caller_alone():
    output = printed_by("""
        try: values_of(lambda number: 1 / number, 3)
        except ZeroDivisionError: print("raised")
    """)
    assert output == "raised\n"


@pytest.mark.parametrize(
    "obstacle",
    [
        "threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "os.fork = partial(os.close, -1)",  # which raises an OSError
        "workers.cores = lambda: 1",
    ],
)
def test_without_workers_the_caller_does_every_job(obstacle):
    assert printed_by(f"{obstacle}\nprint(values_of(lambda number: in_a_worker(), 2))") == "[False, False]\n"


@pytest.mark.parametrize("press", [os.kill, os.killpg])
def test_ctrl_c_ends_the_workers_and_they_tidy_up(tmp_path, press):
    script = f"""
        def job(number):
            with tempfile.TemporaryDirectory(dir=sys.argv[1]):
                os.write(1, b"working\\n")
                time.sleep({2 * HANG_SECONDS})
        try: values_of(job, 3)
        except KeyboardInterrupt: print("interrupted")
    """
    child = start(script, tmp_path)
    assert [child.stdout.readline() for _ in range(2)] == ["working\n"] * 2
    press(child.pid, signal.SIGINT)
    assert child.communicate(timeout=HANG_SECONDS) == ("interrupted\n", "")
    assert not list(tmp_path.iterdir())


def test_a_worker_that_is_ended_inside_a_finaliser_says_nothing():
    output = printed_by(f"""
        reading, writing = os.pipe()
        class Slow:
            def __del__(self): os.write(writing, b"x"); time.sleep({2 * HANG_SECONDS})
        with workers.Workers([lambda: bool(Slow())] * 2):
            print(os.read(reading, 1) + os.read(reading, 1))
    """)
    assert output == "b'xx'\n"


def test_the_workers_of_a_caller_that_is_killed_take_no_further_job():
    output = printed_by("""
        def job(number):
            while os.getppid() == caller: time.sleep(0.01)
            os.write(1, b"%d " % number)
        with workers.Workers([partial(job, number) for number in range(9)]):
            os.kill(caller, signal.SIGKILL)
    """)
    assert sorted(output.split()) == ["0", "1"]


def test_a_review_is_the_same_with_workers_and_without(demo_model):
    script = """
        import npusim
        forks = []
        os.register_at_fork(after_in_parent=lambda: forks.append(1))
        for count in (2, 1):
            workers.cores = lambda: count
            forks.clear()
            simulator = npusim.Simulator(npusim.Simulator(sys.argv[1]).program)
            print(json.dumps([npusim.review(simulator).to_dict(), len(forks)]))
    """
    (shared, forks), (alone, forks_alone) = map(json.loads, printed_by(script, demo_model).splitlines())
    assert (forks, forks_alone) == (2, 0)
    assert shared == alone
    assert len(shared["changes"]) > 2
