"""Scores samples by their Frechet distance from a labelled data set, in a small classifier's features.

    scripts/peer benchmarks/quality.py FOLDER SAMPLES.npy...

FOLDER holds IDX files, as `scripts/fetch-data fashion-mnist` leaves them, and SAMPLES.npy is what
`scorch sample` writes. The classifier is trained here, once, and shares no code with Scorch. Lower is better.
The distance is biased upwards in small sets, so the first line scores as many real test images.
"""

import gzip
import hashlib
import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

BUILD = Path(os.environ.get("SCORCH_BUILD", Path(__file__).resolve().parents[1] / "build"))


def read_idx(path: Path) -> Tensor:
    raw = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(raw, ">i4", count=raw[3], offset=4)
    return torch.tensor(np.frombuffer(raw, np.uint8, offset=4 + shape.nbytes).reshape(shape))


def read_images(path: Path) -> Tensor:
    return read_idx(path).unsqueeze(1) / 127.5 - 1


def make_classifier() -> nn.Sequential:
    """All but the last layer give the 128 features."""
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


def fit(classifier: nn.Sequential, images: Tensor, labels: Tensor) -> None:
    batches = torch.randint(len(images), (1000, 64))
    optimizer = torch.optim.Adam(classifier.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=len(batches))
    for batch in batches:
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(classifier(images[batch]), labels[batch]))
        optimizer.step()
        schedule.step()


@torch.no_grad()
def moments(classifier: nn.Sequential, images: Tensor) -> tuple[Tensor, Tensor]:
    features = torch.cat([classifier[:-1](part) for part in images.clamp(-1, 1).split(200)]).double()
    return features.mean(0), features.T.cov()


def frechet(one: tuple[Tensor, Tensor], other: tuple[Tensor, Tensor]) -> float:
    values, vectors = torch.linalg.eigh(one[1])
    root = vectors * values.clamp_min(0).sqrt() @ vectors.T
    cross = torch.linalg.eigvalsh(root @ other[1] @ root).clamp_min(0).sqrt().sum()
    return float((one[0] - other[0]).square().sum() + one[1].trace() + other[1].trace() - 2 * cross)


def trained_on(folder: Path) -> tuple[nn.Sequential, tuple[Tensor, Tensor]]:
    """The classifier and the training set's moments, which are kept in the build folder."""
    source = folder / "train-images-idx3-ubyte.gz"
    kept = BUILD / f"classifier-{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}.pt"
    classifier = make_classifier()
    if not kept.exists():
        images = read_images(source)
        fit(classifier, images, read_idx(folder / "train-labels-idx1-ubyte.gz").long())
        torch.save((classifier.state_dict(), moments(classifier, images)), kept)
    weights, reference = torch.load(kept)
    classifier.load_state_dict(weights)
    return classifier, reference


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    classifier, reference = trained_on(folder)
    sets = {path: torch.from_numpy(np.load(path)) for path in sys.argv[2:]}
    count = len(sets[sys.argv[2]])
    real = read_images(folder / "t10k-images-idx3-ubyte.gz")[:count]
    right = classifier(real).argmax(1) == read_idx(folder / "t10k-labels-idx1-ubyte.gz")[:count]
    for name, images in {f"test images ({right.float().mean():.0%} classified right)": real, **sets}.items():
        print(f"{frechet(reference, moments(classifier, images)):8.1f}  {len(images):6} x {name}")


if __name__ == "__main__":
    main()
