/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An RDM endpoint's peers, and its connections to them. */
#ifndef SL_RDM_CONN_H
#define SL_RDM_CONN_H

#include "rdm/ep.h"
#include "verbs/seam/seam.h"

/* A peer outlasts its connections. */
struct sl_rdm_peer {
	struct sl_peer_key key;
	union sl_ip ip;
	uint32_t number;   /* its source in matching; never used twice */
	fi_addr_t index;   /* FI_ADDR_NOTAVAIL if it is not in the vector */
	fi_addr_t user_id; /* its source in entries, or FI_ADDR_NOTAVAIL */
	/*
	 * Its place in the vector, its connections and its messages hold one.
	 */
	unsigned int refs;
	struct sl_rdm_conn *conn; /* the one for sending, or NULL */

	uint32_t own_process; /* what this end calls itself; see sl_hello */
	bool reached;	      /* it has been connected */
	int error;	      /* for the next send */
	/* These are of the present run of tries to connect. */
	int64_t first_try, last_try;
	int retry_ms;
	UT_hash_handle hh;
};

struct sl_rdm_conn {
	struct sl_rdm_ep *ep;
	struct sl_rdm_peer *peer;
	struct sl_rdm_conn *next_by_qp;
	uint32_t source;       /* peer->number */
	uint32_t remote_index; /* goes into every packet */
	/* The receives that the peer has for us, and those that we owe it. */
	int64_t credits, owed, grant_at;
	size_t inline_limit; /* a shorter message fits into its work request */
	bool drops_packets;  /* it has sent a bad one */
	struct sl_qp qp;

	bool initiated;	   /* this end sent the request */
	bool established;  /* it has been, even if it has ended since */
	bool ended;	   /* it is in ep->ended_conns, or closing */
	bool is_unwanted;  /* the peer listens, and has refused it */
	bool is_lingering; /* its last request is a probe, at the close */
	int64_t established_at;
	struct sl_hello remote;

	struct sl_rdm_wr *deferred;  /* not posted yet, in order */
	struct sl_rdm_req *awaiting; /* these wait for a packet */
	struct sl_rdm_msg *messages; /* unmatched ones that still need it */
	int64_t credit_wait_start;   /* ns; 0 unless a send was refused */
	uint64_t credit_waits, credit_wait_ns;

	struct sl_conn base;
	struct sl_ep_diag diag;
	struct sl_seam_conn seam;
	struct sl_rdm_conn *prev, *next;
	struct sl_rdm_conn *prev_blocked, *next_blocked;
	struct sl_rdm_conn *prev_ended, *next_ended;
};

/* peer.c */

/*
 * Finds or makes the peer at @ip, and takes a reference. NULL without memory.
 */
struct sl_rdm_peer *sl_rdm_peer_get(struct sl_rdm_ep *ep,
				    const union sl_ip *ip);
void sl_rdm_peer_put(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer);

/* Finds or makes the peer at an @index of the vector, which keeps it. */
int sl_rdm_peer_at(struct sl_rdm_ep *ep, fi_addr_t index,
		   struct sl_rdm_peer **peer);

/*
 * Finds the connection on which a new operation can be posted at once. If there
 * is none, it makes progress or connects, and returns -FI_EAGAIN or an error.
 */
int sl_rdm_get_conn(struct sl_rdm_ep *ep, fi_addr_t dest, bool takes_credit,
		    struct sl_rdm_conn **conn);

/* Decides whether to try again, after this end's request has failed. */
void sl_rdm_peer_connect_failed(struct sl_rdm_conn *conn,
				const struct sl_conn_end *end);

/* Frees the peers, once the endpoint has no connections or messages. */
void sl_rdm_peers_free(struct sl_rdm_ep *ep);

/* conn.c */

/* Takes over @id, unless it fails. */
int sl_rdm_conn_open(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer,
		     struct rdma_cm_id *id, bool initiated,
		     struct sl_rdm_conn **opened);
int sl_rdm_conn_create_qp(struct sl_rdm_conn *conn);

/* Takes what the peer has said of itself. */
void sl_rdm_conn_set_remote(struct sl_rdm_conn *conn,
			    const struct sl_hello *hello);

/* Halts the connection, and has the next progress close it. */
void sl_rdm_conn_end(struct sl_rdm_conn *conn);

/* Ends it with a report of @err, for which @reason is a sentence. */
SL_COLD void sl_rdm_conn_fail(struct sl_rdm_conn *conn, int err,
			      const char *reason);

/*
 * Ends all that depends on @conn, and frees it. Do not call this while a packet
 * or a completion is being handled.
 */
void sl_rdm_conn_close(struct sl_rdm_conn *conn);

/* Returns the report for an operation with @op_flags that it has cut off. */
uint32_t sl_rdm_conn_report_loss(struct sl_rdm_conn *conn, uint64_t op_flags);

void sl_rdm_conn_count(struct sl_rdm_conn *conn, struct fi_sl_stats *stats);

SL_INLINE struct sl_rdm_conn **sl_rdm_qp_list(struct sl_rdm_ep *ep,
					      uint32_t qp_num)
{
	return &ep->by_qp[sl_hash(qp_num, SL_RDM_QP_BITS)];
}

SL_INLINE struct sl_rdm_conn *sl_rdm_conn_find(struct sl_rdm_ep *ep,
					       uint32_t qp_num)
{
	struct sl_rdm_conn *conn = *sl_rdm_qp_list(ep, qp_num);

	while (conn && conn->qp.number != qp_num)
		conn = conn->next_by_qp;
	return conn;
}

/* cm.c */
int sl_rdm_connect(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer);
int sl_rdm_send_reply(struct sl_conn *base, const void *data, size_t len);

#endif /* SL_RDM_CONN_H */
