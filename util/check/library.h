/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Describes the libraries that this process has loaded. */
#ifndef CLI_LIBRARY_H
#define CLI_LIBRARY_H

#include <stdbool.h>

/* Returns the path of the library whose file name begins with @name. */
const char *cli_library_path(const char *name);

/* Returns the path of the libfabric.conf that libfabric reads, or NULL. */
const char *cli_libfabric_conf_path(void);

/* Returns true for the libfabric that comes with Intel MPI. */
bool cli_libfabric_is_intels(void);

#endif /* CLI_LIBRARY_H */
