# Other compilers, other machines, and installing. These need many tools, so they are not part of `make test`.
PORTABLE_TESTS := test-compilers test-cross test-cortex-m test-install

.PHONY: test-portable $(PORTABLE_TESTS)
test-portable: $(PORTABLE_TESTS)

$(PORTABLE_TESTS): test-%: $(HEADERS)
	@sh tests/run.sh tests/portable/test_$(subst -,_,$*).sh
