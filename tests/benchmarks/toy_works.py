"""Contenders that only sleep, and note when they ran."""

import os
import time

from benchmarks.work import Contender, Unavailable


def sleeper(setting, name, seconds, in_trial=None):
    def run(number):
        with (setting.folder / "log").open("a") as log:
            log.write(f"{name} {number} {os.getpid()}\n")
        time.sleep(seconds if number else in_trial or seconds)
        return 10

    given = (setting.folder / "given").read_text()
    return Contender(run, lambda: time.sleep(0.2), flops=2.0, figures=lambda: {"given": int(given)})


def prepare(setting):
    (setting.folder / "given").write_text("7")


def absent(setting):
    raise Unavailable("no compiler")


def crashing(setting):
    os._exit(3)
