/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* All parts of the program share this clock and these error messages. */
#ifndef UTIL_H
#define UTIL_H

#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define NS_PER_SECOND UINT64_C(1000000000)

uint64_t now_ns(void);

/* Prints one line on stderr, after the program's name. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

void log_call_error(const char *call, long ret);

/* Returns @ret, a libfabric status, and names @call on stderr if it failed. */
static inline int checked(const char *call, long ret)
{
	if (ret)
		log_call_error(call, ret);
	return (int) ret;
}

#define CALL(function, ...) checked(#function, function(__VA_ARGS__))

#endif /* UTIL_H */
