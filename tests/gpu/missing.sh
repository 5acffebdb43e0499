#!/bin/sh
# Stands for the suites that could not be built. MISSING says what they lack.
. tests/harness.sh

the_toolchain_is_there() { skip_for_tool "${MISSING:-a tool} is missing"; }

run_tests the_toolchain_is_there
