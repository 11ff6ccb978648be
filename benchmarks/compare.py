"""Time Scorch and its peers in turn, and print the ratios as a Markdown table.

    scripts/build && scripts/peer benchmarks/compare.py small:sample small:train

A row is WORKLOAD:JOB or WORKLOAD:JOB:BATCH. Every measurement is a process of its own. Scorch is timed before
each peer and its median is reported, so that a drift in the machine's speed touches both sides alike.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
STANDARD_ROWS = [
    *[f"{workload}:{job}" for workload in ("mlp", "small", "cifar") for job in ("sample", "train")],
    "face:sample",
    "small:sample:1",
    "cifar:sample:1",
]
PYTORCH_MODES = ["eager", "nhwc", "compiled"]
ONNX_MODES = ["onnxruntime", "openvino"]


def last_json(*command: object) -> dict[str, Any]:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{result.stderr}")
    return dict(json.loads(result.stdout.splitlines()[-1])) if result.stdout.endswith("}\n") else {}


def compare(name: str, args: argparse.Namespace, onnx: Path) -> list[str]:
    """The cells of one row."""
    workload, job, *batch = name.split(":")
    scorch = [args.scorch, "bench", "--json", "--device", args.device, "--workload", workload, "--job", job]
    scorch += ["--seconds", args.seconds / 2, *(["--batch", *batch] if batch else [])]
    scorch += ["--threads", args.threads] if args.threads else []
    own: list[dict[str, Any]] = []
    peers: dict[str, dict[str, Any]] = {}
    for mode in args.modes:
        if mode in ONNX_MODES and job != "sample":
            continue
        own.append(last_json(*scorch))
        peer = [
            sys.executable,
            HERE / "peer.py",
            "--onnx",
            onnx,
            "--seconds",
            args.seconds,
            json.dumps(own[0]),
        ]
        if mode in ONNX_MODES and not onnx.exists():
            last_json(*peer, "export")
        peers[mode] = last_json(*scorch, "--plain") if mode == "libtorch" else last_json(*peer, mode)

    ms = statistics.median(row["ms"] for row in own)
    fastest = min(peers.values(), key=lambda row: row["ms"])
    times = [ms, *(peers[mode]["ms"] if mode in peers else None for mode in args.modes)]
    return [
        f"`{workload}` {job}, batch {own[0]['batch']}",
        *("" if time is None else f"{time:.{3 if time < 100 else 4}g}" for time in times),
        f"{fastest['ms'] / ms:.2f}",
        f"{max(row['peak_mb'] for row in own):.0f}",
        f"{min(row['peak_mb'] for row in peers.values()):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=STANDARD_ROWS)
    modes = PYTORCH_MODES + ONNX_MODES
    parser.add_argument("--modes", nargs="+", choices=[*modes, "libtorch"], default=modes)
    parser.add_argument("--seconds", type=float, default=3, help="timing of each peer")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda: PyTorch's modes only")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--scorch", type=Path, default=HERE.parent / "build" / "scorch")
    args = parser.parse_args()

    header = ["Milliseconds a step", "Scorch", *args.modes, "Ratio to the fastest", "Scorch MB", "Peer MB"]
    print("|", " | ".join(header), "|\n|---|" + "--:|" * (len(header) - 1), flush=True)
    for name in args.rows:
        with tempfile.TemporaryDirectory() as folder:
            print("|", " | ".join(compare(name, args, Path(folder) / "model.onnx")), "|", flush=True)


if __name__ == "__main__":
    main()
