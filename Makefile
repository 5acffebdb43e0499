# `make` builds the command line, and `make samples` also writes data to try it on. docs/contributing.md lists the rest.
CFLAGS ?= -O2
LDLIBS ?= -lm -pthread
BUILD ?= build

# To build for another machine: CC compiles for it, its programs' names end in EXE, and RUNNER starts them here.
HOST_CC ?= cc
EXE ?=
RUNNER ?=

# Set these to run part of the tests, as in `make test SUITES=test_number SCRIPTS= PRECISIONS=float`.
SUITE_FOLDERS := $(wildcard tests/unit/*) tests/robustness tests/compat
SUITES := $(basename $(notdir $(wildcard $(SUITE_FOLDERS:%=%/test_*.c))))
SCRIPTS := $(wildcard $(foreach folder,cli compat examples fann source,tests/$(folder)/test_*.sh))
PRECISIONS := float double

SOURCES := $(wildcard src/*.* src/*/*.* src/*/*/*.*) LICENSE
HEADERS := $(patsubst src/%.in,%.h,$(wildcard src/*.in))
CLI := $(BUILD)/nntrain$(EXE)
PROGRAMS := $(foreach folder,$(PRECISIONS),$(SUITES:%=$(BUILD)/$(folder)/%$(EXE)))
PROGRAMS += $(if $(filter tests/cli/% tests/compat/%,$(SCRIPTS)),$(CLI))

.PHONY: all samples demo pack test-programs test clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(CLI)

$(CLI): $(filter-out %/library.c,$(wildcard cli/*.[ch])) $(BUILD)/library.o
	$(CC) $(CFLAGS) -I. $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(LDLIBS)

$(BUILD)/library.o: cli/library.c nntrain.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -I. -c $< -o $@

samples: $(CLI) $(BUILD)/write-samples
	@mkdir -p samples
	cd samples && '$(abspath $(BUILD)/write-samples)'

$(BUILD)/write-samples: examples/samples.c
	@mkdir -p $(@D)
	$(HOST_CC) -O1 $< -o $@ -lm

demo: $(BUILD)/demo$(EXE)
	@$(RUNNER) $<

$(BUILD)/demo$(EXE): examples/demo.c nntrain.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -I. $< -o $@ $(LDFLAGS) $(LDLIBS)

# A fresh clone's file times say nothing, so a header is replaced only where its bytes would change.
renew = cmp -s $(BUILD)/packed/$(1) $(1) || { echo "cp $(BUILD)/packed/$(1) $(1)" && cp $(BUILD)/packed/$(1) $(1); }

pack: $(HEADERS:%=$(BUILD)/packed/%)
	@for header in $(HEADERS); do $(call renew,$$header) || exit; done

$(HEADERS): %.h: $(BUILD)/packed/%.h
	@$(call renew,$@)

# On Windows the packer's lines end in carriage returns.
$(BUILD)/packed/%.h: $(SOURCES) $(BUILD)/pack
	@mkdir -p $(@D)
	$(BUILD)/pack src $*.in $(if $(filter nntrain,$*),,nntrain.in) > $@.raw
	@tr -d '\r' < $@.raw > $@ && rm $@.raw

$(BUILD)/pack: tools/pack.c
	@mkdir -p $(@D)
	$(HOST_CC) -O1 $< -o $@

# Every suite is built twice: $(1) is the folder of the build, $(2) the switch, $(3) the folder of the sources.
define precision
$(BUILD)/$(1)/%.o: $(3)/%.c $(TEST_HEADERS) nntrain.h
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $(2) -I. -Isrc -Itests -c $$< -o $$@
$(BUILD)/$(1)/test_%$(EXE): $(BUILD)/$(1)/test_%.o $(BUILD)/$(1)/harness.o $(BUILD)/$(1)/library.o
	$$(CC) $$(CFLAGS) $$^ -o $$@ $$(LDFLAGS) $$(LDLIBS)
endef
TEST_HEADERS := $(wildcard tests/*.h tests/support/*.h)
$(foreach folder,tests $(SUITE_FOLDERS),$(eval $(call precision,float,,$(folder))))
$(foreach folder,tests $(SUITE_FOLDERS),$(eval $(call precision,double,-DNNTRAIN_DOUBLE,$(folder))))

# The manual's examples run on the programs that the other suites build.
MANUAL_TEST := tests/manual/test_manual.sh
SCRIPTS += $(if $(RUNNER)$(EXE),,$(MANUAL_TEST))

# The parts of the companion headers and of the front ends add to PROGRAMS and SCRIPTS.
-include $(wildcard tests/*/rules.mk)

ifneq ($(filter $(MANUAL_TEST),$(SCRIPTS)),)
test-programs: $(CLI) $(if $(OPENCL),$(BUILD)/nntrain-gpu)
test-programs: $(foreach mpi,$(firstword $(INSTALLED_MPIS)),$(BUILD)/mpi/$(mpi)/nntrain-mpi $(BUILD)/mpi/patience.so)
endif

test-programs: $(PROGRAMS) nntrain.h

test: test-programs
	@BUILD='$(BUILD)' CC='$(CC)' EXE='$(EXE)' RUNNER='$(RUNNER)' \
	    sh tests/run.sh $(filter-out $(CLI),$(PROGRAMS)) $(SCRIPTS)

clean:
	rm -rf $(BUILD)

include install.mk
-include bench/bench.mk
