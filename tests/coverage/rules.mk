# `make coverage` runs the float suites, the command line's scripts and the suite of groups under gcov, and reports on src/.
# A stand-in for each header includes the sources, so that lines are counted in their own files.
COVERAGE := $(BUILD)/coverage
GCOV ?= gcov

.PHONY: coverage
coverage:
	@mkdir -p $(COVERAGE)/include
	@for header in nntrain nntrain_mpi; do echo "#include \"$$header.in\"" > $(COVERAGE)/include/$$header.h; done
	@find $(COVERAGE) -name '*.gcda' -exec rm {} +
	@sh tests/coverage/on_one_core.sh $(MAKE) --no-print-directory test BUILD=$(COVERAGE) PRECISIONS=float \
	    CFLAGS='-O1 -fno-inline --coverage -I$(COVERAGE)/include -Isrc' MPIS=$(firstword $(INSTALLED_MPIS) $(MPIS)) \
	    SCRIPTS='$(filter tests/test_cli% tests/mpi/test_ranks.sh,$(SCRIPTS))'
	@$(GCOV) --stdout $$(find $(COVERAGE) -name library.gcda) | \
	    awk -v missed=$(COVERAGE)/uncovered.txt -f tests/coverage/report.awk
