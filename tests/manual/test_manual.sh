#!/bin/sh
# Runs the fenced blocks of README.md and docs/*.md, and checks the names and links in their prose.
# docs/contributing.md has the rules for a block. TEST=mpi runs one page.
. tests/harness.sh

here=$project/tests/manual
built=$(dirname "$program")
python=${PYTHON:-python3}
pages=$(ls README.md CHANGELOG.md docs/*.md)
unset MAKEFLAGS MAKELEVEL MFLAGS
export PYTHONPATH="$built/python/site"

MANUAL_MPI=''
for mpi in ${MPIS:-openmpi mpich}; do
    if [ -z "$MANUAL_MPI" ] && command -v "mpicc.$mpi" >/dev/null && command -v "mpirun.$mpi" >/dev/null; then MANUAL_MPI=$mpi; fi
done
export MANUAL_MPI MANUAL_CC="${CC:-cc}" MANUAL_LIBRARY="$built/library.o" MANUAL_PATIENCE="$built/mpi/patience.so"
export MANUAL_TARGETS="$scratch/targets" XDG_CACHE_HOME="${XDG_CACHE_HOME:-$HOME/.cache}"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# ---- Running a page ----

# Makes `clone`, which is the project after `make`, `make mpi` and `make gpu`.
make_clone() {
    clone=$PWD/clone
    mkdir -p "$clone/build" home
    for entry in "$project"/*; do
        case ${entry##*/} in build | samples) ;; *) ln -s "$entry" "$clone" ;; esac
    done
    ln -s "$program" "$built/nntrain-gpu" "$built/mpi/$MANUAL_MPI/nntrain-mpi" "$clone/build"
    if [ -e "$scratch/write-samples" ]; then cp "$scratch/write-samples" "$clone/build"; fi
}

# in_shell FOLDER SCRIPT: its output goes to `out`.
in_shell() {
    (home=$PWD/home && cd "$1" && HOME=$home PATH=$clone/build:$PATH sh -ec ". \"\$0\"; $2" "$here/tools.sh") \
        >out 2>&1 </dev/null
}

make_samples() {
    [ -d "$clone/samples" ] || in_shell "$clone" 'make samples' || complain "make samples fails: $(cat out)"
    cp "$clone/build/write-samples" "$scratch"
}

# ended STATUS WANTED
ended() {
    check "$where ends with the status $1, not $2: $(tail -n 20 out)" test "$1" -eq "$2"
    ran=yes
}

has_device() { "$built/nntrain-gpu" devices 2>/dev/null | grep -q "^$1:0"; }

run_shell() {
    script=$(cat "$block") wanted=0
    case $word in
    '') ;;
    fails) wanted=1 ;;
    *) complain "$where: a shell block cannot be '$word'" ;;
    esac
    for name in $unused; do
        case $script in *"$name"*) unused=$(echo "$unused" | grep -vxF "$name") ;; esac
    done

    case $script in *mpirun* | *mpicc* | *sbatch*)
        [ -n "$MANUAL_MPI" ] || skip_for_tool "no MPI is installed" || return
        ;;
    esac
    case $script in *pkg-config*)
        command -v pkg-config >/dev/null || skip_for_tool "pkg-config is not installed" || return
        ;;
    esac
    case $script in *'--device cuda'*)
        if ! has_device cuda; then
            script=$(echo "$script" | sed 's/--device cuda/--device opencl/')
            echo "NOTE $where: there is no CUDA card, so OpenCL stands in"
        fi
        ;;
    esac
    case $script in *opencl* | *OpenCL* | *'nntrain-gpu devices'*)
        has_device opencl || skip_for_tool "there is no OpenCL device" || return
        ;;
    esac

    folder=$clone/samples
    case $script in
    'make -C'*) make_samples ;;
    make* | sbatch*) folder=$clone ;;
    *) make_samples ;;
    esac
    in_shell "$folder" "$script"
    ended $? $wanted
}

# A program that has a name is left for a later block to build. A fragment gets samples of its own.
run_c() {
    make_samples
    if [ -n "$word" ]; then
        cp "$block" "$clone/samples/$word"
        unused=$(printf '%s\n%s' "$unused" "$word")
        return
    fi
    mkdir "$clone/$number"
    in_shell "$clone/$number" "../build/write-samples
        cc -std=c99 -I.. -DFRAGMENT='\"$block\"' '$here/frame.c' -Wno-unused-variable -lm -o fragment; ./fragment"
    ended $? 0
}

