ACLOCAL_AMFLAGS = -I config

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/prov/verbs_sl/src \
	$(FABRIC_CFLAGS) $(IBVERBS_CFLAGS) $(RDMACM_CFLAGS)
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
EXTRA_DIST = README.md docs scripts

include prov/verbs_sl/Makefile.include
include fabtests/Makefile.include
include util/Makefile.include
include bench/Makefile.include
include tests/Makefile.include
