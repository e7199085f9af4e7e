/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The stand-in librdmacm, with the kernel's part of the work. Like the real
 * one it moves QPs through its own import of ibv_modify_qp, in the calling
 * thread, and fills an id's public fields only when an event is read.
 */
#ifndef SIM_CM_H
#define SIM_CM_H

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include "sa/sa.h"

/* The private data that each message has room for. */
enum {
	CM_REQUEST_DATA = 92,
	CM_REQUEST_DATA_IP = 56,
	CM_REJECT_DATA = 148,
	CM_REPLY_DATA = 196
};

enum cm_state {
	CM_IDLE,
	CM_BOUND,
	CM_LISTENING,
	CM_ADDR_RESOLVED,
	CM_ROUTE_QUERY,
	CM_ROUTE_RESOLVED,
	CM_REQUEST_SENT,
	CM_REQUEST_RECEIVED,
	CM_REPLY_SENT,
	CM_REPLY_RECEIVED,
	CM_CONNECTED,
	CM_DISCONNECT_SENT,
	CM_DISCONNECT_RECEIVED,
	CM_ENDED
};

struct cm_channel {
	struct rdma_event_channel rdma;
	struct sim_mailbox events;
};

struct cm_id {
	struct rdma_cm_id rdma;
	struct ibv_sa_path_rec public_path;
	bool synchronous;

	/* The kernel's side, under the lock. */
	enum cm_state state;
	struct rdma_addr addr;
	struct sim_port *port; /* NULL while bound to no device */
	struct ibv_sa_path_rec path;
	bool has_path, owns_port, passive, reuses_address, dead;
	uint8_t tos;
	int ack_timeout; /* -1 leaves it to the path */
	uint64_t query;
	int resends, resend_ms; /* of the query */
	struct sim_timer timer;
	struct cm_id *peer;
	struct cm_id *listener; /* until the request has been read */
	struct rdma_conn_param ours, theirs;
	unsigned int unacked;
	struct cm_id *prev, *next;
};

struct cm_event {
	struct sim_letter letter;
	struct rdma_cm_event rdma;
	uint8_t data[CM_REPLY_DATA];
};

extern struct cm_id *cm_ids;

static inline struct sim_mailbox *cm_mailbox(struct rdma_event_channel *channel)
{
	return &((struct cm_channel *) channel)->events;
}

/* librdmacm's convention. */
static inline int cm_result(int error)
{
	if (!error)
		return 0;
	errno = error;
	return -1;
}

/* id.c */
struct cm_id *cm_new_child(struct cm_id *listener);
/* Opens the devices on first use; call it unlocked then. */
int cm_open_devices(void);
/* Copies the kernel's side to the public fields. */
void cm_publish(struct cm_id *id);

/* event.c */
struct cm_event *cm_post(struct cm_id *id, enum rdma_cm_event_type type,
			 int status);
/* Unlocks, and waits for the outcome if the id is synchronous. */
int cm_finish(struct cm_id *id, int error);

/* address.c */
bool cm_is_wildcard(const struct sockaddr *address);
uint16_t cm_port_number(const struct sockaddr *address);
uint64_t cm_service_id(const struct cm_id *id, const struct sockaddr *address);
int cm_bind(struct cm_id *id, const struct sockaddr *address);

/* connect.c */
/* What the peer notices when @id goes away. */
void cm_hang_up(struct cm_id *id);
/* Unlocked. Readies the QP after a reply and confirms; returns an errno. */
int cm_take_reply(struct cm_id *id);

/* qp.c: unlocked; both return an errno, and do nothing without a QP. */
int cm_ready_qp(struct cm_id *id);
int cm_fail_qp(struct cm_id *id);

#endif /* SIM_CM_H */
