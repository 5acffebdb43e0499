# shellcheck shell=sh
# What the scripts of this release and later ones share. Each works in a copy of files/, and its arguments are the words
# that start the program.
# shellcheck disable=SC2086 # lists of words
set -uf
here=$PWD/tests/compat/1.0
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
cp -R "$here/files/." "$scratch" && cd "$scratch" || exit 1
passed=0 failed=0 count=0
while [ $# -gt 0 ]; do
    count=$((count + 1))
    eval "word$count=\$1"
    shift
    starter="${starter:-} \"\$word$count\""
done

fail() {
    broken=1
    echo "FAIL $current: $1 (after: nntrain $call)"
}

# exits STATUS ARGUMENTS...: leaves what it wrote in `out` and `err`.
exits() {
    wanted=$1
    shift
    call=$*
    eval "$starter \"\$@\"" >raw 2>err
    status=$?
    LC_ALL=C tr -d '\r' <raw >out
    [ $status -eq "$wanted" ] || fail "the status is $status, not $wanted: $(head -n 5 err)"
}

nntrain() { exits 0 "$@"; }
has() { LC_ALL=C grep -qE -e "$2" "$1" || fail "$1 does not match '$2': $(head -n 3 "$1")"; }
has_lines() { [ "$(grep -c '' "$1")" -eq "$2" ] || fail "$1 does not have $2 lines"; }
flatten() { LC_ALL=C awk -f "$here/json.awk" out >flat || fail "that is not JSON"; }
json() { nntrain "$@" --json && flatten; }

# keys PREFIX KEY:WHAT...: WHAT is a pattern for the whole value, or number, text or flag; =number is that word.
keys() {
    prefix=$1
    shift
    for key; do
        case ${key#*:} in
        number) what='-?[0-9][-+.e0-9]*' ;;
        text) what='.*[[:alpha:]].*' ;;
        flag) what='true|false' ;;
        =number) what=number ;;
        *) what=${key#*:} ;;
        esac
        LC_ALL=C grep -qE "^$prefix${key%%:*} ($what)\$" flat || fail "there is no $prefix$key"
    done
}

run_tests() {
    for current; do
        broken=0
        $current
        failed=$((failed + broken)) passed=$((passed + 1 - broken))
    done
    echo "$passed passed, $failed failed, 0 skipped"
    [ $failed -eq 0 ]
}
