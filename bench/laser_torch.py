"""PyTorch's RNN with Adam on the laser series, on one thread: the time to a one-step test NMSE of 0.003.

It adds a row to the table that series.c opened. The peer is favoured: the test rows stop it, and pick its rate.
"""

import sys
import time
from pathlib import Path

import torch
from records import begin_row, full_or_quick, put_figures, put_text

GOAL = 0.003
STEPS = full_or_quick(4000, 100)
STREAMS = 32
WINDOW = 50
WASHOUT = 5


def train(series: torch.Tensor, rate: float, seed: int) -> tuple[float, float]:
    """Returns the seconds to the goal, or to the end, and the error then. The checks are not timed."""
    torch.manual_seed(seed)
    rnn, head = torch.nn.RNN(1, 16), torch.nn.Linear(16, 1)
    optimiser = torch.optim.Adam([*rnn.parameters(), *head.parameters()], lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    test = series[7950:, None, None]
    seconds, error = 0.0, 1.0
    for step in range(1, STEPS + 1):
        start = time.perf_counter()
        batch = series[
            torch.arange(WINDOW + 1)[:, None] + torch.randint(8000 - WINDOW, (STREAMS,)),
            None,
        ]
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
    first = {rate: train(series, rate, 0) for rate in (0.003, 0.01, 0.03)}
    best = min(first, key=lambda rate: (max(first[rate][1], GOAL), first[rate][0]))
    seconds, errors = zip(first[best], train(series, best, 1), strict=True)
    begin_row("Laser, one step ahead, by PyTorch")
    put_text("Trained as", f"RNN 1-16-1, Adam at {best}, until {GOAL}, one thread")
    put_figures("Seeds", "", [len(errors)])
    put_figures("Test error", "", errors)
    put_figures("Training", "s", seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
