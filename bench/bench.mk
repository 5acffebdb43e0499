# `make bench` runs every benchmark beside its peer, and `make bench-NAME` one. docs/performance.md lists what they need.
PYTHON ?= python3
FASHION ?= /usr/share/datasets/fashion-mnist
DATA ?= ../shared/data
BENCH := $(BUILD)/bench
BENCHMARKS := backprop fashion reading lm lm-peers tables intervals ekf series mpi opencl digits

.PHONY: bench $(BENCHMARKS:%=bench-%)

# One after another, even under -j.
bench:
	@for name in $(BENCHMARKS); do $(MAKE) -s -j1 bench-$$name || failed=1; done; [ -z "$$failed" ]

$(BENCH)/%: bench/%.c $(wildcard bench/*.h) $(BUILD)/library.o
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

$(BENCH)/lm $(BENCH)/ekf: PEERS = -lopenblas

# OpenBLAS falls back on its oldest kernels for a processor that is newer than itself.
bench-lm bench-ekf: bench-%: $(BENCH)/%
	@if grep -qs avx512f /proc/cpuinfo; then export OPENBLAS_CORETYPE=SkylakeX; fi; $<

$(BENCH)/lm_peers: $(BENCH)/lm_alglib.o
$(BENCH)/lm_peers: PEERS = -lalglib -lstdc++

$(BENCH)/lm_alglib.o: bench/lm_alglib.cpp bench/lm_peers.h
	@mkdir -p $(@D)
	$(CXX) -O3 -march=native -c $< -o $@

bench-lm-peers: $(BENCH)/lm_peers
	@for task in Concrete_Data.csv:3.5 airfoil_self_noise.dat:1.8; do \
	    $< $(DATA)/tables/$${task%:*} $${task#*:} $(BENCH)/task.txt && $(PYTHON) bench/lm_torch.py $(BENCH)/task.txt || exit; \
	done

bench-tables: $(CLI)
	@mkdir -p $(BENCH)
	@$(PYTHON) bench/tables.py $(CLI) $(DATA)/tables $(BENCH)

bench-intervals: $(CLI)
	@mkdir -p $(BENCH)
	@sh bench/intervals.sh $(CLI) $(DATA)/tables $(BENCH)

bench-series: $(BENCH)/series
	@$< $(DATA) && $(PYTHON) bench/laser_torch.py $(DATA)/series/laser.txt

# A device's benchmarks. PoCL's are timings of a CPU.
DEVICE ?= opencl
WITH_FANN = $(shell printf '' | $(CC) -include floatfann.h -E -x c - >/dev/null 2>&1 && echo yes)

$(BENCH)/gpu-%: bench/gpu/%.c $(wildcard bench/*.h bench/gpu/*.h) $(BUILD)/library-gpu.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -I. $(PEER_FLAGS) $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(PEERS) $(DEVICE_LIBS) $(LDLIBS)

$(BENCH)/gpu-online: PEER_FLAGS = $(if $(WITH_FANN),-DWITH_FANN)
$(BENCH)/gpu-online: PEERS = $(if $(WITH_FANN),-lfloatfann)

$(BENCH)/gpu-product: bench/gpu/product.c $(wildcard bench/*.h bench/gpu/*.h) nntrain.h nntrain_gpu.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -DNNTRAIN_OPENCL -I. $< -o $@ $(LDFLAGS) -lclblast $(OPENCL) $(LDLIBS)

bench-opencl: $(BENCH)/gpu-product $(BENCH)/gpu-online
	@$(BENCH)/gpu-product $(DEVICE) && $(BENCH)/gpu-online $(DEVICE)

bench-digits: $(BENCH)/gpu-digits
	@for part in training testing; do \
	    $(PYTHON) -m zipfile -e $(DATA)/digits/bangla-numerals/$$part-images.npz $(BENCH)/digits/$$part || exit; \
	done
	@$< $(DEVICE) $(BENCH)/digits

# No more ranks than cores: the program refuses them.
RANKS ?= 2
MPI_BENCH := bench/mpi.c $(wildcard bench/*.h) $(BENCH)/mpi_serial.o
OPEN_MPI := OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 timeout 600 mpirun.openmpi -n $(RANKS)
MPICH := timeout 600 mpirun.mpich -bind-to core -n $(RANKS)

$(BENCH)/mpi_serial.o: bench/mpi_serial.c $(wildcard bench/*.h) nntrain.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -I. -c $< -o $@

$(BENCH)/mpi-float: $(MPI_BENCH) nntrain_mpi.h
	mpicc.openmpi $(CFLAGS) -I. $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(LDLIBS)

$(BENCH)/mpi-openmpi $(BENCH)/mpi-mpich: $(BENCH)/mpi-%: $(MPI_BENCH) nntrain_mpi.h
	mpicc.$* $(CFLAGS) -DNNTRAIN_DOUBLE -I. $(filter %.c %.o,$^) -o $@ $(LDFLAGS) $(LDLIBS)

bench-mpi: $(BENCH)/mpi-float $(BENCH)/mpi-openmpi $(BENCH)/mpi-mpich
	@$(OPEN_MPI) $(BENCH)/mpi-float targets
	@$(OPEN_MPI) $(BENCH)/mpi-openmpi small
	@$(OPEN_MPI) $(BENCH)/mpi-openmpi long
	@$(OPEN_MPI) $(BENCH)/mpi-openmpi allreduce 'Open MPI, its own choice' heading
	@for way in '1 basic linear' '2 nonoverlapping' '3 recursive doubling' '4 ring' '5 segmented ring'; do \
	    $(OPEN_MPI) --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm $${way%% *} \
	        $(BENCH)/mpi-openmpi allreduce "  $$way" || exit; \
	done
	@$(MPICH) $(BENCH)/mpi-mpich allreduce MPICH
