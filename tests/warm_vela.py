"""Forks each of the tests' compilations from a process that has already imported Vela.

Importing Vela takes longer than compiling a small model, and the tests compile more than a thousand. Each compilation
still has a process of its own. tests/compiler/test_vela.py starts Vela as the product does, and compares the two ways.
"""

import gc
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict


class WarmVela:
    """`run` stands in for `vela_command.run`, in any thread or forked process."""

    def __init__(self, installed_words, run_cold):
        self._installed_words = list(installed_words)
        self._run_cold = run_cold
        self._idle_by_process = defaultdict(list)

    def run(self, words):
        count = len(self._installed_words)
        if list(words[:count]) != self._installed_words:  # a command of the user's
            return self._run_cold(words)
        idle = self._idle_by_process[os.getpid()]
        try:
            server = idle.pop()
        except IndexError:
            server = _start_server()
        with tempfile.NamedTemporaryFile("r", errors="replace") as log:
            request = {"arguments": words[count:], "folder": os.getcwd(), "log": log.name}
            print(json.dumps(request), file=server.stdin, flush=True)
            status = int(server.stdout.readline())
            idle.append(server)
            return subprocess.CompletedProcess(words, status, log.read())

    def close(self):
        for server in self._idle_by_process.pop(os.getpid(), []):
            with server:
                server.terminate()


def _start_server():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # a fork keeps only one thread
    return subprocess.Popen(
        [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
    )


def _serve():
    """Answers each request with the exit status of a child, in which alone this returns Vela's status."""
    from ethosu.vela import vela

    gc.freeze()  # or each child would copy every page that the collector visits
    for line in sys.stdin:
        child = os.fork()
        if not child:
            request = json.loads(line)
            os.chdir(request["folder"])
            log = os.open(request["log"], os.O_WRONLY)
            os.dup2(log, sys.stdout.fileno())
            os.dup2(log, sys.stderr.fileno())
            return vela.main(request["arguments"])
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(_serve())
