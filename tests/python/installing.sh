#!/bin/sh
# Installs the Python package as users do, in a clean environment. It needs a package index, so `make test` leaves it out.
. tests/harness.sh

python=$scratch/venv/bin/python
export SKBUILD_CMAKE_BUILD_TYPE=None # it compiles sooner unoptimised
"${PYTHON:-python3}" -m venv "$scratch/venv"

fit='import nntrain, numpy
X = numpy.random.default_rng(0).uniform(size=(60, 2))
def fit(comm=None, **options):
    model = nntrain.Regressor(algorithm="lm", hidden=3, epochs=30, **options).fit(X, X[:, 0] * X[:, 1], comm=comm)
    assert model.score(X, X[:, 0] * X[:, 1]) > 0.99
    return model.summary_'

a_git_url_brings_the_package_and_the_command() {
    mkdir copy
    (cd "$project" && cp -R pyproject.toml README.md LICENSE nntrain*.h python cli cmake "$OLDPWD/copy")
    (cd copy && git init -q && git add . && git -c user.name=nntrain -c user.email= commit -qm Copy)
    check "pip fails" "$python" -m pip install -q "git+file://$PWD/copy"
    check "the fit fails" "$python" -c "$fit
fit()"
    volumes 50 1 >a.csv
    check "the command fails" "$scratch/venv/bin/nntrain" train a.csv --algorithm lm --epochs 2 --quiet
}

a_wheel_serves_any_python_and_takes_the_build_options() {
    command -v mpicc.openmpi >/dev/null || skip_for_tool "Open MPI is not installed" || return
    check "pip fails" "$python" -m pip wheel -q --no-deps "$project" -Ccmake.define.NNTRAIN_OPENCL=ON \
        -Ccmake.define.NNTRAIN_MPI=ON -Ccmake.define.MPI_C_COMPILER=mpicc.openmpi
    check "pip fails" "$python" -m pip install -q --force-reinstall --no-deps nntrain-*-py3-none-*.whl mpi4py
    check "the fit on a device fails" "$python" -c "$fit
assert fit(device='opencl')['device'].startswith('opencl')"
    check "the fit over ranks fails" env MPI4PY_MPIABI=openmpi timeout 300 mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 "$python" -c "$fit
from mpi4py import MPI
assert fit(MPI.COMM_WORLD)['ranks'] == 2"
}

run_tests a_git_url_brings_the_package_and_the_command a_wheel_serves_any_python_and_takes_the_build_options
