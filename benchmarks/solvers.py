"""Compares diffusers' schedulers with solvers from `scorch tune`, on one pipeline and the same noise.

    scripts/peer benchmarks/solvers.py build/scorch PIPELINE FITTED.json...

The error is the root mean square distance from the converged probability-flow ODE, with nothing clipped. The
noise is PyTorch's, so no tuning has seen it.
"""

import argparse
import itertools
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch

MULTISTEP = ["DPMSolverMultistepScheduler", "UniPCMultistepScheduler", "DEISMultistepScheduler"]
SPACINGS: list[dict[str, object]] = [
    {"timestep_spacing": "linspace"},
    {"timestep_spacing": "leading"},
    {"timestep_spacing": "trailing"},
    {"use_karras_sigmas": True},
]


def schedulers(stored: dict[str, Any]) -> Iterator[tuple[str, diffusers.SchedulerMixin]]:
    yield "DDIMScheduler", diffusers.DDIMScheduler.from_config(stored, clip_sample=False)
    for kind, order, spacing in itertools.product(MULTISTEP, [2, 3], SPACINGS):
        scheduler = getattr(diffusers, kind).from_config(stored, solver_order=order, **spacing)
        yield f"{kind}, order {order}, {spacing}", scheduler


@torch.no_grad()
def peer_samples(
    unet: diffusers.UNet2DModel, scheduler: diffusers.SchedulerMixin, noise: torch.Tensor, calls: int
) -> torch.Tensor:
    scheduler.set_timesteps(calls)
    x = noise
    for t in scheduler.timesteps:
        x = scheduler.step(unet(x, t).sample, t, x).prev_sample
    return x


def own_samples(program: Path, pipeline: Path, noise: torch.Tensor, *options: object) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        given, out = Path(folder, "noise.npy"), Path(folder, "samples.npy")
        np.save(given, noise.numpy())
        command = [program, "sample", pipeline, "--noise", given, "--out", out, "--set", "sampler.clip=0"]
        subprocess.run([*map(str, [*command, *options]), "--quiet"], check=True)
        return torch.from_numpy(np.load(out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("pipeline", type=Path)
    parser.add_argument("fitted", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=48)
    given = parser.parse_args()

    diffusers.logging.set_verbosity_error()
    pipeline = diffusers.DiffusionPipeline.from_pretrained(given.pipeline)
    unet, side = pipeline.unet, pipeline.unet.config.sample_size
    noise = torch.randn(given.count, unet.config.in_channels, side, side, generator=torch.manual_seed(0))
    converged = own_samples(
        given.program, given.pipeline, noise, "--sampler", "rk45", "--set", "sampler.tolerance=1e-5"
    )

    def error(samples: torch.Tensor) -> float:
        return float((samples - converged).square().mean().sqrt())

    for fitted in given.fitted:
        calls = len(json.loads(fitted.read_text())["sampler"]["fit"])
        errors = {
            name: error(peer_samples(unet, scheduler, noise, calls))
            for name, scheduler in schedulers(pipeline.scheduler.config)
        }
        own = error(own_samples(given.program, given.pipeline, noise, "--config", fitted))
        print(f"{calls} network calls")
        for name, value in sorted(errors.items(), key=lambda item: item[1]):
            print(f"  {value:.4f}  {name}")
        print(f"  {own:.4f}  {fitted.name}: {own / min(errors.values()):.2f} of the best", flush=True)


if __name__ == "__main__":
    main()
