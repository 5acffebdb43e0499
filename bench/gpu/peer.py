"""Levenberg-Marquardt and the multistream Kalman filter in PyTorch on CUDA. Prints each work's seconds.

Both have their Jacobians written out, which is faster than autograd, and the filter's step is replayed as a CUDA graph.
"""

import itertools
import statistics
import time
from collections.abc import Callable

import torch

ROWS = 100_000
STEPS = 10_000
WINDOW = 10


def seconds_of(work: Callable[[], object], times: int) -> float:
    turns = []
    for _ in range(4):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(times):
            work()
        torch.cuda.synchronize()
        turns.append((time.perf_counter() - start) / times)
    return statistics.median(turns[1:])


def with_ones(x: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(x, (0, 1), value=1.0)


def lm_step(sizes: list[int]) -> float:
    shapes = [(units, sources + 1) for sources, units in itertools.pairwise(sizes)]
    counts = [units * length for units, length in shapes]
    outputs, order = sizes[-1], sum(counts)
    x, targets = torch.randn(ROWS, sizes[0]), torch.randn(ROWS, outputs)
    w = torch.randn(order) / 8
    tile = min(ROWS, (1 << 30) // (order * outputs))
    jacobian = torch.empty(tile, outputs, order)

    def forward(weights: torch.Tensor, rows: torch.Tensor) -> tuple[list[torch.Tensor], torch.Tensor]:
        sources = []
        for layer, matrix in enumerate(weights.split(counts)):
            sources.append(with_ones(rows.tanh() if layer else rows))
            rows = sources[-1] @ matrix.view(shapes[layer]).T
        return sources, rows

    def step() -> float:
        total, gradient = torch.eye(order) * 1000, torch.zeros(order)
        for rows, wanted in zip(x.split(tile), targets.split(tile), strict=True):
            sources, y = forward(w, rows)
            deltas = torch.eye(outputs).expand(len(rows), -1, -1)
            blocks = jacobian[: len(rows)].split(counts, dim=2)
            for layer in reversed(range(len(shapes))):
                torch.mul(
                    deltas[..., None],
                    sources[layer][:, None, None],
                    out=blocks[layer].unflatten(2, shapes[layer]),
                )
                if layer:
                    matrix = w.split(counts)[layer].view(shapes[layer])
                    deltas = deltas @ matrix[:, :-1] * (1 - sources[layer][:, None, :-1] ** 2)
            flat = jacobian[: len(rows)].view(-1, order)
            total.addmm_(flat.T, flat)
            gradient.addmv_(flat.T, (y - wanted).view(-1))
        change = torch.cholesky_solve(gradient[:, None], torch.linalg.cholesky_ex(total)[0])[:, 0]
        return float((forward(w - change, x)[1] - targets).square().sum())

    return seconds_of(step, 1)


def population_run(nets: int, rows: int = 1030, inputs: int = 8, units: int = 20, steps: int = 50) -> float:
    """All nets in one batch. Each takes or refuses its step on the device, so a refusal costs no second solve."""
    x, targets = with_ones(torch.randn(rows, inputs)), torch.randn(rows)
    split = units * (inputs + 1)
    w, damping = torch.randn(nets, split + units + 1) / 4, torch.ones(nets)
    jacobian = torch.empty(nets, rows, w.shape[1])

    def forward(weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = with_ones((x @ weights[:, :split].reshape(nets, units, -1).mT).tanh())
        return hidden, (hidden @ weights[:, split:, None])[..., 0] - targets

    def step() -> None:
        hidden, residuals = forward(w)
        deltas = w[:, None, split:-1] * (1 - hidden[..., :-1] ** 2)
        torch.mul(
            deltas[..., None],
            x[:, None],
            out=jacobian[..., :split].unflatten(2, (units, -1)),
        )
        jacobian[..., split:] = hidden
        total = jacobian.mT @ jacobian
        total.diagonal(dim1=1, dim2=2).add_(damping[:, None])
        lower = torch.linalg.cholesky_ex(total)[0]
        half = torch.linalg.solve_triangular(lower, jacobian.mT @ residuals[..., None], upper=False)
        trial = w - torch.linalg.solve_triangular(lower.mT, half, upper=True)[..., 0]
        better = forward(trial)[1].square().sum(1) < residuals.square().sum(1)
        w.copy_(torch.where(better[:, None], trial, w))
        damping.mul_(torch.where(better, 0.3, 4.0))

    return seconds_of(step, 5) * steps


def ekf_epoch(width: int, units: int, streams: int) -> float:
    length, m = width + units + 1, streams * width
    w = torch.randn(units * length + width * (units + 1)) / 8
    first, second = (
        w[: units * length].view(units, -1),
        w[units * length :].view(width, -1),
    )
    p, noise, own = torch.eye(len(w)) / 20, torch.eye(m), torch.eye(width)
    series = own[torch.randint(width, (STEPS, streams))] if width > 1 else torch.randn(STEPS, streams, 1)
    sources, states = (
        torch.zeros(streams, WINDOW, length),
        torch.zeros(streams, WINDOW, units),
    )
    deltas, now = torch.zeros(WINDOW, streams, width, units), torch.arange(2)

    def step() -> None:
        x, target = series[now]
        now.add_(1)
        sources.copy_(
            torch.cat(
                (with_ones(torch.cat((x, states[:, 0]), 1))[:, None], sources[:, :-1]),
                1,
            )
        )
        states.copy_(torch.cat(((sources[:, 0] @ first.T).tanh()[:, None], states[:, :-1]), 1))
        hidden = with_ones(states[:, 0])
        y, seeds = hidden @ second.T, own.expand(streams, -1, -1)
        innovations = target - y
        if width > 1:
            y = y.softmax(1)
            root = y.clamp_min(1e-12).sqrt()
            seeds, innovations = (
                root[..., None] * (own - y[:, None]),
                (target - y) / root,
            )
        slopes = 1 - states**2
        torch.mul(seeds @ second[:, :-1], slopes[:, :1], out=deltas[0])
        for ago in range(1, WINDOW):
            torch.mul(
                deltas[ago - 1] @ first[:, width:-1],
                slopes[:, ago, None],
                out=deltas[ago],
            )
        inner = deltas.permute(1, 2, 3, 0).reshape(streams, -1, WINDOW) @ sources
        h = torch.cat(
            (inner.view(m, -1), (seeds[..., None] * hidden[:, None, None]).view(m, -1)),
            1,
        )
        product = h @ p
        lower = torch.linalg.cholesky_ex(torch.addmm(noise, product, h.T))[0]
        solved = torch.linalg.solve_triangular(lower, torch.cat((product, innovations.view(m, 1)), 1), upper=False)
        gains = solved[:, :-1]
        w.addmv_(gains.T, solved[:, -1])
        p.addmm_(gains.T, gains, alpha=-1).diagonal().add_(1e-5)

    eager = seconds_of(step, 10)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return min(eager, seconds_of(graph.replay, 100)) * STEPS / streams


def main() -> None:
    torch.set_default_device("cuda")
    torch.set_float32_matmul_precision("highest")
    for sizes in (
        [31, 30, 1],
        [26, 30, 11],
        [50, 58, 1],
        [10, 50, 50, 1],
        [98, 100, 1],
        [8, 94, 94, 1],
    ):
        for precision, suffix in (("high", ", TF32"), ("highest", "")):
            torch.set_float32_matmul_precision(precision)
            print("-".join(map(str, sizes)) + suffix, lm_step(sizes), sep="\t", flush=True)
    for nets in (16, 128, 1024):
        print(f"{nets} nets", population_run(nets), sep="\t", flush=True)
    grid = [
        *itertools.product([1], [16, 64], [1, 4, 16, 64]),
        *itertools.product([24], [16, 32], [1, 2, 4, 8]),
    ]
    for width, units, streams in grid[:-1]:
        print(
            f"{width}-{units}-{width}, {streams}",
            ekf_epoch(width, units, streams),
            sep="\t",
            flush=True,
        )


if __name__ == "__main__":
    main()
