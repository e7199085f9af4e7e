/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "common/hash.h"
#include "perf.h"

/* These are bits of ClassPortInfo's CapabilityMask, with Mask2 from bit 16. */
#define CAP_EXT_DATA (1 << 9 | 1 << 10)
#define CAP_XMIT_WAIT (1 << 12)
#define CAP_EXT_ERRORS (1 << (16 + 1))

/* Each failure can take seconds, and a switch has dozens of ports. */
#define FAILURES_MAX 2

static const struct {
	enum sl_counter_id id;
	enum MAD_FIELDS basic, extended;
} port_counters[] = {
	{SL_LINK_DOWNED, IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F},
	{SL_LINK_RECOVERIES, IB_PC_LINK_RECOVERS_F, IB_PC_EXT_LINK_RECOVERS_F},
	{SL_SYMBOL_ERRORS, IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F},
	{SL_RCV_ERRORS, IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F},
	{SL_LINK_INTEGRITY_ERRORS, IB_PC_ERR_LOCALINTEG_F,
	 IB_PC_EXT_ERR_LOCALINTEG_F},
	{SL_BUFFER_OVERRUNS, IB_PC_ERR_EXCESS_OVR_F,
	 IB_PC_EXT_ERR_EXCESS_OVR_F},
	{SL_XMIT_DISCARDS, IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F},
	{SL_XMIT_WAIT, IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F},
	{SL_RELAY_ERRORS, IB_PC_ERR_SWITCH_REL_F, IB_PC_EXT_ERR_SWITCH_REL_F},
	{SL_XMIT_CONSTRAINT_ERRORS, IB_PC_ERR_XMTCONSTR_F,
	 IB_PC_EXT_ERR_XMTCONSTR_F},
	{SL_RCV_CONSTRAINT_ERRORS, IB_PC_ERR_RCVCONSTR_F,
	 IB_PC_EXT_ERR_RCVCONSTR_F},
	{SL_REMOTE_PHYSICAL_ERRORS, IB_PC_ERR_PHYSRCV_F,
	 IB_PC_EXT_ERR_PHYSRCV_F},
	{SL_VL15_DROPPED, IB_PC_VL15_DROPPED_F, IB_PC_EXT_VL15_DROPPED_F},
	{SL_XMIT_DATA, IB_PC_XMT_BYTES_F, IB_PC_EXT_XMT_BYTES_F},
	{SL_RCV_DATA, IB_PC_RCV_BYTES_F, IB_PC_EXT_RCV_BYTES_F},
};

static const struct {
	enum sl_counter_id id;
	enum MAD_FIELDS field;
} discard_details[] = {
	{SL_INACTIVE_DISCARDS, IB_PC_XMT_INACT_DISC_F},
	{SL_MTU_DISCARDS, IB_PC_XMT_NEIGH_MTU_DISC_F},
	{SL_LIFETIME_DISCARDS, IB_PC_XMT_SW_LIFE_DISC_F},
	{SL_HOQ_DISCARDS, IB_PC_XMT_SW_HOL_DISC_F},
};

struct cli_agent {
	ib_portid_t address;
	bool has_cap_mask, has_details, lacks_details;
	uint32_t cap_mask;
	/* This counts the ports in a row that could not be read. */
	int failures;
	UT_hash_handle hh;
};

struct perf_query {
	struct ibmad_port *mad;
	struct cli_agent *agent;
	int port;
	uint8_t data[IB_MAD_SIZE];
};

static bool query_send(struct perf_query *query, unsigned int attribute)
{
	memset(query->data, 0, sizeof(query->data));
	return pma_query_via(query->data, &query->agent->address, query->port,
			     0, attribute, query->mad);
}

static void reading_set_counter(struct cli_reading *reading,
				const struct perf_query *query, int id,
				enum MAD_FIELDS field)
{
	sl_counter_set(&reading->counters, id,
		       cli_mad_field(query->data, field),
		       sl_counter_table[id].bits);
}

