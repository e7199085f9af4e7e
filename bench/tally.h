/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Counts the calls that reach the device's user-space driver, from any library
 * in the process. Between tallies it adds nothing to those calls. The process
 * must use one driver, and make its data calls from one thread.
 */
#ifndef TALLY_H
#define TALLY_H

#include <stdint.h>

struct tally {
	uint64_t polls, sends, receives;
};

void tally_start(void);
struct tally tally_stop(void);

#endif /* TALLY_H */
