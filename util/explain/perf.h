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

/*
 * A switch has one performance management agent for all its ports. This keeps
 * each agent's address and abilities. The caller zeroes it and sets @fabric.
 */
struct cli_agents {
	struct cli_fabric *fabric;
	struct cli_agent *by_lid;
};

/*
 * A port that does not answer leaves @reading with no counter. An agent that
 * has failed for two ports in a row is not asked again.
 */
void cli_perf_read(struct cli_agents *agents, const ibnd_port_t *port,
		   struct cli_reading *reading);
void cli_agents_free(struct cli_agents *agents);

#endif /* CLI_PERF_H */
