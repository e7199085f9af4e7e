/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the fuzz targets share. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The provider's headers turn assert() off. */
#define MUST(condition) ((condition) ? (void) 0 : violation(__FILE__, __LINE__))

static inline _Noreturn void violation(const char *file, int line)
{
	fprintf(stderr, "%s:%d: a check has failed\n", file, line);
	abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif /* FUZZ_H */
