#!/bin/sh
# `make freeze`: writes the stored files, the lists of names and the checksums of the release that nntrain.h names.
set -eu
release=tests/compat/$(sed -n 's/^#define NNT_VERSION "\([0-9]*\.[0-9]*\)\..*/\1/p' nntrain.h)
grep -q '^#define NNT_VERSION "[0-9]*\.[0-9]*\.0"' nntrain.h || { echo "a patch release keeps the files of $release" && exit 1; }
[ -f "$release/stored.c" ] || { echo "there is no $release/stored.c; see tests/compat/README.md" && exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

names() {
    echo "/* What $* declared in this release. Written by \`make freeze\`. */"
    echo '/* clang-format off */'
    awk -f tests/compat/names.awk "$@"
}

names nntrain.h >"$release/names.inc"
names nntrain_mpi.h nntrain_gpu.h >"$release/names_of_companions.inc"
rm -rf "$release/files"
mkdir "$release/files"
for precision in float double; do
    # shellcheck disable=SC2086 # lists of words
    $CC $CFLAGS -I. "$release/stored.c" "$BUILD/$precision/library.o" "$BUILD/$precision/harness.o" -o "$work/stored" $LDLIBS
    "$work/stored" $precision
done
"$work/stored"
sh tests/compat/checksums.sh "$release" >"$work/checksums"
cp "$work/checksums" "$release/checksums"
