# `make` builds the command line; `make demo`, `make test` and `make bench` do as they say.
CFLAGS ?= -O2
LDLIBS ?= -lm -pthread
HOST_CC ?= cc
BUILD ?= build

SOURCES := $(wildcard src/*.* src/*/*.*) LICENSE
SUITES := $(basename $(notdir $(wildcard tests/test_*.c)))
SCRIPTS := $(wildcard tests/test_*.sh)

.PHONY: all pack test clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/nntrain

$(BUILD)/nntrain: $(wildcard examples/cli/*.[ch]) nntrain.h
	$(CC) $(CFLAGS) -I. $(filter %.c,$^) -o $@ $(LDFLAGS) $(LDLIBS)

pack: nntrain.h

nntrain.h: $(SOURCES) $(BUILD)/pack
	$(BUILD)/pack src nntrain.in > $(BUILD)/packed.h
	mv $(BUILD)/packed.h $@

$(BUILD)/pack: tools/pack.c
	@mkdir -p $(@D)
	$(HOST_CC) -O1 $< -o $@

# Every suite is built twice: $(1) is the folder, $(2) the switch.
define precision
PROGRAMS += $(SUITES:%=$(BUILD)/$(1)/%)
$(BUILD)/$(1)/%.o: tests/%.c $(wildcard tests/*.h) nntrain.h
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $(2) -I. -Isrc -c $$< -o $$@
$(BUILD)/$(1)/test_%: $(BUILD)/$(1)/test_%.o $(BUILD)/$(1)/harness.o $(BUILD)/$(1)/library.o
	$$(CC) $$(CFLAGS) $$^ -o $$@ $$(LDFLAGS) $$(LDLIBS)
endef
$(eval $(call precision,float,))
$(eval $(call precision,double,-DNNTRAIN_DOUBLE))

test: $(PROGRAMS) $(BUILD)/nntrain
	@BUILD=$(BUILD) sh tests/run.sh $(PROGRAMS) $(SCRIPTS)

clean:
	rm -rf $(BUILD)
