"""Run trials in another process, so that a crash or a hang is a verdict like any other."""

import multiprocessing
import os
import tempfile
from pathlib import Path

from tests.fuzz import schedules
from tests.fuzz.case_trial import trial_of_case
from tests.fuzz.cases import Case
from tests.fuzz.trial import Verdict, trial
from tests.harness import devices

PATIENCE_SECONDS = 30
# With AVX2, Intel's OpenCL driver takes 40 s to compile some kernels that have many barriers.
OPENCL_PATIENCE_SECONDS = 180
# Compiled code is never unloaded, so a long campaign needs a new process now and then.
TRIALS_PER_PROCESS = 400


def _serve(connection, device, folder):
    os.environ["LANEWISE_CACHE"] = str(folder / "cache")
    while True:
        try:
            program = connection.recv()
        except EOFError:
            return
        judge = trial_of_case if isinstance(program, Case) else trial
        connection.send(judge(program, device, folder))


class Worker:
    def __init__(self, device):
        self._device = device
        self._patience = OPENCL_PATIENCE_SECONDS if device in devices.OPENCL else PATIENCE_SECONDS
        self._patience *= 7 if os.environ.get(schedules.EVERY) else 1
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._stop()

    def trial(self, program, patience=None):
        patience = patience or self._patience
        if self._process is None:
            self._start()
        try:
            self._connection.send(program)
            if not self._connection.poll(patience):
                self._stop()
                return Verdict("hang", f"no result in {patience} s")
            verdict = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join(patience)
            return Verdict("crash", f"exit code {self._stop()}")
        self._trials += 1
        if self._trials == TRIALS_PER_PROCESS:
            self._stop()
        return verdict

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._folder = tempfile.TemporaryDirectory(prefix="lanewise-fuzz-")
        self._connection, other_end = context.Pipe()
        arguments = (other_end, self._device, Path(self._folder.name))
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        self._trials = 0
        other_end.close()

    def _stop(self):
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        process.join()
        self._connection.close()
        self._folder.cleanup()
        return process.exitcode
