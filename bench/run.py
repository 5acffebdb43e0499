"""Builds and runs benchmarks for bench.mk, and writes their tables and plots. Usage: run.py FOLDER NAME..."""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import records
import render
from peers import NEEDS, compiler, output, version

# What each benchmark cannot run without, and what only adds a column or a row. bench.mk has their rules.
BENCHMARKS = {
    "backprop": ("fann", ""),
    "fashion": ("fashion", "torch"),
    "lm": ("openblas", ""),
    "lbfgs": ("tables", ""),
    "lm-peers": ("alglib tables", "torch torch-lm"),
    "each": ("", ""),
    "ekf": ("openblas", ""),
    "limits": ("limits", ""),
    "plan": ("", ""),
    "threads": ("", ""),
    "mpi": ("openmpi", ""),
    "products": ("opencl clblast", "pocl"),
    "reading": ("", ""),
    "python": ("sklearn cffi narwhals tqdm backend", ""),
    "scale": ("time", ""),
    "tables": ("suite sklearn pandas catboost", ""),
    "surrogates": ("suite sklearn pandas", ""),
    "intervals": ("tables", ""),
    "knowledge": ("pandas", ""),
    "adaptive": ("sklearn", ""),
    "plants": ("suite pandas", "jax-sysid"),
    "forecasts": ("suite pandas", ""),
    "series": ("laser", "torch"),
    "paper-scalability": ("openmpi", ""),
    "paper-open-mpi": ("openmpi", "mpich"),
    "paper-lm": ("opencl", "pocl"),
    "paper-ekf": ("laser", ""),
    "paper-opencl": ("opencl", "pocl fann"),
    "paper-digits": ("opencl numerals", "pocl"),
}


def processor() -> str:
    """With the best instruction set that the library has kernels for, which is the one that it takes."""
    path = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", path.read_text(), re.MULTILINE)) if path.exists() else {}
    flags = facts.get("flags", facts.get("Features", "")).split()
    sets = [("avx512f", "AVX-512"), ("avx2", "AVX2"), ("asimd", "NEON")]
    details = [f"family {facts['cpu family']}"] if "cpu family" in facts else []
    details += [name for flag, name in sets if flag in flags][:1]
    return f"{os.cpu_count()} cores of {facts.get('model name', platform.machine())} ({', '.join(details)})"


def machine() -> str:
    name = "clang" if "clang" in (output(*compiler(), "--version") or "") else "gcc"
    release = output(*compiler(), "-dumpfullversion", "-dumpversion")
    return f"{processor()}, {name} {release} `{os.environ.get('CFLAGS', '')}`"


def make(*arguments: str) -> "subprocess.CompletedProcess[str]":
    """The jobs are counted here, whatever the outer make was given."""
    flags = re.sub(r"(^| )(-j\d*|--jobserver-\S+)", "", os.environ.get("MAKEFLAGS", ""))
    found = " ".join(key for key in NEEDS if version(key) is not None)
    command = [
        os.environ.get("MAKE", "make"),
        "-s",
        "--no-print-directory",
        f"WITH={found}",
        *arguments,
    ]
    return subprocess.run(
        command,
        input="",
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"MAKEFLAGS": flags},
        check=False,
    )


def can_run(name: str) -> bool:
    return all(version(key) is not None for key in BENCHMARKS[name][0].split())


def run(name: str) -> str:
    quick = " QUICK=1" * records.full_or_quick(0, 1)
    lines = [f"command\tmake bench-{name}{quick}", f"machine\t{machine()}"]
    for key in " ".join(BENCHMARKS[name]).split():
        if version(key) is None:
            lines.append(f"missing\t{NEEDS[key].name}: {NEEDS[key].remedy}")
        elif version(key):
            lines.append(f"version\t{NEEDS[key].name}\t{version(key)}")
    if can_run(name):
        done = make(f"records-{name}")
        lines += [done.stdout, "failed"] if done.returncode else [done.stdout]
    return "\n".join(lines)


def draw(name: str, results: records.Results, folder: Path) -> None:
    for old in folder.glob(f"{name}.*.svg"):
        old.unlink()
    if version("matplotlib"):
        import plots

        for key, table in results.tables.items():
            plots.draw(table, folder / f"{name}.{key}.svg")


def publish(folder: Path) -> None:
    """From the latest run of each benchmark."""
    paths = [folder / f"{name}.tsv" for name in BENCHMARKS]
    runs = {path.stem: records.read(path.read_text(encoding="utf-8")) for path in paths if path.exists()}
    (folder / "results.md").write_text(render.page(runs, folder), encoding="utf-8")
    render.write_csv(runs, folder / "results.csv")


def main(folder: Path, names: list[str]) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    began, failed, skipped = (
        time.monotonic(),
        [],
        [name for name in names if not can_run(name)],
    )
    programs = [f"programs-{name}" for name in names if name not in skipped]
    if programs:
        print("Building...", flush=True)
        make("-k", f"-j{os.cpu_count()}", *programs)
        print(f"That took {time.monotonic() - began:.0f} s.\n", flush=True)
    for name in names:
        start, text = time.monotonic(), run(name)
        results = records.read(text)
        (folder / f"{name}.tsv").write_text(text, encoding="utf-8")
        failed += [name] * results.failed
        draw(name, results, folder)
        publish(folder)
        end = "Skipped." if name in skipped else f"That took {time.monotonic() - start:.0f} s."
        print(render.section(name, results, []), end, "", sep="\n", flush=True)
    if not version("matplotlib"):
        print(f"There are no plots without Matplotlib: {NEEDS['matplotlib'].remedy}.")
    for label, some in (("Skipped", skipped), ("Failed", failed)):
        if some:
            print(f"{label}: {', '.join(some)}.")
    print(f"See {folder / 'results.md'}. All took {time.monotonic() - began:.0f} s.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
