"""python -m benchmarks.parity WORKDIR [--data DIR]"""

import argparse
import importlib
import json

import jax

from jaxdlg import errors
from jaxdlg.training import workdir as workdirs


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("workdir", metavar="WORKDIR")
    parser.add_argument("--data", metavar="DIR", help="where the data is now, if it has moved")
    arguments = parser.parse_args()
    jax.config.update("jax_default_matmul_precision", "highest")
    with errors.one_message():
        config = workdirs.load_config(arguments.workdir)
        config.data.dir = arguments.data or config.data.dir
        config.train.dtype = "float32"
        compare = importlib.import_module(f"benchmarks.parity.{config.task}").compare
        print(json.dumps(compare(arguments.workdir, config), indent=2))


if __name__ == "__main__":
    main()
