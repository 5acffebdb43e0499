# `make mpi` builds the command line over MPICC's MPI. `make test` tests under each of MPIS that is installed.
MPICC ?= mpicc
MPIS ?= openmpi mpich
export MPIS

CLI_SOURCES := $(wildcard cli/*.c)
MPI_CLI_PARTS := $(CLI_SOURCES) $(wildcard cli/*.h) nntrain.h nntrain_mpi.h

# $(1) is the compiler. GPU_FLAGS and GPU_LIBS add a device's engines.
build_mpi_cli = $(1) $(CFLAGS) -DCLI_MPI $(2) -I. $(CLI_SOURCES) -o $@ $(LDFLAGS) $(3) $(LDLIBS)

.PHONY: mpi
mpi: $(BUILD)/nntrain-mpi$(EXE)

$(BUILD)/nntrain-mpi$(EXE): $(MPI_CLI_PARTS) $(HEADERS)
	@command -v $(firstword $(MPICC)) >/dev/null || { echo "there is no $(MPICC): install Open MPI or MPICH, or set MPICC" && exit 1; }
	@mkdir -p $(@D)
	$(call build_mpi_cli,$(MPICC),$(GPU_FLAGS),$(GPU_LIBS))

# Debian's names for each MPI's own compiler. The suite is built in double, and the command line in float.
$(BUILD)/mpi/%/nntrain-mpi: $(MPI_CLI_PARTS)
	@mkdir -p $(@D)
	$(call build_mpi_cli,mpicc.$*)

$(BUILD)/mpi/%/library.o: tests/mpi/library.c tests/library.c nntrain.h nntrain_mpi.h
	@mkdir -p $(@D)
	mpicc.$* $(CFLAGS) -DNNTRAIN_DOUBLE -I. -c $< -o $@

MPI_SUITE := $(filter-out %/library.c %/patience.c,$(wildcard tests/mpi/*.c)) tests/harness.c
$(BUILD)/mpi/%/ranks: $(MPI_SUITE) $(wildcard tests/*.h tests/support/*.h tests/mpi/*.h) $(BUILD)/mpi/%/library.o
	mpicc.$* $(CFLAGS) -DNNTRAIN_DOUBLE -I. -Isrc -Itests $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(LDLIBS)

$(BUILD)/mpi/patience.so: tests/mpi/patience.c
	@mkdir -p $(@D)
	$(HOST_CC) -O2 -shared -fPIC $< -o $@ -ldl

# A call that names its own SCRIPTS, or that builds for another machine, builds none of this.
SCRIPTS += $(if $(RUNNER)$(EXE),,$(wildcard tests/mpi/test_*.sh))
INSTALLED_MPIS := $(foreach mpi,$(MPIS),$(if $(shell command -v mpicc.$(mpi)),$(mpi)))
ifneq ($(filter tests/mpi/%,$(SCRIPTS)),)
test-programs: $(CLI) $(if $(INSTALLED_MPIS),$(BUILD)/mpi/patience.so)
test-programs: $(foreach mpi,$(INSTALLED_MPIS),$(BUILD)/mpi/$(mpi)/ranks $(BUILD)/mpi/$(mpi)/nntrain-mpi)
endif
