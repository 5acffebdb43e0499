"""PyTorch on Fashion-MNIST, on one thread. Prints its fastest and median epochs' seconds, and its test accuracy."""

import statistics
import sys
import time
from pathlib import Path

import torch

EPOCHS = 10
BATCH = 128


def load(folder: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = bytearray((folder / f"{part}-images-idx3-ubyte").read_bytes())
    labels = bytearray((folder / f"{part}-labels-idx1-ubyte").read_bytes())
    pixels = torch.frombuffer(images, dtype=torch.uint8, offset=16).view(-1, 784)
    return (pixels.float() - 73) / 90, torch.frombuffer(labels, dtype=torch.uint8, offset=8).long()


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    x, y = load(folder, "train")
    net = torch.nn.Sequential(
        torch.nn.Linear(784, 256),
        torch.nn.ReLU(inplace=True),
        torch.nn.Linear(256, 128),
        torch.nn.ReLU(inplace=True),
        torch.nn.Linear(128, 10),
    )
    optimiser = torch.optim.Adam(net.parameters(), lr=1e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    seconds = []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for rows in torch.randperm(len(x)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(net(x.index_select(0, rows)), y[rows]).backward()
            optimiser.step()
        seconds.append(time.perf_counter() - start)
        schedule.step()
    x, y = load(folder, "t10k")
    with torch.no_grad():
        accuracy = (net(x).argmax(1) == y).float().mean().item()
    print(f"{min(seconds):.4f} {statistics.median(seconds):.4f} {accuracy:.2%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
