# What can be proved of the device engine without a GPU. This follows tests/gpu/rules.mk, and uses its variables.
.PHONY: test-cuda-double test-nvrtc test-cuda-toolkit test-oclgrind

RUN_GPU_SUITES = BUILD='$(BUILD)' CC='$(CC)' CXX='$(CXX)' CUDA='$(CUDA)' CUDA_LIBS='$(CUDA_LIBS)' OPENCL='$(OPENCL)' \
    sh tests/run.sh
TEST_HEADERS := $(wildcard tests/*.h tests/support/*.h tests/gpu/*.h tests/gpu/double/*.h) nntrain.h nntrain_gpu.h

# ---- The CUDA driver against the test double ----

DOUBLE := $(BUILD)/cuda-double
DOUBLE_OBJECTS := $(patsubst %,$(DOUBLE)/%.o,algebra fibers kernels machine memory nvrtc streams)
DOUBLE_SUITES := $(basename $(notdir $(shell grep -l on_every_device tests/gpu/test_*.c)))
DOUBLE_PROGRAMS := $(DOUBLE)/float/test_double $(DOUBLE)/float/test_driver $(DOUBLE)/float/test_combinations
DOUBLE_PROGRAMS += $(foreach folder,$(PRECISIONS),$(DOUBLE_SUITES:%=$(DOUBLE)/$(folder)/%))
DOUBLE_TOOLS := $(and $(CUDA),$(wildcard $(shell $(CC) -print-file-name=libopenblas.so)),$(shell command -v $(CXX)))

$(DOUBLE_OBJECTS): $(DOUBLE)/%.o: tests/gpu/double/%.c $(wildcard tests/gpu/double/*.h tests/gpu/double/*.inc)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CUDA_FLAGS) -DDOUBLE_CXX='"$(CXX)"' -DDOUBLE_CACHE='"$(abspath $(DOUBLE))/kernels"' \
	    -DDOUBLE_PRELUDE='"$(abspath tests/gpu/double/prelude.hpp)"' -c $< -o $@

$(DOUBLE)/kernels/emptied: tests/gpu/double/prelude.hpp tests/gpu/double/launch.h tests/gpu/double/nvrtc.c
	@rm -rf $(@D) && mkdir -p $(@D) && touch $@

# $(1) is the folder, $(2) the switch. These programs have no OpenCL, so the double's is the only device that they find.
define double_precision
$(DOUBLE)/$(1)/%.o: tests/gpu/%.c $(TEST_HEADERS)
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $(2) $$(CUDA_FLAGS) -I. -Isrc -Itests -c $$< -o $$@
$(DOUBLE)/$(1)/%.o: tests/gpu/double/%.c $(TEST_HEADERS)
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $(2) $$(CUDA_FLAGS) -I. -Isrc -Itests -c $$< -o $$@
$(DOUBLE)/$(1)/test_%: $(DOUBLE)/$(1)/test_%.o $(BUILD)/$(1)/harness.o $(DOUBLE)/$(1)/library.o $(DOUBLE_OBJECTS) \
    | $(DOUBLE)/kernels/emptied
	$$(CC) $$(CFLAGS) $$^ -o $$@ $$(LDFLAGS) -lopenblas -ldl $$(LDLIBS)
$(BUILD)/gpu/$(1)/test_%.o: tests/gpu/toolkit/test_%.c $(TEST_HEADERS)
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $(2) $$(DEVICE_FLAGS) -I. -Isrc -Itests -c $$< -o $$@
endef
$(eval $(call double_precision,float,))
$(eval $(call double_precision,double,-DNNTRAIN_DOUBLE))

# A cap of 256 would add little but time, since most launches are of that size without it.
test-cuda-double: $(if $(DOUBLE_TOOLS),$(DOUBLE_PROGRAMS),tests/gpu/missing.sh)
	@NNTRAIN_CAPS="$${NNTRAIN_CAPS:-0 1 64}" MISSING='the CUDA Toolkit, OpenBLAS or a C++ compiler' \
	    $(RUN_GPU_SUITES) $^

# ---- The real toolkit ----

test-nvrtc: $(if $(CUDA),$(PRECISIONS:%=$(BUILD)/gpu/%/test_nvrtc),tests/gpu/missing.sh)
	@MISSING='the CUDA Toolkit' $(RUN_GPU_SUITES) $^

test-cuda-toolkit: $(if $(CUDA),$(BUILD)/gpu/float/test_start tests/gpu/toolkit/test_languages.sh,tests/gpu/missing.sh)
	@MISSING='the CUDA Toolkit' $(RUN_GPU_SUITES) $^

# ---- Oclgrind ----

$(BUILD)/gpu/float/test_briefly.o: tests/gpu/oclgrind/test_briefly.c tests/gpu/test_operations.c $(TEST_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(DEVICE_FLAGS) -I. -Isrc -Itests -c $< -o $@

OCLGRIND_WRAPPED := clEnqueueNDRangeKernel clEnqueueWriteBuffer clEnqueueFillBuffer clReleaseMemObject

$(BUILD)/oclgrind/test_%: $(BUILD)/gpu/float/test_%.o $(BUILD)/float/harness.o $(BUILD)/gpu/float/library.o \
    tests/gpu/oclgrind/shim.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $^ -o $@ $(LDFLAGS) $(OCLGRIND_WRAPPED:%=-Wl,--wrap=%) $(DEVICE_LIBS) -ldl $(LDLIBS)

OCLGRIND_TOOLS := $(and $(OPENCL),$(shell command -v oclgrind))

test-oclgrind: $(if $(OCLGRIND_TOOLS),$(BUILD)/oclgrind/test_briefly $(BUILD)/oclgrind/test_operations)
	@MISSING='OpenCL or Oclgrind' $(RUN_GPU_SUITES) \
	    tests/gpu/$(if $(OCLGRIND_TOOLS),oclgrind/test_kernels.sh,missing.sh)