run_python() {
    "$python" -c "$(grep -E '^(import|from) ' "$block")" 2>/dev/null ||
        skip_for_tool "$python lacks a module of $where; PYTHON names another" || return
    make_samples
    in_shell "$clone/samples" "HOME='$HOME' '$python' '$block'"
    ended $? 0
}

run_octave() {
    [ "$word" = octave ] || return 0
    command -v mkoctfile >/dev/null || skip_for_tool "Octave's mkoctfile is not installed" || return
    octave-cli --no-init-file --no-history --path "$project/matlab" --path "$built/octave" --eval "$(cat "$block")" >out 2>&1
    ended $? 0
}

compare_output() {
    case $ran:$word in
    skipped:*) ;;
    yes: | yes:roughly) check "$where shows other output than: $(cat out)" awk -v roughly="$word" -f "$here/shown.awk" "$block" out ;;
    *) complain "$where: this output follows nothing that ran, or has an unknown word" ;;
    esac
}

split_page() {
    mkdir -p blocks
    check "$1 cannot be read" awk -v folder="$PWD/blocks" -f "$here/blocks.awk" "$1" >blocks/list
}

run_blocks() {
    split_page "$1"
    make_clone
    unused='' ran=no
    while read -r number language word <&3; do
        block=$PWD/blocks/$number where=${1#"$project"/}:$number
        case $language in
        sh) ran=skipped && run_shell ;;
        c) ran=no && run_c ;;
        python) ran=skipped && run_python ;;
        output) compare_output ;;
        matlab) ran=no && run_octave ;;
        text | math) ran=no ;;
        *) complain "$where: there is no way to run a block that is $language" ;;
        esac
    done 3<blocks/list
    for name in $unused; do complain "$1: no later block builds $name"; done
}

# ---- Checking its prose ----

