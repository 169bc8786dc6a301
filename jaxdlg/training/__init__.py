"""The one trainer."""

import os

from ml_collections import ConfigDict

Results = dict[str, dict[str, float | None]]


class Stopped(KeyboardInterrupt):
    """A signal ended training early, and the step it reached is saved."""


def run(config: ConfigDict, workdir: str | os.PathLike[str], mode: str = "train") -> Results:
    """Trains (unless `mode` is "eval"), evaluates, and returns what results.json holds."""
    from jaxdlg.training import job  # Reading a workdir should not cost Orbax's import.

    return job.run(config, workdir, mode)
