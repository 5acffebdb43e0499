# shellcheck shell=sh
# What the tests of this folder add to the harness.
# shellcheck source=tests/harness.sh
. tests/harness.sh
here=$project/tests/portable
strict='-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror'

# A make that a test starts is a user's own, and no child of the one that runs the tests.
unset MAKEFLAGS MAKELEVEL MFLAGS

# For `need TOOL... || return`.
need() {
    for tool; do command -v "$tool" >/dev/null || skip_for_tool "$tool is missing" || return; done
}

# The command succeeds. What it wrote is left in `out`.
works() {
    "$@" >out 2>&1
    status=$?
    check "$* gave status $status: $(head -n 30 out)" test $status -eq 0
    return $status
}

# compile COMPILER ARGUMENTS...: with every warning an error.
compile() {
    # shellcheck disable=SC2086 # a list of flags
    works "$@" $strict -I"$project"
}

# Builds travel.c for this machine, once, and has it write its files in the present folder.
write_host_files() {
    [ -x "$scratch/travel" ] || compile cc -I"$project/tests" "$here/travel.c" "$project/tests/harness.c" \
        "$project/tests/library.c" -o "$scratch/travel" -lm -pthread || return
    works env TEST= "$scratch/travel" write
}
