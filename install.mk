# `make install` copies the headers, the command line and a file for pkg-config. DESTDIR goes before every path.
PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/^.define NNT_VERSION "\(.*\)"/\1/p' nntrain.h)
INSTALLED = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall

install: $(CLI) $(HEADERS)
	install -d '$(INSTALLED)/bin' '$(INSTALLED)/include' '$(INSTALLED)/share/pkgconfig'
	install -m 755 $(CLI) '$(INSTALLED)/bin'
	install -m 644 $(HEADERS) '$(INSTALLED)/include'
	sed -e 's|@PC_INCLUDE@|$(PREFIX)/include|' -e 's|@PROJECT_VERSION@|$(VERSION)|' cmake/nntrain.pc.in \
	    > '$(INSTALLED)/share/pkgconfig/nntrain.pc'
	chmod 644 '$(INSTALLED)/share/pkgconfig/nntrain.pc'

uninstall:
	rm -f $(foreach file,bin/nntrain$(EXE) $(HEADERS:%=include/%) share/pkgconfig/nntrain.pc,'$(INSTALLED)/$(file)')
