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

.PHONY: gpu-check
gpu-check: $(foreach folder,float double,$(BUILD)/gpu/$(folder)/test_operations $(BUILD)/gpu/$(folder)/test_training)
gpu-check: $(BUILD)/bench/gpu-training $(BUILD)/bench/gpu-online
	@BUILD='$(BUILD)' PYTHON='$(PYTHON)' sh tests/gpu/check.sh
