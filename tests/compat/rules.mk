# The tests of what each release promised; tests/compat/README.md explains them.
COMPAT_SOURCES := $(wildcard tests/compat/*/*.[ch] tests/compat/*/*.inc)
$(foreach folder,float double,$(patsubst tests/compat/%.c,$(BUILD)/$(folder)/%.o,$(wildcard tests/compat/test_*.c))): $(COMPAT_SOURCES)

.PHONY: freeze
freeze: $(foreach folder,float double,$(BUILD)/$(folder)/library.o $(BUILD)/$(folder)/harness.o) $(HEADERS)
	@BUILD='$(BUILD)' CC='$(CC)' CFLAGS='$(CFLAGS)' LDLIBS='$(LDFLAGS) $(LDLIBS)' sh tests/compat/freeze.sh
