"""The workloads of `scorch bench`, as a user of PyTorch and diffusers would write them."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
from diffusers import UNet2DModel
from torch import nn


class UNet(nn.Module):
    def __init__(self, shape: list[int], config: dict[str, Any]) -> None:
        super().__init__()
        kinds = ["Attn" if level in config["attention"] else "" for level in range(len(config["widths"]))]
        self.unet = UNet2DModel(
            in_channels=shape[0],
            out_channels=shape[0],
            block_out_channels=config["widths"],
            down_block_types=[f"{kind}DownBlock2D" for kind in kinds],
            up_block_types=[f"{kind}UpBlock2D" for kind in reversed(kinds)],
            layers_per_block=config["blocks"],
            norm_num_groups=config["groups"],
            attention_head_dim=None,
            downsample_padding=0,
            flip_sin_to_cos=False,
            freq_shift=1,
            norm_eps=1e-6,
        )

    def forward(self, x: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
        return self.unet(x, t, return_dict=False)[0]


class Mlp(nn.Module):
    def __init__(self, shape: list[int], config: dict[str, Any]) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.logspace(-1, -3, 16))
        widths = [shape[0] + 32, *config["widths"]]
        self.layers = nn.Sequential()
        for width_in, width_out in zip(widths, widths[1:], strict=False):
            self.layers.extend([nn.Linear(width_in, width_out), nn.SiLU()])
        self.layers.append(nn.Linear(widths[-1], shape[0]))

    def forward(self, x: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
        angles = t[:, None] * self.frequencies
        return self.layers(torch.cat([x, angles.sin(), angles.cos()], 1))


def build(row: dict[str, Any]) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    """The row's network, a batch and its time labels."""
    torch.set_num_threads(row["threads"])
    network = (UNet if row["network"]["type"] == "unet" else Mlp)(row["shape"], row["network"])
    parameters = sum(weight.numel() for weight in network.parameters())
    if parameters != row["parameters"]:
        raise SystemExit(f"the peer has {parameters} parameters, but Scorch has {row['parameters']}")
    network.train(row["job"] == "train")
    x = torch.randn(row["batch"], *row["shape"], device=row["device"])
    return network.to(x.device), x, torch.full((row["batch"],), 500.0, device=x.device)


def gpu_peak_mb() -> float:
    return float(torch.cuda.max_memory_reserved() / 2**20)


def on_gpu(step: Callable[[], None]) -> Callable[[], None]:
    """The step, waited for, once it has run often enough for its CUDA graphs to be recorded."""

    def waited() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        step()
        torch.cuda.synchronize()

    torch.backends.cudnn.benchmark = True
    for _ in range(3):
        waited()
    return waited


def export(row: dict[str, Any], path: Path) -> None:
    network, x, t = build(row)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (x, t), path, input_names=["x", "t"], opset_version=18, dynamo=False)


def make_step(row: dict[str, Any], mode: str) -> Callable[[], None]:
    network, x, t = build(row)
    if mode != "eager" and x.dim() == 4:
        network = network.to(memory_format=torch.channels_last)
        x = x.contiguous(memory_format=torch.channels_last)
    weights = list(network.parameters())
    torch._inductor.config.freezing = True
    compiler = "reduce-overhead" if x.is_cuda else None
    model = torch.compile(network, mode=compiler) if mode == "compiled" else network
    if x.is_cuda:
        model = torch.autocast("cuda", torch.bfloat16)(model)

    def sample() -> None:
        with torch.no_grad():
            torch.add(x * 0.99, model(x, t), alpha=-0.01)

    if row["job"] == "sample":
        return on_gpu(sample) if x.is_cuda else sample

    optimiser = torch.optim.AdamW(weights, lr=2e-4, fused=mode != "eager")
    averages = [weight.detach().clone() for weight in weights]

    def train() -> None:
        times = torch.rand(len(x), device=x.device)
        level = times.view(-1, *[1] * len(row["shape"]))
        noise = torch.randn_like(x)
        guess = model((1 - level).sqrt() * x + level.sqrt() * noise, times * 999)
        nn.functional.mse_loss(guess.float(), noise).backward()
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(averages, weights, 1e-3)

    return on_gpu(train) if x.is_cuda else train
