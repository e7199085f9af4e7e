/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Deadlines on the monotonic clock, in milliseconds. */
#ifndef SL_CLOCK_H
#define SL_CLOCK_H

#include <limits.h>
#include <time.h>

#include "base/common.h"

#define SL_NEVER INT64_MAX
#define SL_NS_PER_MS 1000000

static inline int64_t sl_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t sl_now_ms(void)
{
	return sl_now_ns() / SL_NS_PER_MS;
}

/* This is cheaper, but moves only at the kernel's ticks. */
static inline int64_t sl_now_coarse_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (int64_t) now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* A negative timeout means for ever, as in poll(2). */
static inline int64_t sl_deadline(int timeout)
{
	if (timeout < 0)
		return SL_NEVER;
	/* Round up, so that no wait ends early. */
	return sl_now_ms() + timeout + (timeout > 0);
}

static inline int sl_time_left(int64_t deadline)
{
	int64_t left;

	if (deadline == SL_NEVER)
		return -1;
	left = deadline - sl_now_ms();
	return left < 0 ? 0 : (int) MIN(left, INT_MAX);
}

#endif /* SL_CLOCK_H */
