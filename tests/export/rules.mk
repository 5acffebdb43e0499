# The program that makes the models which tests/cli/test_export.sh exports.
$(BUILD)/export/cases$(EXE): tests/export/cases.c $(BUILD)/library.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -Isrc $^ -o $@ $(LDFLAGS) $(LDLIBS)

test-programs: $(if $(filter tests/cli/test_export.sh,$(SCRIPTS)),$(BUILD)/export/cases$(EXE))
