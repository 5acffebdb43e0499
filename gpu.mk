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

$(BUILD)/library-gpu.o: nntrain.h nntrain_gpu.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(DEVICE_FLAGS) -DNNTRAIN_IMPLEMENTATION -I. -x c -c nntrain_gpu.h -o $@
