/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "subject.h"

/* A rendezvous makes no visible progress for a few turns, so allow those. */
#define BUSY_TURNS 32
#define NAP_US 100
#define LAST_TURN 600000

void *allocate(size_t size)
{
	void *memory;

	if (posix_memalign(&memory, sysconf(_SC_PAGESIZE), size))
		errx(EXIT_FAILURE, "no memory for %zu bytes", size);
	return memset(memory, 0, size);
}

void keep_waiting(unsigned int *turns)
{
	if (++*turns > LAST_TURN)
		errx(EXIT_FAILURE, "the peer never answered");
	if (*turns > BUSY_TURNS)
		usleep(NAP_US);
}
