/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the clock, and prints error messages. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include <rdma/fi_errno.h>

#include "util.h"

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void log_line(const char *format, ...)
{
	char text[512];
	va_list args;

	/* The line is written at once, so two ends cannot mix their lines. */
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

void log_call_error(const char *call, long ret)
{
	log_line("%s: %s", call, fi_strerror((int) -ret));
}
