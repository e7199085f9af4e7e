/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An RDM endpoint's peers, and its connections to them.
 *
 * A connection holds the operations that are open with its peer. If both ends
 * replay, it outlasts its QP: after a break it is suspended, gets a new QP, and
 * goes on. Otherwise it closes with its QP, and its operations fail.
 */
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
	/* An endpoint sends to itself on one connection, and accepts this. */
	struct sl_rdm_conn *loopback;

	uint32_t own_process; /* what this end calls itself; see sl_hello */
	bool reached;	      /* it has been connected */
	int error;	      /* for the next send that would connect */
	bool has_lost_write; /* one was in doubt, so the next operation fails */
	/* These are of the present run of tries to connect. */
	int64_t first_try, last_try;
	int retry_ms;
	UT_hash_handle hh;
};

/* The steps before a move; see move.c. */
struct sl_rdm_pause {
	bool is_on;			 /* the connection posts no more work */
	bool is_queued, is_acknowledged; /* this end's pause packet */
	bool has_arrived;		 /* the peer's */
};

/* The time from a break or a move until the connection is restored. */
struct sl_rdm_outage {
	bool is_on;
	bool is_move;
	bool has_refused_send; /* so the program may be trying one again */
	int64_t start, end, deadline; /* ms */
	int64_t last_visit, last_try, next_try;
	int wait_ms; /* the next wait between tries is at most this */
	struct sl_report_entry *report; /* of the break, if this end saw it */
	struct sl_rdm_old_id *old_ids;	/* the newest comes first */
};

struct sl_rdm_conn {
	struct sl_rdm_ep *ep;
	struct sl_rdm_peer *peer;
	struct sl_rdm_conn *next_by_qp;
	uint32_t source;       /* peer->number */
	uint32_t remote_index; /* goes into every packet */
	int64_t credits;       /* the receives that the peer has for us */
	/*
	 * It is granted more once we owe it @grant_at. Each packet that arrives
	 * lowers @until_grant, which then drops below 0.
	 */
	int64_t until_grant, grant_at;
	/* The requests that use a receive, on all its QPs. These wrap. */
	uint32_t sent, received;
	size_t inline_limit; /* a shorter message fits into its work request */
	bool drops_packets;  /* it has sent a bad one */
	struct sl_qp qp;

	/* These are of the present QP. */
	bool has_qp;	   /* or at least the CM id for one */
	bool initiated;	   /* this end sent the request */
	bool established;  /* it has been, even if it has ended since */
	bool ended;	   /* it is in ep->ended_conns, or closing */
	bool is_unwanted;  /* the peer listens, and has refused it */
	bool is_lingering; /* its last request is a probe, at the close */
	bool cm_failed;	   /* its CM id has ended with an error */
	struct sl_rdm_pause pause;
	int64_t established_at;

	struct sl_hello remote;
	bool replays; /* both ends do, and no failure has ruled it out */
	uint64_t replay_id;
	uint32_t attempt; /* counts this end's requests */
	struct sl_rdm_outage outage;
	/* The sends that a broken QP has failed, in order. */
	struct sl_op_list unacknowledged;
	bool peer_stopped_before; /* so it has carried out none of them */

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
	struct sl_rdm_conn *prev_suspended, *next_suspended;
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

/* Does the same for a suspended connection. */
int sl_rdm_conn_use_id(struct sl_rdm_conn *conn, struct rdma_cm_id *id,
		       bool initiated);
int sl_rdm_conn_create_qp(struct sl_rdm_conn *conn);

/*
 * Stops the QP, and acts on all its completions. The connection counts as ended
 * afterwards. The rule of sl_rdm_conn_close() holds here too.
 */
void sl_rdm_conn_release_qp(struct sl_rdm_conn *conn);

/* Takes what the peer has said of itself. */
void sl_rdm_conn_set_remote(struct sl_rdm_conn *conn,
			    const struct sl_hello *hello);

/* Halts the connection, and has the next progress suspend or close it. */
void sl_rdm_conn_end(struct sl_rdm_conn *conn);

/* Ends it for good, with a report of @err, for which @reason is a sentence. */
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

static inline int64_t sl_rdm_conn_owed(const struct sl_rdm_conn *conn)
{
	return conn->grant_at - 1 - conn->until_grant;
}

static inline void sl_rdm_conn_set_owed(struct sl_rdm_conn *conn, int64_t owed)
{
	conn->until_grant = conn->grant_at - 1 - owed;
}

static inline struct sl_rdm_conn *sl_rdm_conn_of_qp(struct sl_qp *qp)
{
	return container_of(qp, struct sl_rdm_conn, qp);
}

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
int sl_rdm_connect_again(struct sl_rdm_conn *conn);
bool sl_rdm_port_is_down(const struct sl_rdm_conn *conn);

/* accept.c */
int sl_rdm_send_reply(struct sl_conn *base, const void *data, size_t len);

/* old_id.c */

/* Takes over the connection's CM id and QP. Returns false if it cannot. */
bool sl_rdm_old_id_keep(struct sl_rdm_conn *conn, struct rdma_cm_id *id);

/* Has the connection ignore the events of the ids that it keeps. */
void sl_rdm_old_ids_ignore(struct sl_rdm_conn *conn);
void sl_rdm_old_ids_destroy(struct sl_rdm_conn *conn);

/* reconnect.c */

/*
 * Releases the QP of a connection that is to be restored. After false, the
 * caller closes the connection.
 */
bool sl_rdm_suspend(struct sl_rdm_conn *conn);

/* Goes on, once the new QP is established. It may fail the connection. */
void sl_rdm_resume(struct sl_rdm_conn *conn);

/* Ends a suspended connection for good. @reason completes "..., as ". */
void sl_rdm_give_up(struct sl_rdm_conn *conn, int err, const char *reason);

/* Frees what the outage holds, if there is one. */
void sl_rdm_outage_end(struct sl_rdm_conn *conn);

/* Starts the tries that are due, and gives up where the time is over. */
void sl_rdm_reconnect_progress(struct sl_rdm_ep *ep);

/* replay.c */

/* Takes a send that has failed, until it is known whether the peer got it. */
void sl_rdm_replay_hold(struct sl_rdm_conn *conn, struct sl_op *op);

/* Returns whether the oldest such send has failed on an earlier QP too. */
bool sl_rdm_replay_is_stuck(const struct sl_rdm_conn *conn);

struct sl_rdm_replayed {
	size_t repeated;
	bool write_in_doubt;
};

/*
 * Completes the sends that the peer's count covers, and defers the others
 * again. Returns -FI_EREMOTEIO if the count cannot be right, or -FI_ENOMEM.
 */
int sl_rdm_replay(struct sl_rdm_conn *conn, struct sl_rdm_replayed *outcome);

/* Fails them all, as the connection closes. */
void sl_rdm_replay_fail(struct sl_rdm_conn *conn);

/* move.c */

/* Starts to move to a new path. Returns false if the peer cannot do that. */
bool sl_rdm_move(struct sl_rdm_conn *conn);
void sl_rdm_pause_sent(struct sl_rdm_conn *conn);

/* Returns NULL, or what is wrong with the packet. */
const char *sl_rdm_pause_arrived(struct sl_rdm_conn *conn);

#endif /* SL_RDM_CONN_H */