static void reading_set_extended(struct cli_reading *reading,
				 struct perf_query *query)
{
	struct sl_counters *counters = &reading->counters;

	for (size_t i = 0; i < SL_COUNT(port_counters); i++) {
		int id = port_counters[i].id;
		bool data = id == SL_XMIT_DATA || id == SL_RCV_DATA;
		uint64_t value;

		if (!(query->agent->cap_mask &
		      (data ? CAP_EXT_DATA : CAP_EXT_ERRORS)) ||
		    !sl_counter_present(counters, id))
			continue;
		value = mad_get_field64(query->data, 0,
					port_counters[i].extended);
		reading->narrow_saturated |=
			counters->saturated & UINT64_C(1) << id;
		sl_counter_set(counters, id, value, 64);
	}
}

static bool agent_learn_cap_mask(struct perf_query *query)
{
	struct cli_agent *agent = query->agent;

	if (!agent->has_cap_mask && query_send(query, CLASS_PORT_INFO)) {
		agent->has_cap_mask = true;
		agent->cap_mask = cli_mad_field(query->data, IB_CPI_CAPMASK_F) |
				  cli_mad_field(query->data, IB_CPI_CAPMASK2_F)
					  << 16;
	}
	return agent->has_cap_mask;
}

static bool reading_fill(struct cli_reading *reading, struct perf_query *query)
{
	struct cli_agent *agent = query->agent;

	if (!agent_learn_cap_mask(query) ||
	    !query_send(query, IB_GSI_PORT_COUNTERS))
		return false;
	for (size_t i = 0; i < SL_COUNT(port_counters); i++) {
		if (port_counters[i].id != SL_XMIT_WAIT ||
		    agent->cap_mask & CAP_XMIT_WAIT)
			reading_set_counter(reading, query, port_counters[i].id,
					    port_counters[i].basic);
	}

	if (agent->cap_mask & (CAP_EXT_DATA | CAP_EXT_ERRORS)) {
		/* --watch must not subtract a basic counter from a wide one. */
		if (!query_send(query, IB_GSI_PORT_COUNTERS_EXT))
			return false;
		reading_set_extended(reading, query);
	}

	/* This attribute is optional, and no capability bit announces it. */
	if (agent->lacks_details ||
	    !query_send(query, IB_GSI_PORT_XMIT_DISCARD_DETAILS)) {
		/* If the agent has answered it before, this reply was lost. */
		agent->lacks_details = !agent->has_details;
		return agent->lacks_details;
	}
	agent->has_details = true;
	for (size_t i = 0; i < SL_COUNT(discard_details); i++)
		reading_set_counter(reading, query, discard_details[i].id,
				    discard_details[i].field);
	return true;
}

static struct cli_agent *agents_get(struct cli_agents *agents,
				    const ibnd_port_t *port)
{
	int lid = port->base_lid;
	struct cli_agent *agent;

	HASH_FIND_INT(agents->by_lid, &lid, agent);
	if (agent)
		return agent;
	agent = calloc(1, sizeof(*agent));
	if (!agent)
		return NULL;
	agent->address = cli_fabric_pma_address(agents->fabric, port);
	HASH_ADD_INT(agents->by_lid, address.lid, agent);
	if (agent->hh.tbl)
		return agent;
	free(agent);
	return NULL;
}

void cli_perf_read(struct cli_agents *agents, const ibnd_port_t *port,
		   struct cli_reading *reading)
{
	struct perf_query query = {
		.mad = agents->fabric->mad,
		.agent = port->base_lid ? agents_get(agents, port) : NULL,
		.port = port->portnum,
	};

	memset(reading, 0, sizeof(*reading));
	if (!query.agent || query.agent->failures == FAILURES_MAX)
		return;
	if (reading_fill(reading, &query)) {
		query.agent->failures = 0;
	} else {
		query.agent->failures++;
		memset(reading, 0, sizeof(*reading));
	}
}

void cli_agents_free(struct cli_agents *agents)
{
	CLI_HASH_FREE(agents->by_lid);
}
