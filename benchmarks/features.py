"""Time whole commands on the quickstart's model, and print what a network call costs in each, as Markdown.

    scripts/run train configs/quickstart.json && scripts/peer benchmarks/features.py runs/quickstart

A cell is the command's time, less the time to start and load the model, over its samples and network calls.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "scorch"
BATCHES_AND_THREADS = [(1, 1), (1, 2), (64, 1), (64, 2)]


def timed(work: Path, line: str) -> tuple[float, int]:
    """The seconds that a command takes, and the network calls that it reports for a sample."""
    start = time.perf_counter()
    log = subprocess.run([PROGRAM, *line.split()], cwd=work, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    if log.returncode != 0:
        sys.exit(log.stderr)
    return seconds, int(re.findall(r"(\d+) network calls", log.stderr)[-1])


def commands(batch: int) -> dict[str, str]:
    # A single sample takes more steps, so that it can be timed at all.
    steps = 512 if batch == 1 else 32
    sample = f"sample model --count {batch} --sampler unipc"
    data = f"model --data {batch}.npy --label 0"
    return {
        "`sample`": f"{sample} --steps {steps} --out x.npy",
        "`sample` to PNG files": f"{sample} --steps {steps} --out {time.time_ns()}",
        "`sample --guidance 2`": f"{sample} --steps {steps // 2} --guidance 2 --out x.npy",
        "`encode`": f"encode {data} --sampler heun --steps {steps // 2} --out x.npy",
        "`inpaint`": f"inpaint {data} --mask mask.npy --steps {steps // 4} --out x.npy",
        "`likelihood`": f"likelihood {data} --tolerance {1e-6 if batch == 1 else 1e-2} --out x.csv",
    }


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "model").symlink_to(Path(sys.argv[1]).resolve())
        for batch in (1, 64):
            timed(work, f"sample model --count {batch} --label 0 --out {batch}.npy")
        np.save(work / "mask.npy", np.tri(28, dtype=np.float32)[None, None])
        start_up = min(timed(work, "sample model --count 1 --steps 1 --out x.npy")[0] for _ in range(3))

        header = [
            f"Batch {batch}, {threads} thread{'s' * (threads > 1)}" for batch, threads in BATCHES_AND_THREADS
        ]
        print("| Milliseconds |", " | ".join(header), "|\n|---|" + "--:|" * len(header))
        for name in commands(1):
            cells = []
            for batch, threads in BATCHES_AND_THREADS:
                seconds, calls = timed(work, f"{commands(batch)[name]} --batch {batch} --threads {threads}")
                cells.append(f"{1e3 * (seconds - start_up) / batch / calls:.2f}")
            print("|", name, "|", " | ".join(cells), "|", flush=True)
        print(f"\nStarting and loading the model: {start_up:.2f} s")


if __name__ == "__main__":
    main()
