/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Numbers that differ between processes and calls. They are no secrets. */
#ifndef SL_RANDOM_H
#define SL_RANDOM_H

#include <sys/random.h>

#include "base/clock.h"

/* The kernel has none early in a boot, and the clock will do then. */
static inline uint64_t sl_random(void)
{
	uint64_t number;

	return getrandom(&number, sizeof(number), GRND_NONBLOCK) ==
			       sizeof(number)
		       ? number
		       : (uint64_t) sl_now_ns();
}

#endif /* SL_RANDOM_H */
