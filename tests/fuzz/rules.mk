# `make fuzz` runs each target for FUZZ_SECONDS, and `make test-fuzz` for a moment. FUZZ_TARGETS picks some of them.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_OPTIMISE := -O1
FUZZ_FLAGS = $(FUZZ_OPTIMISE) -fno-inline -gline-tables-only
FUZZ_FLAGS += -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
FUZZ_COVERAGE := -fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=tests/fuzz/uncounted.txt

$(BUILD)/fuzz/library.o: tests/fuzz/library.c tests/fuzz/uncounted.txt nntrain.h
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) $(FUZZ_COVERAGE) -I. -c $< -o $@

$(BUILD)/fuzz/%.o: tests/fuzz/%.c $(wildcard tests/fuzz/*.h src/api/*.h)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) -Isrc -c $< -o $@

$(BUILD)/fuzz/fuzz_%: $(BUILD)/fuzz/fuzz_%.o $(addprefix $(BUILD)/fuzz/,driver.o uses.o runs.o library.o)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $^ -o $@ -lm

.PHONY: fuzz-programs fuzz test-fuzz
fuzz-programs: $(FUZZ_TARGETS:%=$(BUILD)/fuzz/fuzz_%)

fuzz: fuzz-programs
	@sh tests/fuzz/run.sh $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# The optimiser would take longer than these few runs.
test-fuzz:
	@mkdir -p $(BUILD)/brief
	@if echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' | \
	    $(FUZZ_CC) -fsanitize=address,fuzzer -x c - -o $(BUILD)/brief/probe 2>/dev/null; then \
	    $(MAKE) --no-print-directory fuzz-programs BUILD=$(BUILD)/brief FUZZ_OPTIMISE=-O0 && \
	    sh tests/fuzz/run.sh $(BUILD)/brief/fuzz brief $(FUZZ_TARGETS); \
	else echo "SKIP test-fuzz: $(FUZZ_CC) with libFuzzer is missing" && test -z "$$CI"; fi
