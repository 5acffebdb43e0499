# The suites of nntrain_gpu.h, which run on every device that they find.
include gpu.mk

GPU_SUITES := $(basename $(notdir $(wildcard tests/gpu/test_*.c)))

# $(1) is the folder, $(2) the switch.
define gpu_precision
$(BUILD)/gpu/$(1)/%.o: tests/gpu/%.c $(wildcard tests/*.h tests/gpu/*.h) nntrain.h nntrain_gpu.h
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $(2) $$(DEVICE_FLAGS) -I. -Isrc -Itests -c $$< -o $$@
$(BUILD)/gpu/$(1)/test_%$(EXE): $(BUILD)/gpu/$(1)/test_%.o $(BUILD)/$(1)/harness.o $(BUILD)/gpu/$(1)/library.o
	$$(CC) $$(CFLAGS) $$^ -o $$@ $$(LDFLAGS) $$(DEVICE_LIBS) $$(LDLIBS)
endef
$(eval $(call gpu_precision,float,))
$(eval $(call gpu_precision,double,-DNNTRAIN_DOUBLE))

$(BUILD)/mpi/gpu/nntrain-mpi: $(wildcard examples/cli/*.[ch]) $(HEADERS)
	@mkdir -p $(@D)
	$(call build_mpi_cli,mpicc.openmpi,-DNNTRAIN_OPENCL,$(OPENCL))

include tests/gpu/double/rules.mk

# `make test` takes in the suites on this machine's devices, unless it names its own SCRIPTS or builds for another.
GPU_PROGRAMS := $(foreach folder,$(PRECISIONS),$(GPU_SUITES:%=$(BUILD)/gpu/$(folder)/%))
SCRIPTS += $(if $(RUNNER)$(EXE),,tests/gpu/test_cli.sh)
ifneq ($(and $(filter tests/gpu/%,$(SCRIPTS)),$(OPENCL)$(CUDA)),)
PROGRAMS += $(GPU_PROGRAMS)
test-programs: $(BUILD)/nntrain-gpu $(if $(and $(OPENCL),$(shell command -v mpicc.openmpi)),$(BUILD)/mpi/gpu/nntrain-mpi)
endif

.PHONY: test-devices gpu-check
test-devices: $(if $(OPENCL)$(CUDA),$(GPU_PROGRAMS),tests/gpu/missing.sh)
	@MISSING='OpenCL or CUDA' $(RUN_GPU_SUITES) $^

gpu-check: $(foreach folder,float double,$(BUILD)/gpu/$(folder)/test_operations $(BUILD)/gpu/$(folder)/test_training)
gpu-check: $(BUILD)/bench/gpu-training $(BUILD)/bench/gpu-online
	@BUILD='$(BUILD)' PYTHON='$(PYTHON)' sh tests/gpu/check.sh
