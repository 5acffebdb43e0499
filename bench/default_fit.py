"""The default fit on a suite of cases, beside CatBoost or a Gaussian process. Usage: default_fit.py NNTRAIN FOLDER

The folder is named tables or surrogates. Its cases.csv gives each case's name, its number of targets and its metric.
A case is NAME.train.csv and NAME.test.csv, with the targets last.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from records import begin_row, begin_table, full_or_quick, put_figures, put_ratio
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.preprocessing import StandardScaler


@dataclass
class Case:
    file: Path
    train: pd.DataFrame
    test: pd.DataFrame
    targets: list[str]
    metric: str

    def inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=self.targets)

    def error(self, predicted: pd.DataFrame) -> float:
        """A classifier's columns are p_CLASS."""
        truth = self.test[self.targets]
        if self.metric == "log-loss":
            chances = [predicted[f"p_{label}"][row] for row, label in enumerate(truth.iloc[:, 0])]
            return float(-np.log(np.maximum(chances, 1e-6)).mean())
        misses = predicted[self.targets].to_numpy() - truth.to_numpy()
        return float(
            np.abs(misses / truth.to_numpy()).mean() if self.metric == "relative" else np.sqrt(np.mean(misses**2))
        )


def nntrain(program: str, effort: str) -> Callable[[Case], pd.DataFrame]:
    def fit(case: Case) -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as folder:
            model, first = (
                f"{folder}/model.nnt",
                case.train.shape[1] - len(case.targets) + 1,
            )
            train = [
                "train",
                str(case.file),
                "--target",
                f"{first}:",
                "--effort",
                effort,
                "-o",
                model,
            ]
            subprocess.check_output([program, *train, "--quiet"])
            rows = case.inputs(case.test).to_csv(index=False)
            printed = subprocess.check_output([program, "predict", model, "-", "--quiet"], input=rows, text=True)
        return pd.read_csv(io.StringIO(printed))

    return fit


def boosting(case: Case) -> pd.DataFrame:
    from catboost import CatBoostClassifier, CatBoostRegressor

    words = list(case.inputs(case.train).select_dtypes(exclude="number"))
    train, test = (case.inputs(rows).fillna(dict.fromkeys(words, "")) for rows in (case.train, case.test))
    settings = {"cat_features": words, "verbose": False, "allow_writing_files": False}
    if case.metric == "log-loss":
        model = CatBoostClassifier(**settings).fit(train, case.train[case.targets[0]])
        return pd.DataFrame(
            model.predict_proba(test),
            columns=[f"p_{label}" for label in model.classes_],
        )
    return pd.DataFrame(
        {k: CatBoostRegressor(**settings).fit(train, case.train[k]).predict(test) for k in case.targets}
    )


def histogram_boosting(case: Case) -> pd.DataFrame:
    rows = case.inputs(pd.concat([case.train, case.test]))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    rows = rows.drop(columns=[name for name in rows.select_dtypes("category") if rows[name].nunique() > 255])
    train, test = rows[: len(case.train)], rows[len(case.train) :]
    if case.metric == "log-loss":
        model = HistGradientBoostingClassifier(random_state=0).fit(train, case.train[case.targets[0]])
        return pd.DataFrame(model.predict_proba(test), columns=[f"p_{label}" for label in model.classes_])
    return pd.DataFrame(
        {k: HistGradientBoostingRegressor(random_state=0).fit(train, case.train[k]).predict(test) for k in case.targets}
    )


def gaussian_process(case: Case) -> pd.DataFrame:
    """It has a length for each input, and five starts. Repeats are averaged, and a field is cut to 14 components."""
    train = case.train.groupby(list(case.inputs(case.train)), as_index=False).mean()
    scaler = StandardScaler().fit(case.inputs(train))
    x, new = (scaler.transform(case.inputs(rows)) for rows in (train, case.test))
    basis = PCA(min(len(case.targets), 14)).fit(train[case.targets])
    kernel = ConstantKernel(1, (1e-3, 1e6)) * RBF([2.0] * x.shape[1], (1e-2, 1e4)) + WhiteKernel(1e-4, (1e-10, 10))
    process = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=4, random_state=0)
    scores = [process.fit(x, column).predict(new) for column in basis.transform(train[case.targets]).T]
    return pd.DataFrame(np.asarray(basis.inverse_transform(np.transpose(scores))), columns=case.targets)


def measure(fit: Callable[[Case], pd.DataFrame], case: Case) -> tuple[float, float]:
    """The error, and the CPU seconds of fitting and predicting."""
    before = time.process_time() + sum(os.times()[2:4])
    error = case.error(fit(case))
    return error, time.process_time() + sum(os.times()[2:4]) - before


def read_cases(folder: Path) -> dict[str, Case]:
    cases = {}
    for name, count, metric in pd.read_csv(folder / "cases.csv")[["name", "targets", "metric"]].to_numpy():
        file = folder / f"{name}.train.csv"
        train, test = pd.read_csv(file), pd.read_csv(folder / f"{name}.test.csv")
        cases[name] = Case(file, train, test, list(train)[-count:], metric)
    smallest = sorted(cases, key=lambda name: cases[name].train.size)[: full_or_quick(len(cases), 1)]
    return {name: case for name, case in cases.items() if name in smallest}


def main(program: str, folder: Path) -> None:
    warnings.simplefilter("ignore")
    peer, peer_fit = ("CatBoost", boosting) if folder.name == "tables" else ("Gaussian process", gaussian_process)
    efforts = os.environ.get("EFFORTS", "quick normal" if peer_fit is boosting else "quick normal best").split()
    fits = {effort: nntrain(program, effort) for effort in [*efforts, "normal"]} | {peer: peer_fit}
    if peer_fit is boosting:
        fits["scikit-learn's boosting"] = histogram_boosting
    results: dict[str, list[tuple[float, float]]] = {label: [] for label in fits}
    begin_table("errors", "Test error")
    for name, case in read_cases(folder).items():
        for label, fit in fits.items():
            results[label].append(measure(fit, case))
        begin_row(name)
        put_figures("nntrain", "", [results["normal"][-1][0]])
        put_figures(peer, "", [results[peer][-1][0]])
        put_ratio("Ratio", "nntrain", peer)
    begin_table("means", "All cases")
    for label, pairs in results.items():
        errors, seconds = np.transpose(pairs)
        ratios = errors / np.transpose(results[peer])[0]
        begin_row(f"`--effort {label}`" if label in ("quick", "normal", "best") else label)
        put_figures("Mean ratio", "x", [float(np.exp(np.log(np.maximum(ratios, 0.5)).mean()))])
        put_figures("Worst", "x", [float(ratios.max())])
        put_figures("CPU time", "s", [float(seconds.sum())])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
