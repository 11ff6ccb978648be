"""Time one row of `scorch bench --json` on another tool, once for each line of input, and print JSON.

The row describes the network, the job and the batch, so that both sides do the same work.
"""

import argparse
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]
Step = Callable[[], object]


def onnx_step(row: Row, mode: str, model: Path) -> Step:
    """A sampling step on ONNX Runtime or OpenVINO, in float32. PyTorch stays out of this process."""
    x = np.random.default_rng(0).standard_normal((row["batch"], *row["shape"]), dtype=np.float32)
    inputs = {"x": x, "t": np.full(row["batch"], 500, dtype=np.float32)}
    if mode == "onnxruntime":
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = row["threads"]
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda: 0.99 * x - 0.01 * session.run(None, inputs)[0]

    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": row["threads"]}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: 0.99 * x - 0.01 * request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def median_ms(step: Step, seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", type=json.loads)
    parser.add_argument("mode", choices=["export", "eager", "nhwc", "compiled", "onnxruntime", "openvino"])
    parser.add_argument("--onnx", type=Path, required=True, help="written by export, read by the last two")
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()

    if args.mode in ("onnxruntime", "openvino"):
        step = onnx_step(args.row, args.mode, args.onnx)
    else:
        import peer_torch

        if args.mode == "export":
            peer_torch.export(args.row, args.onnx)
            return
        step = peer_torch.make_step(args.row, args.mode)
    step()
    step()
    for _ in sys.stdin:
        ms = median_ms(step, args.seconds)
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        peak_mb = int(peak_kb) / 1024 if args.row["device"] == "cpu" else peer_torch.gpu_peak_mb()
        print(json.dumps({"ms": ms, "peak_mb": peak_mb}), flush=True)


if __name__ == "__main__":
    main()
