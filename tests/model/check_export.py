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
TOLERANCE = 1 / 255  # of the range from black to white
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
    arguments = {"classes": {"class_labels": [1] * 4}, "ddpm": {}}.get(
        name, {"use_clipped_model_output": True}
    )

    # Without the noise of its steps DDPM is no sampler, so it is compared on one step.
    steps, grid = (1, "leading") if name == "ddpm" else (STEPS, "leading")
    noise = torch.randn(4, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    with mock.patch(f"{type(pipeline).__module__}.randn_tensor", return_value=noise):
        theirs = pipeline(batch_size=4, num_inference_steps=steps, output_type="np", **arguments).images
    np.save(folder / "noise.npy", noise.numpy())
    sampler = ["--sampler", "ddim", "--steps", steps, "--set", f"sampler.grid={grid}"]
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
    error = np.abs(own - theirs).max()
    print(f"{name:18}{type(pipeline).__name__:26}greatest difference {error:.1e}")
    return error < TOLERANCE and own.std() > 0.05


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