# The public names, and the command line's flags.
list_names() {
    for header in nntrain nntrain_mpi nntrain_gpu; do
        sed '/^#if defined(NNTRAIN_IMPLEMENTATION)/q' "$project/$header.h"
    done | words_of 'nnt_[a-z0-9_]*|NNT_[A-Z0-9_]*'
    (cd "$project" && find .ci Makefile CMakeLists.txt ./*.mk bench src tests -type f ! -path 'tests/manual/*' -exec cat {} +) |
        words_of 'NNTRAIN_[A-Z0-9_]*'
    for command in '' train predict eval forecast linearize info export devices; do
        "$program" ${command:+"$command"} --help
    done | words_of '--[a-z][a-z0-9-]*'

    # Those of other tools: Open MPI, the linker, pkg-config, CMake and .ci/run.
    printf '%s\n' --allow-run-as-root --oversubscribe --host --bind-to --map-by --gc-sections --cflags --libs --build \
        --install --list
}

words_of() { LC_ALL=C tr -c 'A-Za-z0-9_-' '\n' | LC_ALL=C grep -xE -e "$1" | sort -u; }

check_spans() {
    for name in $(words_of '(--[a-z]|nnt_[a-z]|NNT_[A-Z]|NNTRAIN_[A-Z])[A-Za-z0-9_-]*' <blocks/spans); do
        check "$1 names $name, which does not exist" grep -qxF -e "$name" "$scratch/names"
    done
    sed -n 's/^make \(-C \.\. \)\{0,1\}\([a-z][a-z0-9-]*\)\( .*\)\{0,1\}$/\2/p' blocks/spans | sort -u >targets
    while read -r target; do
        check "$1 names make $target, which does not exist" grep -qxF -e "$target" "$MANUAL_TARGETS"
    done <targets
    tr ' ' '\n' <blocks/spans | grep -E '^(\.ci|bench|docs|examples|src|tests|tools)/[A-Za-z0-9_./-]*$' | sort -u >paths
    while read -r path; do check "$1 names $path, which does not exist" test -e "$project/$path"; done <paths
}

list_targets() {
    (cd "$project" && make -pq BUILD="$scratch/unbuilt" clean 2>/dev/null) | sed -n 's/^\([a-z][a-z0-9-]*\):\( .*\)\{0,1\}$/\1/p'
}

# As GitHub makes them from the headings.
anchors() { sed -n 's/^##* //p' "$1" | LC_ALL=C tr 'A-Z ' 'a-z-' | LC_ALL=C tr -cd 'a-z0-9_\n-'; }

check_links() {
    grep -o '](\([^):]*\))' "$1" | sed 's/^](//; s/)$//' >links
    while IFS='#' read -r path anchor; do
        file=${path:+${1%/*}/$path}
        check "$1 links to $path, which does not exist" test -e "${file:=$1}"
        if [ -n "$anchor" ] && [ -e "$file" ]; then
            anchors "$file" >headings
            check "$1 links to $path#$anchor, which does not exist" grep -qxF -e "$anchor" headings
        fi
    done <links
}

check_page() {
    run_blocks "$1"
    check_spans "$1"
    check_links "$1"
}

# ---- Tests ----

the_readme_links_to_every_page() {
    for page in $pages; do
        if [ "$page" != README.md ]; then has "$project/README.md" "($page"; fi
    done
}

# Two epochs show that a call is right.
the_examples_of_the_help_run() {
    make_clone
    make_samples
    for command in '' train predict eval forecast info export; do
        "$program" ${command:+"$command"} --help | sed -n '/^Examples:/,/^$/s/^  //p'
    done | sed 's/^nntrain train .*/& --epochs 2/' >examples
    between "$(lines examples)" 15 50
    where='an example of --help'
    in_shell "$clone/samples" "set -x; $(cat examples)"
    ended $? 0
}

note_keys() {
    nntrain "$@" --json
    parse_json
    cut -d ' ' -f 1 flat | words_of '[a-z][a-z0-9_]*' >>keys
}

every_json_key_is_listed() {
    volumes 60 1 >a.csv
    fruit 60 1 >b.csv
    generate 28 1 day,y 'printf "2020-01-%02d,%g\n", i, uniform()' >c.csv
    for name in a b c; do
        note_keys train $name.csv --algorithm lm --epochs 2 -o $name.nnt
        note_keys info $name.csv
        note_keys info $name.nnt
        note_keys eval $name.nnt $name.csv
        note_keys predict $name.nnt $name.csv
    done
    note_keys train a.csv --epochs 2 --test-rows 51: --folds 2 --importance
    note_keys forecast c.nnt c.csv --steps 2
    sort -u keys >distinct
    between "$(lines distinct)" 60 200
    while read -r key; do
        check "the manual lacks the key $key" contains "$project/docs/command-line.md" "\`$key\`"
    done <distinct
}

# faulty PART TEXT: a page of this text, with ~ for each backtick, fails with a message that contains PART.
faulty() {
    faults=$((faults + 1))
    mkdir "$faults"
    printf '%b\n' "$2" | tr '~' '\140' >"$faults/page.md"
    (cd "$faults" && check_page "$PWD/page.md") >said
    has said "$1"
}

faulty_pages_fail() {
    faults=0
    faulty 'block that is unnamed' '~~~\nnntrain\n~~~'
    faulty 'block that is ruby' '~~~ruby\nputs 1\n~~~'
    faulty 'block that is indented' 'Run:\n\n    nntrain'
    faulty 'block that is unclosed' '~~~text\nnntrain'
    faulty 'status 2, not 0' '~~~sh\nnntrain fit concrete.csv\ntrue\n~~~'
    faulty 'status 0, not 1' '~~~sh fails\ntrue\n~~~'
    faulty 'no target absent' '~~~sh\nmake absent\n~~~'
    faulty 'cannot open absent.csv' '~~~c\nnnt_data_load("absent.csv", NULL, &err);\n~~~'
    faulty 'no later block builds app.c' '~~~c app.c\nint main(void) {}\n~~~'
    faulty 'other output' '~~~sh\necho 1.0\n~~~\n~~~output\n1.1\n~~~'
    faulty 'other output' '~~~sh\necho 1.0\n~~~\n~~~output roughly\n1.5\n~~~'
    faulty 'other output' '~~~sh\necho 1; echo 2\n~~~\n~~~output\n...\n1\n~~~'
    faulty 'follows nothing' '~~~output\n1\n~~~'
    for span in --epoch nnt_train NNT_ON NNTRAIN_ABSENT 'make absent' src/absent.c; do faulty "names $span," "~$span~"; done
    faulty 'links to absent.md' '[a](absent.md)'
    faulty 'links to #absent' '[a](#absent)'
}

list_names >"$scratch/names"
list_targets >"$MANUAL_TARGETS"
tests=''
for page in $pages; do
    name=page_$(basename "$page" .md | tr -c 'A-Za-z0-9\n' _)
    eval "$name() { check_page \"\$project/$page\"; }"
    tests="$tests $name"
done

# shellcheck disable=SC2086 # a list
run_tests $tests the_readme_links_to_every_page the_examples_of_the_help_run every_json_key_is_listed faulty_pages_fail
