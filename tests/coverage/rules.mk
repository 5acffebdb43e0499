# `make coverage` runs the float suites, the command line's scripts, the suite of groups and those of devices under gcov.
# A stand-in for a header includes the sources, so that lines are counted in their own files. The device engine needs its
# kernels packed, so it counts as one file.
COVERAGE := $(BUILD)/coverage
GCOV ?= gcov
MAKE_COVERED = NNTRAIN_CAPS=0 sh tests/coverage/on_one_core.sh $(MAKE) --no-print-directory BUILD=$(COVERAGE) \
    PRECISIONS=float CFLAGS='-O1 -fno-inline --coverage -I$(COVERAGE)/include -Isrc'

.PHONY: coverage
coverage:
	@mkdir -p $(COVERAGE)/include
	@for header in nntrain nntrain_mpi; do echo "#include \"$$header.in\"" > $(COVERAGE)/include/$$header.h; done
	@find $(COVERAGE) -name '*.gcda' -exec rm {} +
	@$(MAKE_COVERED) test MPIS=$(firstword $(INSTALLED_MPIS) $(MPIS)) \
	    SCRIPTS='$(filter tests/cli/% tests/compat/% tests/mpi/test_ranks.sh,$(SCRIPTS))'
	@$(MAKE_COVERED) test-devices test-cuda-double
	@$(GCOV) --stdout $$(find $(COVERAGE) -name library.gcda) | \
	    awk -v missed=$(COVERAGE)/uncovered.txt -f tests/coverage/report.awk
