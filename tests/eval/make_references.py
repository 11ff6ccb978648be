"""Makes the files in fixtures/ that features_test.cpp compares Scorch with.

    scripts/peer tests/eval/make_references.py PATH/TO/dinov2-small

It needs transformers. The images come from `pattern`, which the test has too, so only features are stored.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from transformers import Dinov2Config, Dinov2Model

FIXTURES = Path(__file__).parent / "fixtures"
TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "mlp_ratio": 2,
    "patch_size": 4,
    "image_size": 20,
    "layer_norm_eps": 1e-3,
}


def pattern(channels, size):
    """Two images, as bytes."""
    wave = torch.arange(2 * channels * size * size, dtype=torch.float64).mul(0.37).sin()
    return (127.5 + 120 * wave).round().to(torch.uint8).reshape(2, channels, size, size)


def features(model, images, size):
    """Resized by Pillow's bicubic filter, on floats so that nothing is rounded."""
    planes = images.expand(-1, 3, -1, -1).flatten(0, 1).float().numpy() / 255
    resized = [np.array(Image.fromarray(plane).resize((size, size), Image.BICUBIC)) for plane in planes]
    x = torch.tensor(np.stack(resized)).clamp(0, 1).unflatten(0, (2, 3))
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return model.eval()(pixel_values=(x - mean) / deviation).pooler_output.contiguous()


def scripted(name, source):
    module = type(Path(name).stem.replace("-", "_"), (torch.jit.ScriptModule,), {})()
    module.define(source)
    module.save(str(FIXTURES / name))


@torch.no_grad()
def main():
    torch.manual_seed(0)
    tiny = Dinov2Model(Dinov2Config(**TINY))
    for weight in tiny.parameters():
        weight.normal_(std=0.4)
    folder = FIXTURES / "tiny-dinov2"
    tiny.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(TINY) + "\n")

    small = Dinov2Model.from_pretrained(sys.argv[1])
    references = {
        "tiny_colour": features(tiny, pattern(3, 20), 20),
        "tiny_grey_enlarged": features(tiny, pattern(1, 6), 32),
        "tiny_shrunk": features(tiny, pattern(3, 30), 12),
        "small": features(small, pattern(3, 28), 224),
    }
    save_file(references, FIXTURES / "dinov2-features.safetensors")

    # The first has the signature of the Inception file that is common for FID.
    scripted(
        "channel-means.pt",
        "def forward(self, x, return_features: bool = False):\n"
        "    means = x.float().mean([2, 3], keepdim=True)\n"
        "    return means if return_features else means * 0\n",
    )
    scripted(
        "bytes-only.pt",
        "def forward(self, x):\n"
        "    assert x.dtype == torch.uint8, 'bytes, please'\n"
        "    return x.flatten(1)[:, :5], x\n",
    )


main()
