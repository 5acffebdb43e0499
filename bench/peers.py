"""What the benchmarks need beyond a compiler: whether each is here, at which version, and how to get it.

`peers.py VENV` installs them all: Debian's packages, and pip's in that virtual environment.
"""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path


@dataclass(frozen=True)
class Need:
    """It is found by whichever of `header`, `program`, `pip` and `files` it has."""

    name: str
    debian: str = ""
    pip: str = ""
    header: str = ""
    program: str = ""
    files: tuple[Path, ...] = ()
    source: str = ""

    @property
    def remedy(self) -> str:
        if self.debian:
            return f"`apt-get install {self.debian}`, or `make bench-peers`"
        return f"`pip install {self.pip}`, or `make bench-peers`" if self.pip else self.source


def public(name: str, source: str, *files: str) -> Need:
    where = f"put {', '.join(files)} from {source} in a folder, and name that with `DATA=`"
    return Need(
        name,
        files=tuple(Path(os.environ.get("DATA", "")) / file for file in files),
        source=where,
    )


TABLES = [
    "Concrete_Data.csv",
    "airfoil_self_noise.dat",
    "ENB2012_data.csv",
    "yacht_hydrodynamics.data",
    "kin8nm.txt",
]
TABLES += [
    "Folds5x2_pp.csv",
    "abalone.csv",
    "winequality-red.csv",
    "winequality-white.csv",
]
NUMERALS = [f"digits/bangla-numerals/{part}-images.npz" for part in ("training", "testing")]
FASHION = Path(os.environ.get("FASHION", "")) / "train-images-idx3-ubyte.gz"

NEEDS = {
    "fann": Need("FANN", "libfann-dev", header="floatfann.h"),
    "openblas": Need("OpenBLAS", "libopenblas-dev", header="openblas_config.h"),
    "alglib": Need("ALGLIB", "libalglib-dev g++", header="libalglib/ap.h"),
    "clblast": Need("CLBlast", "libclblast-dev", header="clblast_c.h"),
    "opencl": Need("OpenCL", "ocl-icd-opencl-dev pocl-opencl-icd", header="CL/cl.h"),
    "pocl": Need("PoCL", "pocl-opencl-icd", files=(Path("/etc/OpenCL/vendors/pocl.icd"),)),
    "openmpi": Need("Open MPI", "libopenmpi-dev openmpi-bin", program="mpicc.openmpi"),
    "mpich": Need("MPICH", "libmpich-dev mpich", program="mpicc.mpich"),
    "time": Need("GNU time", "time", program="time"),
    "torch": Need("PyTorch", pip="torch"),
    "torch-lm": Need("torch-levenberg-marquardt", pip="torch-levenberg-marquardt"),
    "sklearn": Need("scikit-learn", pip="scikit-learn"),
    "catboost": Need("CatBoost", pip="catboost"),
    "jax-sysid": Need("jax-sysid", pip="jax-sysid"),
    "cffi": Need("cffi", pip="cffi"),
    "narwhals": Need("Narwhals", pip="narwhals"),
    "tqdm": Need("tqdm", pip="tqdm"),
    "backend": Need("scikit-build-core", pip="scikit-build-core"),
    "pandas": Need("pandas", pip="pandas"),
    "matplotlib": Need("Matplotlib", pip="matplotlib"),
    "fashion": Need("Fashion-MNIST", "dataset-fashion-mnist", files=(FASHION,)),
    "tables": public("the public tables", "UCI and DELVE", *(f"tables/{file}" for file in TABLES)),
    "suite": Need(
        "the suites of cases",
        files=tuple(Path(os.environ.get("SUITE", "")) / kind / "cases.csv" for kind in ("tables", "surrogates")),
        source="lay them out as bench/default_fit.py says, and name their folder with `SUITE=`",
    ),
    "laser": public("the laser series", "the Santa Fe competition", "series/laser.txt"),
    "numerals": public("the Bangla numerals", "CMATERdb 3.1.1", *NUMERALS),
    "limits": Need(
        "bench/limits.c",
        files=(Path("bench/limits.c"),),
        source="it is part of the repository",
    ),
}

# Their versions say nothing about a figure.
UNVERSIONED = {"opencl", "time", "fashion"}


def output(*command: str) -> str | None:
    """None if it is absent or fails."""
    try:
        done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    except OSError:
        return None
    return None if done.returncode else done.stdout.strip()


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", "cc"))


def is_here(need: Need) -> bool:
    if need.header:
        language = "c++" if need.debian.endswith("g++") else "c"
        return output(*compiler(), "-M", "-include", need.header, "-x", language, "-") is not None
    return bool(shutil.which(need.program)) if need.program else all(file.exists() for file in need.files)


@cache
def version(key: str) -> str | None:
    """None if it is missing, and empty if it has no version."""
    need = NEEDS[key]
    if need.pip:
        try:
            return metadata.version(need.pip)
        except metadata.PackageNotFoundError:
            return None
    if not is_here(need):
        return None
    if not need.debian or key in UNVERSIONED:
        return ""
    found = output("dpkg-query", "-W", "-f", "${source:Upstream-Version}", need.debian.split()[0])
    return found.split("+")[0] if found else "of unknown version"


def install(venv: Path) -> None:
    packages = [
        *dict.fromkeys(" ".join(need.debian for need in NEEDS.values()).split()),
        "python3-venv",
    ]
    if shutil.which("apt-get"):
        as_root = [] if os.geteuid() == 0 else ["sudo"]
        subprocess.run([*as_root, "apt-get", "update"], check=True)
        subprocess.run(
            [
                *as_root,
                "apt-get",
                "install",
                "-y",
                "--no-install-recommends",
                *packages,
            ],
            check=True,
        )
    else:
        print("There is no apt-get. Install what Debian calls:", *packages)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run(
        [
            venv / "bin/pip",
            "install",
            *(need.pip for need in NEEDS.values() if need.pip),
        ],
        check=True,
    )


if __name__ == "__main__":
    install(Path(sys.argv[1]))
