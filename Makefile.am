ACLOCAL_AMFLAGS = -I config

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/prov/verbs_sl/src \
	$(DEBUG_CPPFLAGS) $(FABRIC_CFLAGS) $(IBVERBS_CFLAGS) $(RDMACM_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARN_CFLAGS)

rdmaincludedir = $(includedir)/rdma
rdmainclude_HEADERS = include/rdma/fi_ext_sl.h

# Each folder's Makefile.include adds to these.
bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
dist_man_MANS =
EXTRA_DIST = .ci .clang-format .clang-tidy CONTRIBUTING.md LICENSES README.md \
	debian docs examples mypy.ini ofi_sl.pc.in rpm scripts

AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror --disable-guest-tests

include prov/verbs_sl/Makefile.include
include fabtests/Makefile.include
include util/Makefile.include
include bench/Makefile.include
include tests/Makefile.include

# "rpmbuild -tb" looks for the spec in the tarball.
dist-hook:
	sed 's|[@]version@|$(VERSION)|' $(srcdir)/rpm/ofi_sl.spec.in \
		>'$(distdir)/ofi_sl.spec'

# Written as it is installed, since "make install prefix=..." changes its text.
pkgconfigdir = $(libdir)/pkgconfig
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(pkgconfigdir)'
	sed -e 's|[@]includedir@|$(includedir)|' -e 's|[@]version@|$(VERSION)|' \
		-e 's|[@]providerdir@|$(providerdir)|' $(srcdir)/ofi_sl.pc.in \
		>'$(DESTDIR)$(pkgconfigdir)/ofi_sl.pc'
	chmod 644 '$(DESTDIR)$(pkgconfigdir)/ofi_sl.pc'

uninstall-local:
	rm -f '$(DESTDIR)$(pkgconfigdir)/ofi_sl.pc'
