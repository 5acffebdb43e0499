# `make gpu` builds the command line with OpenCL, CUDA or both, as found. OPENCL= or CUDA= leaves one out.
CUDA ?= $(firstword $(patsubst %/include/nvrtc.h,%,$(wildcard $(addsuffix /include/nvrtc.h,$(CUDA_HOME) /usr/local/cuda /opt/cuda))))
ifeq ($(origin OPENCL),undefined)
OPENCL := $(shell for library in -lOpenCL '-framework OpenCL'; do \
    printf 'int main(void) { return 0; }' | $(CC) -include $$([ "$$library" = -lOpenCL ] && echo CL || echo OpenCL)/cl.h \
    -x c - -o /dev/null $$library 2>/dev/null && echo "$$library" && break; done)
endif

CUDA_FOLDER = $(firstword $(wildcard $(CUDA)/lib64 $(CUDA)/lib))
CUDA_FLAGS = -DNNTRAIN_CUDA -isystem $(CUDA)/include
CUDA_LIBS ?= -L$(CUDA_FOLDER) -Wl,-rpath,$(CUDA_FOLDER) -lcudart -lcublas -lcusolver -lnvrtc
DEVICE_FLAGS = $(if $(OPENCL),-DNNTRAIN_OPENCL) $(if $(CUDA),$(CUDA_FLAGS))
DEVICE_LIBS = $(OPENCL) $(if $(CUDA),$(CUDA_LIBS))

# `make mpi GPU=1` adds them to that build.
GPU_FLAGS = $(if $(GPU),$(DEVICE_FLAGS))
GPU_LIBS = $(if $(GPU),$(DEVICE_LIBS))

.PHONY: gpu FORCE
gpu: $(BUILD)/nntrain-gpu$(EXE)

$(BUILD)/nntrain-gpu$(EXE): $(filter-out %/library.c,$(wildcard cli/*.[ch])) $(BUILD)/library-gpu.o
	$(CC) $(CFLAGS) $(DEVICE_FLAGS) -I. $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(DEVICE_LIBS) $(LDLIBS)

# It changes only when the choice of drivers does.
$(BUILD)/drivers: FORCE
	@mkdir -p $(@D)
	@echo '$(DEVICE_FLAGS) $(DEVICE_LIBS)' | cmp -s - $@ || echo '$(DEVICE_FLAGS) $(DEVICE_LIBS)' > $@

$(BUILD)/library-gpu.o: cli/library.c nntrain.h nntrain_gpu.h $(BUILD)/drivers
	@test -n '$(OPENCL)$(CUDA)' || { echo 'there is neither OpenCL nor CUDA: install ocl-icd-opencl-dev, or set CUDA to the toolkit' && exit 1; }
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(DEVICE_FLAGS) -I. -c $< -o $@
