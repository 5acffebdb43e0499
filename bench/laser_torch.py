"""PyTorch's RNN with Adam on the laser series, on one thread: the time to a one-step test NMSE of 0.003."""

import sys
import time
from pathlib import Path

import torch

GOAL = 0.003
STEPS = 4000
STREAMS = 32
WINDOW = 50
WASHOUT = 5


def train(series: torch.Tensor, rate: float) -> tuple[float, float]:
    """Returns the seconds to the goal, or to the end, and the error then. The checks are not timed."""
    torch.manual_seed(0)
    rnn, head = torch.nn.RNN(1, 16), torch.nn.Linear(16, 1)
    optimiser = torch.optim.Adam([*rnn.parameters(), *head.parameters()], lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    test = series[7950:, None, None]
    seconds, error = 0.0, 1.0
    for step in range(1, STEPS + 1):
        start = time.perf_counter()
        batch = series[torch.arange(WINDOW + 1)[:, None] + torch.randint(8000 - WINDOW, (STREAMS,)), None]
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(head(rnn(batch[:-1])[0])[WASHOUT:], batch[1 + WASHOUT :]).backward()
        optimiser.step()
        schedule.step()
        seconds += time.perf_counter() - start
        if step % 100 == 0:
            with torch.no_grad():
                error = float((head(rnn(test[:-1])[0]) - test[1:])[49:].square().mean() / test[50:].var())
            if error <= GOAL:
                break
    return seconds, error


def main(path: Path) -> None:
    torch.set_num_threads(1)
    series = torch.tensor([float(word) for word in path.read_text().split()])
    series = (series - series[:8000].mean()) / series[:8000].std()
    for rate in (0.003, 0.01, 0.03):
        seconds, error = train(series, rate)
        print(f"  PyTorch's RNN with Adam at a rate of {rate}: {error:.4f} in {seconds:.1f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
