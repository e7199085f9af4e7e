AC_PREREQ([2.69])
AC_INIT([ofi_sl], [0.1.0], [], [ofi_sl])
AC_CONFIG_SRCDIR([include/rdma/fi_ext_sl.h])
AC_CONFIG_AUX_DIR([config])
AC_CONFIG_MACRO_DIRS([config])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC

m4_ifndef([PKG_PROG_PKG_CONFIG],
	  [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

dnl SL_REQUIRE(variable, pkg-config module, Debian package, RPM package)
AC_DEFUN([SL_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR(
	[$2 is missing: install $3 (Debian) or $4 (RPM)])])])

SL_REQUIRE([FABRIC], [libfabric >= 1.17], [libfabric-dev], [libfabric-devel])
SL_REQUIRE([IBVERBS], [libibverbs], [libibverbs-dev], [rdma-core-devel])
SL_REQUIRE([RDMACM], [librdmacm], [librdmacm-dev], [rdma-core-devel])
SL_REQUIRE([IBUMAD], [libibumad], [libibumad-dev], [rdma-core-devel])
SL_REQUIRE([IBMAD], [libibmad], [libibmad-dev], [rdma-core-devel])
SL_REQUIRE([IBNETDISC], [libibnetdisc], [libibnetdisc-dev], [rdma-core-devel])
dnl The programs link jansson; the plug-in does not.
SL_REQUIRE([JANSSON], [jansson >= 2.12], [libjansson-dev], [jansson-devel])
dnl Only fi_sl links libmnl.
SL_REQUIRE([MNL], [libmnl], [libmnl-dev], [libmnl-devel])
AC_CHECK_HEADERS([uthash.h utlist.h], [], [AC_MSG_ERROR(
	[uthash is missing: install uthash-dev (Debian) or uthash-devel (RPM)])])
AC_SEARCH_LIBS([dlsym], [dl])

AM_PROG_AR
LT_INIT([disable-static])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no
	AC_MSG_WARN([cmocka is missing, so "make check" cannot run: install libcmocka-dev (Debian) or libcmocka-devel (RPM)])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

dnl A test program exports its symbols, so that the libraries it watches call
dnl its spy. Automake accepts these flags in a list of libraries only from here.
AC_SUBST([TEST_LINK_FLAGS], ["-export-dynamic -no-install"])

dnl Only the benchmark needs these.
PKG_CHECK_MODULES([UCX], [ucx], [AC_CHECK_HEADER([valgrind/callgrind.h])], [:])
AM_CONDITIONAL([HAVE_BENCH], [test "$ac_cv_header_valgrind_callgrind_h" = yes])

dnl Only the MPI tests need this.
PKG_CHECK_MODULES([MPI], [ompi-c], [have_mpi=yes], [have_mpi=no])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])

AC_ARG_ENABLE([guest-tests], [AS_HELP_STRING([--disable-guest-tests],
	[make "make check" skip the suites that need the Soft-RoCE guest])])
AC_SUBST([SL_GUEST], [${enable_guest_tests:-yes}])

WARN_CFLAGS="-Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wundef"
WARN_CFLAGS="$WARN_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wvla"
WARN_CFLAGS="$WARN_CFLAGS -Wpointer-arith -Wwrite-strings"
AC_ARG_ENABLE([werror],
	[AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_ARG_ENABLE([debug], [AS_HELP_STRING([--enable-debug],
	[check assertions, and log state changes under FI_LOG_LEVEL=debug])])
AS_IF([test "$enable_debug" = yes], [DEBUG_CPPFLAGS=-DENABLE_DEBUG=1])
AC_SUBST([DEBUG_CPPFLAGS])

AC_DEFINE([SL_VERSION_MAJOR], m4_bpatsubst(AC_PACKAGE_VERSION, [\..*]),
	  [The first number of the version])
AC_DEFINE([SL_VERSION_MINOR],
	  m4_bpatsubst(AC_PACKAGE_VERSION, [^[0-9]*\.\([0-9]*\).*], [\1]),
	  [The second number of the version])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
