/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the counters of any port on the fabric. It never resets one. */
#ifndef CLI_PERF_H
#define CLI_PERF_H

#include "common/fabric.h"
#include "diag/counters.h"

struct cli_reading {
	struct sl_counters counters;
	/*
	 * A bit is set for each counter that is saturated in PortCounters.
	 * @counters then has its 64-bit value from PortCountersExtended.
	 */
	uint64_t narrow_saturated;
};

/* A port that does not answer leaves @reading with no counter. */
void cli_perf_read(struct cli_fabric *fabric, const ibnd_port_t *port,
		   struct cli_reading *reading);

#endif /* CLI_PERF_H */
