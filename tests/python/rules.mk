# The package is installed in the build folder, if PYTHON has the packages of requirements.txt.
PIP := $(or $(PYTHON),python3) -m pip install -q

$(BUILD)/python/installed: pyproject.toml $(wildcard python/*.* python/nntrain/*.* cli/*.[ch]) nntrain.h
	rm -rf $@ $(@D)/site
	if $(PIP) --dry-run --no-index -r tests/python/requirements.txt 2>/dev/null; then \
	    $(PIP) --no-build-isolation --no-deps -Cbuild-dir=$(abspath $(@D))/cmake --target $(@D)/site . && touch $@; \
	fi

SCRIPTS += $(if $(RUNNER)$(EXE),,tests/python/test_python.sh)
test-programs: $(if $(filter tests/python/% tests/manual/%,$(SCRIPTS)),$(CLI) $(BUILD)/python/installed)
