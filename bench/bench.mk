# `make bench` runs every benchmark beside its peer, and `make bench-NAME` one. docs/performance.md lists what they need.
PYTHON ?= python3
FASHION ?= /usr/share/datasets/fashion-mnist
BENCH := $(BUILD)/bench
BENCHMARKS := backprop fashion reading

.PHONY: bench $(BENCHMARKS:%=bench-%)

# One after another, even under -j.
bench:
	@for name in $(BENCHMARKS); do $(MAKE) -s -j1 bench-$$name || failed=1; done; [ -z "$$failed" ]

$(BENCH)/%: bench/%.c bench/bench.h $(BUILD)/library.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -I. $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(PEERS) $(LDLIBS)

$(BENCH)/backprop: PEERS = -lfloatfann

bench-backprop: $(BENCH)/backprop
	@$<

$(BENCH)/%-ubyte: $(FASHION)/%-ubyte.gz
	@mkdir -p $(@D)
	gzip -dc $< > $@

bench-fashion: $(BENCH)/fashion $(foreach part,train t10k,$(BENCH)/$(part)-images-idx3-ubyte $(BENCH)/$(part)-labels-idx1-ubyte)
	@$< $(BENCH) $$($(PYTHON) -c 'import torch' 2>/dev/null && $(PYTHON) bench/fashion_torch.py $(BENCH))

bench-reading: $(BENCH)/reading
	@$< $(BENCH)/table.csv
