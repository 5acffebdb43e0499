#!/bin/sh
# A project outside the checkout gets the library in each way that is offered, and trains a net.
# shellcheck disable=SC2317 # the tests are called by name
# shellcheck source=tests/portable/tools.sh
. tests/portable/tools.sh
version=$(sed -n 's/^#define NNT_VERSION "\(.*\)"/\1/p' nntrain.h)

# Makes `release`, a repository of the working tree's files, and `user`, the project.
prepare() {
    need git tar cc make "$@" || return
    git -C "$project" rev-parse 2>/dev/null || skip 'this is not a git checkout' || return
    mkdir release
    (cd "$project" && git ls-files --cached --others --exclude-standard | tar -cf - -T -) | tar -xf - -C release
    works git -C release init && works git -C release add . || return
    works git -C release -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -m Release
    works git -C release branch -M release
    cp -R "$here/consumer" user && cp "$project/tests/portable/switches.c" user
}

build_and_train() { works cmake -S user -B built "$@" && works cmake --build built && works built/app; }

make_installs_for_pkg_config() {
    prepare pkg-config || return
    works make -C release install CFLAGS=-O0 DESTDIR="$PWD/a stage" PREFIX="$PWD/prefix" || return
    absent prefix
    cp -R "a stage$PWD/prefix" prefix
    for header in nntrain.h nntrain_mpi.h nntrain_gpu.h; do same "$project/$header" prefix/include/$header; done
    works prefix/bin/nntrain --version && has out "$version"
    export PKG_CONFIG_PATH="$PWD/prefix/share/pkgconfig"
    equal "$(pkg-config --modversion nntrain)" "$version"
    # shellcheck disable=SC2046 # a list of flags
    works cc -DNNTRAIN_IMPLEMENTATION user/switches.c -o app $(pkg-config --cflags --libs nntrain) && works ./app
    works make -C release uninstall DESTDIR="$PWD/a stage" PREFIX="$PWD/prefix"
    equal "$(find 'a stage' -type f)" ''
}

# pkg-config escapes its flags for a shell to read, as make's does.
flags_find_the_header() {
    flags=$(PKG_CONFIG_PATH="$1/share/pkgconfig" pkg-config --cflags nntrain)
    works sh -c "cc $flags -fsyntax-only user/switches.c"
}

a_prefix_may_be_relative_or_have_odd_characters() {
    prepare pkg-config || return
    # shellcheck disable=SC2088 # as some shells pass it on
    for prefix in ../near "$PWD/two words" "../R&D's #1|2" '~/at home'; do
        works env HOME="$PWD" make -C release install CFLAGS=-O0 PREFIX="$prefix" || return
        flags_find_the_header "$PWD/${prefix##*/}"
        works env HOME="$PWD" make -C release uninstall PREFIX="$prefix"
        equal "$(find "${prefix##*/}" -type f)" ''
    done
}

cmake_writes_flags_for_paths_with_spaces() {
    prepare cmake pkg-config || return
    works cmake -S release -B building -DNNTRAIN_CLI=OFF -DCMAKE_INSTALL_INCLUDEDIR='our headers' || return
    works cmake --install building --prefix "$PWD/two words" && flags_find_the_header "$PWD/two words"
}

cmake_installs_from_an_archive_for_find_package() {
    prepare cmake mpicc || return
    git -C release archive --prefix=source/ HEAD | tar -xf -
    works cmake -S source -B building -DCMAKE_BUILD_TYPE=None && works cmake --build building || return
    works cmake --install building --prefix "$PWD/first" || return
    mv first prefix && rm -rf source building
    works prefix/bin/nntrain --version && has out "$version"
    cmake -S user -B refused -DCMAKE_PREFIX_PATH="$PWD/prefix" -DWANTED=99 >refusal 2>&1
    equal $? 1
    has refusal "version: $version"
    build_and_train -DCMAKE_PREFIX_PATH="$PWD/prefix" -DWANTED=1.0 -DCOMPONENTS='mpi;opencl'
}

fetch_content_brings_the_headers_alone() {
    prepare cmake || return
    build_and_train -DREPOSITORY="file://$PWD/release"
    absent built/_deps/nntrain-build/nntrain
}

run_tests make_installs_for_pkg_config cmake_installs_from_an_archive_for_find_package \
    fetch_content_brings_the_headers_alone a_prefix_may_be_relative_or_have_odd_characters \
    cmake_writes_flags_for_paths_with_spaces
