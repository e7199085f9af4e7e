/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the connecting and the accepting side share. */
#ifndef SL_RDM_CM_H
#define SL_RDM_CM_H

#include <string.h>

#include "rdm/conn.h"

/* These are reasons for sl_rdm_give_up(). */
#define SL_PEER_CLOSED "the peer has closed its endpoint or given up"
#define SL_PEER_FORGOT "the peer has restarted or given up"

/* An event's facts, which outlast its acknowledgement. */
struct sl_rdm_cm_event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	uint8_t data[UINT8_MAX];
	uint8_t len;
};

static inline union sl_ip sl_ip_with_port(const struct sockaddr *addr,
					  in_port_t port)
{
	union sl_ip ip = {0};

	memcpy(&ip, addr, sl_ip_size(addr));
	*sl_ip_port(&ip) = port;
	return ip;
}

/* Returns whether @hello is about restoring @conn. */
static inline bool sl_rdm_is_named_by(const struct sl_rdm_conn *conn,
				      const struct sl_hello *hello)
{
	return conn->replays && hello->replay.peer_id == conn->replay_id &&
	       hello->replay.id == conn->remote.replay.id;
}

struct sl_hello sl_rdm_own_hello(const struct sl_rdm_conn *conn);
struct rdma_conn_param sl_rdm_cm_param(const void *data, size_t len);

/* Accepts or rejects the request, and takes over its CM id. */
void sl_rdm_requested(struct sl_rdm_ep *ep,
		      const struct sl_rdm_cm_event *event);

#endif /* SL_RDM_CM_H */
