/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The way to the subnet administrator, for the CM, for umad and for datagrams
 * to QP 1. Faults apply on the way; the built-in SA or OpenSM answers.
 */
#ifndef SIM_SA_H
#define SIM_SA_H

#include <infiniband/umad_sa.h>

#include "core.h"

struct sim_mad {
	struct umad_hdr header;
	uint8_t rmpp[12], sm_key[8], attribute_offset[4];
	__be64 mask;
	struct ibv_path_record path;
	uint8_t rest[UMAD_LEN_SA_DATA - sizeof(struct ibv_path_record)];
};

_Static_assert(sizeof(struct sim_mad) == 256, "a MAD has 256 bytes");

/* Which fields of a PathRecord a query gives. */
enum {
	SIM_ASK_SERVICE_ID = 3 << 0,
	SIM_ASK_DGID = 1 << 2,
	SIM_ASK_SGID = 1 << 3,
	SIM_ASK_DLID = 1 << 4,
	SIM_ASK_SLID = 1 << 5,
	SIM_ASK_TRAFFIC_CLASS = 1 << 10,
	SIM_ASK_REVERSIBLE = 1 << 11,
	SIM_ASK_PATH_COUNT = 1 << 12,
	SIM_ASK_PKEY = 1 << 13,
	SIM_ASK_QOS_CLASS = 1 << 14,
};

/* Runs later, any number of times. The requester may be gone by then. */
typedef void sim_reply_fn(struct sim_port *port, uint64_t requester,
			  const struct sim_mad *reply);

/* front.c */
void sim_sa_ask(struct sim_port *port, const struct sim_mad *query,
		sim_reply_fn *reply, uint64_t requester);
/* OpenSM's answer, with the transaction ID that it was sent. */
void sim_sa_answered(const struct sim_mad *reply);
void sim_path_query(struct sim_mad *mad, const union ibv_gid *from,
		    const union ibv_gid *to);

/* builtin.c */
struct sim_port *sim_query_source(const struct sim_mad *mad);
struct sim_port *sim_query_destination(const struct sim_mad *mad);
/* Turns a query into its reply. */
void sim_builtin_answer(struct sim_mad *mad, const struct sim_sa *sa);

/* opensm.c */
struct sim_node {
	union ibv_gid gid;
	uint16_t lid;
};

/* Returns how many hosts the fabric bed has, or 0 if it is not in use. */
int sim_opensm_attach(struct sim_node nodes[SIM_MAX_HOSTS]);
/* Returns false if it is not in use. */
bool sim_opensm_send(const struct sim_mad *query);

#endif /* SIM_SA_H */
