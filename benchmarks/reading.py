"""Times the reading of a made-up CSV catalogue: python -m benchmarks.reading [--products N]."""

import argparse
import json
import tempfile
import time
from pathlib import Path

from jaxdlg.data.catalog import read_catalog


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=100_000)
    numbers = range(parser.parse_args().products)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "shop.csv")
        rows = (f"{n},Bag {n},bag,{n}.99,red,https://shop.example/{n}.jpg\n" for n in numbers)
        path.write_text("id,title,type,price,colour,image\n" + "".join(rows))
        start = time.perf_counter()
        count = len(read_catalog(path).items)
        print(json.dumps({"products": count, "seconds": round(time.perf_counter() - start, 2)}))


if __name__ == "__main__":
    main()
