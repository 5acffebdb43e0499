"""PyTorch on Fashion-MNIST, on one thread. It adds its column to the table that fashion.c opened."""

import sys
import time
from pathlib import Path

import torch
from records import begin_row, full_or_quick, put_figures, put_ratio

EPOCHS = full_or_quick(10, 2)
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
    begin_row("An epoch")
    put_figures("PyTorch", "s", seconds)
    put_ratio("Speed-up", "PyTorch", "nntrain")
    begin_row(f"Test accuracy after {EPOCHS} epochs")
    put_figures("PyTorch", "%", [100 * accuracy])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
