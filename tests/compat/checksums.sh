#!/bin/sh
# Prints the checksum, size and name of every file in a release's folder, apart from the list of them.
cd "$1" && find . -type f ! -name checksums | LC_ALL=C sort | xargs cksum
