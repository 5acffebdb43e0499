# The suites of nntrain_gpu.h, which run on every device that they find.
include gpu.mk

GPU_SUITES := $(basename $(notdir $(wildcard tests/gpu/test_*.c)))

# $(1) is the folder, $(2) the switch.
define gpu_precision
$(BUILD)/gpu/$(1)/%.o: tests/gpu/%.c $(wildcard tests/*.h tests/support/*.h tests/gpu/*.h) nntrain.h nntrain_gpu.h
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $(2) $$(DEVICE_FLAGS) -I. -Isrc -Itests -c $$< -o $$@
$(BUILD)/gpu/$(1)/test_%$(EXE): $(BUILD)/gpu/$(1)/test_%.o $(BUILD)/$(1)/harness.o $(BUILD)/gpu/$(1)/library.o
	$$(CC) $$(CFLAGS) $$^ -o $$@ $$(LDFLAGS) $$(DEVICE_LIBS) $$(LDLIBS)
endef
$(BUILD)/gpu/%/test_stand_ins$(EXE): LDLIBS += -ldl
$(eval $(call gpu_precision,float,))
$(eval $(call gpu_precision,double,-DNNTRAIN_DOUBLE))

# All three headers in one object, for the programs whose ranks have devices.
RANKS_LIBRARY := $(BUILD)/mpi/gpu/library.o
RANKS_TOOLS := $(and $(OPENCL),$(shell command -v mpicc.openmpi))
RANKS_CC = mpicc.openmpi $(CFLAGS) -DCLI_MPI -DNNTRAIN_OPENCL -I.
LINK_RANKS = $(RANKS_CC) $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(OPENCL) $(LDLIBS)

$(RANKS_LIBRARY): cli/library.c $(HEADERS)
	@mkdir -p $(@D)
	$(RANKS_CC) -c $< -o $@

$(BUILD)/mpi/gpu/nntrain-mpi: $(filter-out %/library.c,$(wildcard cli/*.[ch])) $(RANKS_LIBRARY)
	$(LINK_RANKS)

$(BUILD)/mpi/gpu/combinations: tests/gpu/ranks.c tests/harness.c $(wildcard tests/*.h tests/support/*.h) $(RANKS_LIBRARY)
	$(LINK_RANKS) -Itests -Isrc

$(BUILD)/mpi/gpu/compat-%: tests/compat/%/companions.c $(wildcard tests/compat/*/*.h tests/compat/*/*.inc) $(RANKS_LIBRARY)
	$(LINK_RANKS)

RANKS_PROGRAMS := $(BUILD)/mpi/gpu/nntrain-mpi $(BUILD)/mpi/gpu/combinations
RANKS_PROGRAMS += $(patsubst tests/compat/%/companions.c,$(BUILD)/mpi/gpu/compat-%,$(wildcard tests/compat/*/companions.c))

include tests/gpu/double/rules.mk

# `make test` takes in the suites on this machine's devices, unless it names its own SCRIPTS or builds for another.
GPU_PROGRAMS := $(foreach folder,$(PRECISIONS),$(GPU_SUITES:%=$(BUILD)/gpu/$(folder)/%))
SCRIPTS += $(if $(RUNNER)$(EXE),,tests/gpu/test_cli.sh)
ifneq ($(and $(filter tests/gpu/%,$(SCRIPTS)),$(OPENCL)$(CUDA)),)
PROGRAMS += $(GPU_PROGRAMS)
test-programs: $(BUILD)/nntrain-gpu $(if $(RANKS_TOOLS),$(RANKS_PROGRAMS))
endif

.PHONY: test-devices gpu-check
test-devices: $(if $(OPENCL)$(CUDA),$(GPU_PROGRAMS),tests/gpu/missing.sh)
	@MISSING='OpenCL or CUDA' $(RUN_GPU_SUITES) $^

gpu-check: $(foreach folder,float double,$(addprefix $(BUILD)/gpu/$(folder)/test_,operations training population))
gpu-check: $(BUILD)/bench/gpu-training $(BUILD)/bench/gpu-online
	@BUILD='$(BUILD)' PYTHON='$(PYTHON)' sh tests/gpu/check.sh
