#!/usr/bin/env python3
"""Times a training step of the `small` workload on one rank and on several, with one thread each.

    python3 benchmarks/ranks.py [RANKS]    (default: 2)

A time is the median step of a real run, after its warm-up; then the median of five runs, taken in turn.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "third_party/fashion-mnist/images-idx3-ubyte.gz"


def step_seconds(ranks: int, optimizer: str) -> float:
    settings = [f"train.optimizer.type={optimizer}", "train.log_every=1", "sampler.steps=1"]
    with tempfile.TemporaryDirectory() as run:
        command = [ROOT / "scripts/mpirun", "-n", ranks, "scorch", "train", IMAGES, "--out", run]
        command += ["--steps", 16, "--threads", 1, "--device", "cpu", "--quiet"]
        subprocess.run([*map(str, command), *(f"--set={setting}" for setting in settings)], check=True)
        lines = Path(run, "metrics.jsonl").read_text().splitlines()
    clock: list[float] = [json.loads(line)["seconds"] for line in lines[3:]]
    return statistics.median(after - before for before, after in pairwise(clock))


def main() -> None:
    ranks = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    for optimizer in ("adamw", "muon"):
        rounds = [(step_seconds(1, optimizer), step_seconds(ranks, optimizer)) for _ in range(5)]
        one, several = (statistics.median(times) for times in zip(*rounds, strict=True))
        times = f"1 rank {one * 1e3:.1f} ms, {ranks} ranks {several * 1e3:.1f} ms"
        print(f"{optimizer:6} {times}: {one / several:.2f}x")


if __name__ == "__main__":
    main()
