# `make install` copies the headers, the command line and a file for pkg-config. DESTDIR goes before every path.
PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/^.define NNT_VERSION "\(.*\)"/\1/p' nntrain.h)

# A path may have spaces, which make's own functions would split at, so the shell gets it through the environment. Some
# shells leave the ~ of PREFIX=~/.local as it is.
install uninstall: export NNT_PREFIX = $(PREFIX)
install uninstall: export NNT_DESTDIR = $(DESTDIR)
FIND_PREFIX = case $$NNT_PREFIX in \
    /* | '') prefix=$$NNT_PREFIX ;; \
    '~' | '~/'*) prefix=$$HOME$${NNT_PREFIX\#?} ;; \
    *) prefix=$$(pwd -P)/$$NNT_PREFIX ;; esac; to=$$NNT_DESTDIR$$prefix

.PHONY: install uninstall

install: $(CLI) $(HEADERS)
	@set -e; $(FIND_PREFIX); echo "installing in $$to"; \
	install -d "$$to/bin" "$$to/include" "$$to/share/pkgconfig"; \
	install -m 755 $(CLI) "$$to/bin"; \
	install -m 644 $(HEADERS) "$$to/include"; \
	{ printf 'includedir=%s/include\n' "$$prefix" | sed 's/[[:blank:]"#'\''\\]/\\&/g'; \
	    sed -e '/@PC_INCLUDE@/d' -e 's|@PROJECT_VERSION@|$(VERSION)|' cmake/nntrain.pc.in; } > "$$to/share/pkgconfig/nntrain.pc"; \
	chmod 644 "$$to/share/pkgconfig/nntrain.pc"

uninstall:
	@$(FIND_PREFIX); echo "removing from $$to"; \
	rm -f $(foreach file,bin/nntrain$(EXE) $(HEADERS:%=include/%) share/pkgconfig/nntrain.pc,"$$to/$(file)")
