# `make bench` runs every comparison, `make bench-quick` a short form of each, and `make bench-NAME` one.
# `make bench-peers` installs what they need, and `make bench-docs` puts the latest full runs' tables in docs/.
BENCH := $(BUILD)/bench
PYTHON ?= $(firstword $(wildcard $(BENCH)/venv/bin/python) python3)
FASHION ?= /usr/share/datasets/fashion-mnist
DATA ?= ../shared/data
SUITE ?= ../shared/suite
DEVICE ?= opencl
RANKS ?= 2
QUICK ?=

BENCHMARKS := backprop fashion lm lbfgs lm-peers each ekf limits plan threads mpi products reading python scale tables surrogates intervals knowledge adaptive plants forecasts series
BENCHMARKS += $(addprefix paper-,scalability open-mpi lm ekf opencl digits)
BENCH_HEADERS := $(wildcard bench/*.h bench/gpu/*.h)
WORK := $(BENCH)/work

RUN_BENCH = BENCH_QUICK=$(QUICK) MAKE='$(MAKE)' CC='$(CC)' CFLAGS='$(CFLAGS)' DATA='$(DATA)' SUITE='$(SUITE)' FASHION='$(FASHION)' \
    $(PYTHON) bench/run.py $(BENCH)$(if $(QUICK),/quick)

.PHONY: bench bench-quick bench-peers bench-docs $(foreach kind,bench programs records,$(BENCHMARKS:%=$(kind)-%))

bench-quick: QUICK = 1
bench bench-quick:
	@$(RUN_BENCH) $(BENCHMARKS)

$(BENCHMARKS:%=bench-%): bench-%:
	@$(RUN_BENCH) $*

bench-peers:
	$(PYTHON) bench/peers.py $(BENCH)/venv

bench-docs:
	@$(PYTHON) bench/docs.py $(BENCH) docs/*.md
	@$(PYTHON) bench/chart.py $(BENCH) docs/error-by-time.svg

# For each benchmark, bench/run.py makes programs-NAME and then records-NAME. WITH names the peers that it found.
$(BENCHMARKS:%=records-%): records-%: programs-%
with = $(filter $(1),$(WITH))
unless_quick = $(if $(BENCH_QUICK),,$(1))

# ---- On the CPU ----

define link_benchmark
@mkdir -p $(@D)
$(BENCH_CC) $(CFLAGS) $(BENCH_FLAGS) -I. $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(PEERS) $(LDLIBS)
endef
BENCH_CC = $(CC)

$(BENCH)/%: bench/%.c $(BENCH_HEADERS) $(BUILD)/library.o
	$(link_benchmark)

$(WORK):
	@mkdir -p $@

$(addprefix programs-,backprop fashion lm lbfgs each ekf limits plan threads reading series): programs-%: $(BENCH)/% | $(WORK)
$(addprefix programs-,scale tables surrogates intervals knowledge adaptive plants forecasts): $(CLI) | $(WORK)

$(BENCH)/plan: BENCH_FLAGS = -Isrc
$(BENCH)/backprop: PEERS = -lfloatfann
$(BENCH)/lm $(BENCH)/ekf: PEERS = -lopenblas

records-backprop records-each records-plan records-threads: records-%:
	@$(BENCH)/$*

# OpenBLAS falls back on its oldest kernels for a processor that is newer than itself.
records-lm records-ekf: records-%:
	@if grep -qs avx512f /proc/cpuinfo; then export OPENBLAS_CORETYPE=SkylakeX; fi; $(BENCH)/$*

$(WORK)/%-ubyte: $(FASHION)/%-ubyte.gz | $(WORK)
	gzip -dc $< > $@

programs-fashion: $(foreach part,train t10k,$(WORK)/$(part)-images-idx3-ubyte $(WORK)/$(part)-labels-idx1-ubyte)
records-fashion:
	@$(BENCH)/fashion $(WORK)
	@$(if $(call with,torch),$(PYTHON) bench/fashion_torch.py $(WORK))

$(BENCH)/lm_peers: $(BENCH)/lm_alglib.o
$(BENCH)/lm_peers: PEERS = -lalglib -lstdc++

$(BENCH)/lm_alglib.o: bench/lm_alglib.cpp bench/lm_peers.h
	@mkdir -p $(@D)
	$(CXX) -O3 -march=native -c $< -o $@

# The name, the file and the goal.
race_lm = $(BENCH)/lm_peers $(DATA)/tables/$(2) $(3) $(WORK)/task.txt $(1) \
    $(if $(call with,torch-lm),&& $(PYTHON) bench/lm_torch.py $(WORK)/task.txt)

programs-lm-peers: $(BENCH)/lm_peers | $(WORK)
records-lm-peers:
	@$(call race_lm,Concrete,Concrete_Data.csv,3.5)
	@$(call unless_quick,$(call race_lm,Airfoil,airfoil_self_noise.dat,1.8))

records-lbfgs:
	@$(BENCH)/lbfgs $(DATA)/tables/Concrete_Data.csv Concrete
	@$(call unless_quick,$(BENCH)/lbfgs $(DATA)/tables/airfoil_self_noise.dat Airfoil)
	@$(call unless_quick,$(BENCH)/lbfgs $(DATA)/tables/kin8nm.txt kin8nm)
	@$(call unless_quick,$(BENCH)/lbfgs $(DATA)/tables/abalone.csv Abalone)
	@$(call unless_quick,$(BENCH)/lbfgs $(DATA)/tables/Folds5x2_pp.csv 'Power plant')

records-reading:
	@$(BENCH)/reading $(WORK)/table.csv

programs-python: $(CLI) | $(WORK)
	$(PYTHON) -m pip install -qU --no-build-isolation --no-deps --target $(BENCH)/site .
records-python:
	@PYTHONPATH=$(BENCH)/site $(PYTHON) bench/python_calls.py $(CLI) $(WORK)

records-scale:
	@sh bench/scale.sh $(CLI) $(WORK)

records-tables records-surrogates: records-%:
	@$(PYTHON) bench/default_fit.py $(CLI) $(SUITE)/$*

records-intervals:
	@sh bench/intervals.sh $(CLI) $(DATA)/tables $(WORK)

records-adaptive records-knowledge: records-%:
	@$(PYTHON) bench/$*.py $(CLI) $(WORK)

records-plants records-forecasts: records-%:
	@WITH='$(WITH)' $(PYTHON) bench/plants.py $(CLI) $(SUITE)/$(if $(filter plants,$*),plants,series)

records-series:
	@$(BENCH)/series $(DATA)
	@$(if $(call with,torch),$(PYTHON) bench/laser_torch.py $(DATA)/series/laser.txt)

$(BENCH)/library-double.o: cli/library.c nntrain.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -DNNTRAIN_DOUBLE -I. -c $< -o $@

# Without fused multiply-adds the core's peak would seem half of what it is.
$(BENCH)/limits $(BENCH)/limits-double: PEERS = -ffp-contract=fast
$(BENCH)/limits-double $(BENCH)/papers/ekf-double: BENCH_FLAGS = -DNNTRAIN_DOUBLE
$(BENCH)/limits-double $(BENCH)/papers/ekf-double: $(BENCH)/%-double: bench/%.c $(BENCH_HEADERS) $(BENCH)/library-double.o
	$(link_benchmark)

programs-limits: $(call unless_quick,$(BENCH)/limits-double)
records-limits:
	@$(BENCH)/limits
	@$(call unless_quick,$(BENCH)/limits-double)

programs-paper-ekf: $(BENCH)/papers/ekf $(call unless_quick,$(BENCH)/papers/ekf-double)
records-paper-ekf:
	@$(BENCH)/papers/ekf $(DATA) times
	@$(BENCH)/papers/ekf $(DATA) errors
	@$(call unless_quick,$(BENCH)/papers/ekf-double $(DATA) errors)

# ---- On a device. PoCL's figures are timings of a CPU ----

WITH_FANN = $(shell printf '' | $(CC) -include floatfann.h -E -x c - >/dev/null 2>&1 && echo yes)
ON_DEVICE := $(addprefix $(BENCH)/papers/,lm opencl digits)

$(ON_DEVICE) $(BENCH)/gpu-training $(BENCH)/gpu-online: BENCH_FLAGS = $(if $(WITH_FANN),-DWITH_FANN)
$(ON_DEVICE) $(BENCH)/gpu-training $(BENCH)/gpu-online: PEERS = $(if $(WITH_FANN),-lfloatfann) $(DEVICE_LIBS)

$(ON_DEVICE): $(BENCH)/%: bench/%.c $(BENCH_HEADERS) $(BUILD)/library-gpu.o
	$(link_benchmark)

# For `make gpu-check`.
$(BENCH)/gpu-%: bench/gpu/%.c $(BENCH_HEADERS) $(BUILD)/library-gpu.o
	$(link_benchmark)

$(BENCH)/gpu-product: BENCH_FLAGS = -DNNTRAIN_OPENCL
$(BENCH)/gpu-product: PEERS = -lclblast $(OPENCL)
$(BENCH)/gpu-product: bench/gpu/product.c $(BENCH_HEADERS) nntrain.h nntrain_gpu.h
	$(link_benchmark)

programs-products: $(BENCH)/gpu-product
records-products:
	@$(BENCH)/gpu-product $(DEVICE)

programs-paper-lm programs-paper-opencl programs-paper-digits: programs-paper-%: $(BENCH)/papers/%
records-paper-lm records-paper-opencl: records-paper-%:
	@$(BENCH)/papers/$* $(DEVICE)

records-paper-digits:
	@for part in training testing; do \
	    $(PYTHON) -m zipfile -e $(DATA)/digits/bangla-numerals/$$part-images.npz $(WORK)/digits/$$part || exit; \
	done
	@$(BENCH)/papers/digits $(DEVICE) $(WORK)/digits

# ---- Over MPI. No more ranks than cores: the programs refuse them ----

OPEN_MPI := OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 timeout 600 mpirun.openmpi -n $(RANKS)
MPICH := timeout 600 mpirun.mpich -bind-to core -n $(RANKS)

$(BENCH)/mpi_serial.o: bench/mpi_serial.c $(BENCH_HEADERS) nntrain.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -I. -c $< -o $@

# The folder, the MPI and the switch. The papers ran in double.
define mpi_build
$(BENCH)/$(1)/library.o: cli/library.c nntrain.h nntrain_mpi.h
	@mkdir -p $$(@D)
	mpicc.$(2) $$(CFLAGS) $(3) -DCLI_MPI -I. -c $$< -o $$@
$(BENCH)/$(1)/%: BENCH_CC = mpicc.$(2) $(3)
$(BENCH)/$(1)/%: bench/%.c $(BENCH_HEADERS) $(BENCH)/$(1)/library.o
	$$(link_benchmark)
endef
$(eval $(call mpi_build,openmpi,openmpi,))
$(eval $(call mpi_build,openmpi-double,openmpi,-DNNTRAIN_DOUBLE))
$(eval $(call mpi_build,mpich-double,mpich,-DNNTRAIN_DOUBLE))

$(BENCH)/openmpi/mpi: $(BENCH)/mpi_serial.o
programs-mpi: $(BENCH)/openmpi/mpi
records-mpi:
	@$(OPEN_MPI) $(BENCH)/openmpi/mpi

programs-paper-scalability: $(BENCH)/openmpi-double/papers/scalability
records-paper-scalability:
	@$(OPEN_MPI) $(BENCH)/openmpi-double/papers/scalability

OF_OPEN_MPI := $(BENCH)/openmpi-double/papers/open_mpi
OF_MPICH := $(BENCH)/mpich-double/papers/open_mpi

define open_mpi_round
$(OPEN_MPI) $(OF_OPEN_MPI) efficiency 'Open MPI' && $(OPEN_MPI) $(OF_OPEN_MPI) epochs "Open MPI's choice" || exit; \
for way in '1 Basic linear' '2 Nonoverlapping' '3 Recursive doubling' '4 Ring' '5 Segmented ring'; do \
    $(OPEN_MPI) --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm $${way%% *} \
        $(OF_OPEN_MPI) epochs "$${way#* }" || exit; \
done; \
$(if $(call with,mpich),$(MPICH) $(OF_MPICH) efficiency MPICH && $(MPICH) $(OF_MPICH) epochs MPICH || exit;) \
$(OPEN_MPI) $(OF_OPEN_MPI) costs || exit
endef

# The MPIs and their algorithms take turns, a launch each.
programs-paper-open-mpi: $(OF_OPEN_MPI) $(if $(call with,mpich),$(OF_MPICH))
records-paper-open-mpi:
	@for round in 1 2 $(call unless_quick,3 4 5); do $(open_mpi_round); done
