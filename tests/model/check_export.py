"""Trains tiny models with Scorch, exports them, and checks that diffusers' pipelines draw the same images.

scripts/peer tests/model/check_export.py build/scorch
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import diffusers
import numpy as np
import torch

STEPS = 20
COUNT = 64
CASES = {
    "discrete noise": {"process": {"type": "discrete"}, "prediction": "noise"},
    "discrete sigmoid": {"process": {"type": "discrete", "schedule": "sigmoid"}, "prediction": "v"},
    "vp noise": {"process": {"type": "vp"}, "prediction": "noise"},
    "ve score": {"process": {"type": "ve"}, "prediction": "score"},
    "edm v": {"process": {"type": "edm"}, "prediction": "v"},
    "flow data": {"process": {"type": "flow"}, "prediction": "data"},
    "classes": {"prediction": "v", "data": {"path": "x.npy", "labels": "y.npy"}, "sampler": {"clip": 0}},
    "ddpm": {"prediction": "v", "sampler": {"type": "ddpm"}},
}


def check(program, folder, name, settings):
    def scorch(*arguments):
        subprocess.run([program, *map(str, arguments), "--quiet"], cwd=folder, check=True)

    network = {"widths": [16, 16], "attention": [1]}
    config = {"data": {"path": "x.npy"}, "network": network, "train": {"steps": 100, "batch": 16}} | settings
    (folder / "config.json").write_text(json.dumps(config))
    scorch("train", "config.json", "--out", name)
    scorch("export", name, "--format", "diffusers", "--out", f"{name} export")
    pipeline = diffusers.DiffusionPipeline.from_pretrained(folder / f"{name} export")
    pipeline.set_progress_bar_config(disable=True)
    arguments = {"classes": {"class_labels": [1] * COUNT}, "ddpm": {}}.get(
        name, {"use_clipped_model_output": True}
    )

    noise = torch.randn(COUNT, 1, 8, 8, generator=torch.manual_seed(0))
    with mock.patch(f"{type(pipeline).__module__}.randn_tensor", return_value=noise):
        theirs = pipeline(batch_size=COUNT, num_inference_steps=STEPS, output_type="np", **arguments).images
    np.save(folder / "noise.npy", noise.numpy())
    sampler = [
        "--sampler",
        "ddpm" if name == "ddpm" else "ddim",
        "--steps",
        STEPS,
        "--set",
        "sampler.grid=leading",
    ]
    scorch(
        "sample",
        name,
        "--noise",
        "noise.npy",
        "--out",
        "own.npy",
        *sampler,
        *["--label", 1] * (name == "classes"),
    )
    own = (np.load(folder / "own.npy").transpose(0, 2, 3, 1) / 2 + 0.5).clip(0, 1)
    if name == "ddpm":  # each side draws its own noise for the steps, so only the moments can agree
        error, tolerance = max(abs(own.mean() - theirs.mean()), abs(own.std() - theirs.std())), 0.02
    else:
        error, tolerance = np.abs(own - theirs).max(), 1 / 255
    print(f"{name:18}{type(pipeline).__name__:26}difference {error:.1e}")
    return error < tolerance and own.std() > 0.05


def main():
    diffusers.logging.set_verbosity_error()
    diffusers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        phases = np.linspace(0, 6, 256).reshape(-1, 1, 1, 1)
        np.save(folder / "x.npy", (0.8 * np.sin(phases + np.arange(64).reshape(8, 8) / 9)).astype(np.float32))
        np.save(folder / "y.npy", np.arange(256) // 128)
        passed = [check(Path(sys.argv[1]).resolve(), folder, *case) for case in CASES.items()]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
