#!/bin/sh
# Runs pytest on the package that rules.mk has installed.
. tests/harness.sh

the_package_passes_pytest() {
    BUILD=$(dirname "$program")
    [ -f "$BUILD/python/installed" ] || skip_for_tool "PYTHON lacks the packages of tests/python/requirements.txt" || return
    export BUILD PYTHONPATH="$BUILD/python/site" PYTHONDONTWRITEBYTECODE=1
    "${PYTHON:-python3}" -m pytest -q -rs -p no:cacheprovider "$project/tests/python" >out 2>&1
    status=$?
    check "$(tail -n 100 out)" test $status -eq 0
}

run_tests the_package_passes_pytest
