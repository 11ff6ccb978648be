#!/usr/bin/env python3
"""Times how long data takes to be ready, and measures the memory that writing samples takes.

    python3 benchmarks/loading.py [images] [table] [output]

Each figure is for a whole run of build/scorch, start-up included, on data that this script makes.
"""

import os
import random
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

PROGRAM = Path(os.environ.get("SCORCH_BUILD", Path(__file__).resolve().parents[1] / "build")) / "scorch"
SIDE = 32


def measure(label: str, work: Path, *arguments: object) -> None:
    environment = {**os.environ, "SCORCH_HOME": str(work / "home")}
    command = [str(PROGRAM), *map(str, arguments)]
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            log.seek(0)
            sys.exit(log.read().decode())
    print(f"{label:<40}{seconds:7.2f} s{usage.ru_maxrss / 1024:7.0f} MiB", flush=True)


def noise_png() -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + random.randbytes(3 * SIDE) for _ in range(SIDE))
    header = b"IHDR" + struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows, 1)) + chunk(b"IEND")


def make_images(folder: Path, count: int) -> Path:
    folder.mkdir()
    for i in range(count):
        (folder / f"{i}.png").write_bytes(noise_png())
    return folder


def images(work: Path) -> None:
    for count in (5_000, 50_000):
        folder = make_images(work / f"images-{count}", count)
        measure(f"{count:,} PNGs, first time", work, "info", folder)
        measure(f"{count:,} PNGs, cached", work, "info", folder)


def table(work: Path) -> None:
    rows = "".join(",".join(repr(random.gauss(0, 1)) for _ in range(10)) + "\n" for _ in range(10_000))
    for count in (100_000, 1_000_000):
        path = work / f"table-{count}.csv"
        with path.open("w") as file:
            file.write(",".join("abcdefghij") + "\n")
            file.writelines([rows] * (count // 10_000))
        measure(f"{count:,} CSV rows", work, "info", path)


def output(work: Path) -> None:
    """The smallest network and one step, so that the writer is what is measured."""
    tiny = ["--set", "network.widths=[8]", "--set", "network.middle=false", "--set", "train.steps=1"]
    measure(
        "training a tiny model", work, "train", make_images(work / "few", 8), "--out", work / "run", *tiny
    )
    for name in ("grid.png", "folder", "array.npy"):
        for count in (500, 50_000):
            options = ["--out", work / f"{count}-{name}", "--count", count, "--steps", 1]
            measure(f"{count:,} samples to {name}", work, "sample", work / "run", *options)


def main() -> None:
    parts = {"images": images, "table": table, "output": output}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    random.seed(0)
    with tempfile.TemporaryDirectory() as work:
        for name in sys.argv[1:] or parts:
            parts[name](Path(work))


if __name__ == "__main__":
    main()
