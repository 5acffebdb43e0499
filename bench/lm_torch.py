"""torch-levenberg-marquardt on the task that lm_peers wrote: the time to the goal, on one thread, in the open row."""

import math
import statistics
import sys
import time
from pathlib import Path

import torch
import torch_levenberg_marquardt as tlm
from records import put_figures, put_ratio


def seconds_to_goal(x: torch.Tensor, y: torch.Tensor, weights: torch.Tensor, goal: float, method: str) -> float:
    inputs = x.shape[1]
    units = (len(weights) - 1) // (inputs + 2)
    hidden, output = torch.nn.Linear(inputs, units), torch.nn.Linear(units, 1)
    for layer, values in zip((hidden, output), weights.split(units * (inputs + 1)), strict=True):
        rows = values.view(layer.out_features, -1)
        layer.weight.data, layer.bias.data = rows[:, :-1].clone(), rows[:, -1].clone()
    net = torch.nn.Sequential(hidden, torch.nn.Tanh(), output)
    trainer = tlm.training.LevenbergMarquardtModule(net, tlm.loss.MSELoss(), solve_method=method)
    start = time.perf_counter()
    for _ in range(1000):
        if trainer.training_step(x, y)[1] <= goal:
            return time.perf_counter() - start
    return math.inf


def main(path: Path) -> None:
    torch.set_num_threads(1)
    lines = path.read_text().splitlines()
    goal, x, y, *starts = (torch.tensor([float(v) for v in line.split()]) for line in lines)
    by_solver = [
        [seconds_to_goal(x.view(len(y), -1), y.view(-1, 1), weights, goal.item(), method) for weights in starts]
        for method in ("cholesky", "solve")
    ]
    put_figures("PyTorch's LM", "s", min(by_solver, key=statistics.median))
    put_ratio("Speed-up on PyTorch", "PyTorch's LM", "nntrain")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
