# The MEX file, which is built as the command line is, so that both give the same models.
$(BUILD)/octave/nntrain_mex.mex: matlab/nntrain_mex.c nntrain.h
	@mkdir -p $(@D)
	CFLAGS='$(CFLAGS)' mkoctfile --mex -I. $< -o $@

SCRIPTS += $(if $(RUNNER)$(EXE),,tests/matlab/test_octave.sh)
MEX := $(if $(shell command -v mkoctfile),$(BUILD)/octave/nntrain_mex.mex)
test-programs: $(if $(filter tests/matlab/% tests/python/% tests/manual/%,$(SCRIPTS)),$(MEX))
