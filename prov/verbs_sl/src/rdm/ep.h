/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The RDM endpoint. It has one device CQ, one shared receive queue, and a
 * connection to each peer that it has talked to.
 *
 *   ep.c        the object            progress.c  polls, and hands work on
 *   peer.c      when to connect       packet.c    acts on each type of packet
 *   cm.c        connection events     recv.c      the receive calls
 *   conn.c      a connection's life   deliver.c   pairs messages and receives
 *   post.c      posting, and credits  send.c      the send calls
 *   request.c   ends operations       rndv.c      large messages
 *   receives.c  stocks the device     probe.c     finds lost peers
 *   accept.c    answers requests      move.c      follows a re-route
 *   reconnect.c mends a break         replay.c    sends again what it lost
 *   rma.c, atomic.c, thread.c, linger.c, old_id.c
 */
#ifndef SL_RDM_EP_H
#define SL_RDM_EP_H

#include <pthread.h>

#include "conn/conn.h"
#include "health/async.h"
#include "queue/cq.h"
#include "rdm/av.h"
#include "rdm/cntr.h"
#include "rdm/cq.h"
#include "rdm/match.h"
#include "rdm/pool.h"
#include "rdm/wire.h"

#define SL_RDM_QP_BITS 10
#define SL_RDM_AWAITING_BITS 10
#define SL_RDM_SMALL_PACKET 256

enum sl_rdm_counter {
	SL_COUNT_SEND,
	SL_COUNT_RECV,
	SL_COUNT_READ,
	SL_COUNT_WRITE,
	SL_COUNT_REMOTE_READ,
	SL_COUNT_REMOTE_WRITE,
	SL_RDM_COUNTERS
};

/* What an endpoint knows of one address of its vector. */
struct sl_rdm_slot {
	struct sl_rdm_conn *idle_conn; /* set while it has nothing deferred */
	struct sl_rdm_peer *peer;
};

/* A buffer of the shared receive queue. */
struct sl_rdm_rx_buffer {
	struct sl_pool_item item;
	struct sl_op op;
	struct ibv_sge sge;
	uint32_t qp_num;
	_Alignas(64) char packet[];
};

SL_INLINE struct sl_rdm_rx_buffer *sl_rdm_rx_buffer_of(struct sl_op *op)
{
	return container_of(op, struct sl_rdm_rx_buffer, op);
}

struct sl_rdm_ep {
	struct fid_ep fid;
	struct sl_progress *progress;
	struct sl_rdm_domain *domain;
	struct sl_rdm_cq *tx_cq, *rx_cq;
	struct sl_rdm_cntr *cntrs[SL_RDM_COUNTERS];
	/* These are for the calls that take no flags. */
	uint64_t tx_flags, rx_flags;
	/*
	 * These are FI_COMPLETION, unless the CQ is for selective completion.
	 */
	uint64_t tx_forced_flags, rx_forced_flags;
	/* A completion with one of these sl_op flags takes the long way. */
	uint32_t unusual_op_flags;
	bool directed; /* FI_DIRECTED_RECV */
	bool enabled, closing;
	bool takes_receives; /* it is enabled, and has a CQ for them */

	struct sl_rdm_slot *slots;
	size_t slot_count;
	size_t max_size, inject_size, min_multi_recv;
	/*
	 * How many more work requests the device CQ has room for. Below
	 * @signal_below every one is signalled, so that they all come back.
	 */
	uint32_t wr_room, signal_below;
	uint64_t next_msg_id;

	struct sl_cq cq;
	struct sl_hw_cq *hw_cq;
	struct sl_async_sleeper sleeper; /* added at the first sleep */
	uint32_t wr_total;
	/* These have left the device, and wait for sl_rdm_handle_ended(). */
	struct sl_op_list ended;
	struct sl_rdm_wr *finished_wrs;
	struct sl_pool reqs, wrs, bounce_buffers;
	struct sl_op_pool send_ops; /* each has a struct sl_rdm_copy */

	struct sl_srq srq;
	struct sl_pool rx_pool;
	struct ibv_recv_wr *rx_held; /* buffers that wait to be posted again */
	uint32_t rx_held_count, rx_total;
	uint32_t repost_at; /* this many held buffers make a chain */
	uint32_t rx_burst;  /* completions since a poll last ran short */

	struct sl_rdm_av *av;
	struct sl_rdm_ep *prev_of_av, *next_of_av;
	struct sl_rdm_peer *peers;
	uint32_t last_peer_number;
	struct sl_backoff *backoffs;
	struct sl_rdm_conn *conns;
	struct sl_rdm_conn *blocked; /* they wait for room, not for credit */
	struct sl_rdm_conn *ended_conns;       /* to be suspended or closed */
	struct sl_rdm_conn *suspended;	       /* they are being restored */
	int64_t reconnect_due, last_reconnect; /* ms */
	unsigned int conn_count, connecting;
	struct sl_match_msg *claimed;
	size_t buffered_min, buffered_limit; /* only for fi_getopt() */

	struct rdma_event_channel *cm_channel;
	struct rdma_cm_id *listener;
	struct sl_rdm_ended_id *ended_ids; /* they wait for their port */
	int polls_until_cm;
	int64_t last_cm_us, cm_interval_us;
	int64_t last_probe_ms;
	bool has_refused; /* a request, and has said so on stderr */
	int tos;	  /* or SL_UNSET */

	pthread_t thread;
	bool has_thread;
	struct sl_ext ext;
	struct fi_sl_stats stats; /* all but what its present QPs count */
	_Atomic uint32_t report;

	struct sl_rdm_conn *by_qp[1 << SL_RDM_QP_BITS];
	/* The requests that wait for a packet, by their message's id. */
	struct sl_rdm_req *awaiting[1 << SL_RDM_AWAITING_BITS];
	struct sl_match tagged, untagged;
};

SL_INLINE struct sl_rdm_ep *sl_rdm_ep_of(struct fid_ep *fid)
{
	return container_of(fid, struct sl_rdm_ep, fid);
}

int sl_rdm_ep_open(struct fid_domain *domain_fid, struct fi_info *info,
		   struct fid_ep **fid, void *context);

/* progress.c, with sl_rdm_progress() */

/* Makes progress, and prepares the endpoint's wake for a sleep. */
int sl_rdm_arm(struct sl_rdm_ep *ep);

/* Acts on the operations in ep->ended. */
void sl_rdm_handle_ended(struct sl_rdm_ep *ep);

/* receives.c */

int sl_rdm_receives_open(struct sl_rdm_ep *ep, uint32_t depth);
void sl_rdm_receives_close(struct sl_rdm_ep *ep);

/* Adds the buffers that the endpoint's connections need. */
int sl_rdm_receives_stock(struct sl_rdm_ep *ep);

/* Posts the held buffers, and adds more if the peers have sent in a burst. */
void sl_rdm_receives_repost(struct sl_rdm_ep *ep);

SL_INLINE void sl_rdm_receives_hold(struct sl_rdm_ep *ep,
				    struct sl_rdm_rx_buffer *buffer)
{
	buffer->op.flags = FI_MSG | FI_RECV | SL_OP_INTERNAL | SL_OP_SHARED;
	buffer->op.wr.next = ep->rx_held;
	ep->rx_held = &buffer->op.wr;
	ep->rx_held_count++;
}

/* Posts the held buffers, once there are enough for a chain. */
SL_INLINE void sl_rdm_receives_top_up(struct sl_rdm_ep *ep)
{
	if (ep->rx_held_count >= ep->repost_at)
		sl_rdm_receives_repost(ep);
}

/* cm.c */

/* These need no lock. @addr may be NULL. */
int sl_rdm_cm_open(struct sl_rdm_ep *ep, const struct sockaddr *addr);
int sl_rdm_cm_bind(struct sl_rdm_ep *ep, const struct sockaddr *addr);
void sl_rdm_cm_close(struct sl_rdm_ep *ep);

/*
 * Destroys an @id without a QP, which tells its peer. While the port is down,
 * that is put off: the message would be lost, and on Soft-RoCE it would end the
 * port's connection manager for good.
 */
void sl_rdm_cm_disconnect(struct sl_rdm_ep *ep, struct rdma_cm_id *id);

/* Goes on with the connections whose lookups have ended, and takes events. */
void sl_rdm_cm_progress(struct sl_rdm_ep *ep);

/* peer.c: the vector has gained or lost @address. */
void sl_rdm_peer_inserted(struct sl_rdm_ep *ep,
			  const struct sl_rdm_address *address);
void sl_rdm_peer_removed(struct sl_rdm_ep *ep,
			 const struct sl_rdm_address *address);

/* Returns a value for sl_hello.process that no recent connection has had. */
uint32_t sl_rdm_new_process_id(void);

/*
 * probe.c: once in each FI_OFI_SL_STALL_TIMEOUT, it tests the connections that
 * only wait for their peer.
 */
void sl_rdm_probe_peers(struct sl_rdm_ep *ep);

/* thread.c: these two are called without the lock. */
int sl_rdm_thread_start(struct sl_rdm_ep *ep);
void sl_rdm_thread_stop(struct sl_rdm_ep *ep);

/*
 * linger.c: waits until the peers have acknowledged what the program takes to
 * be sent, but no longer than FI_OFI_SL_LINGER_TIMEOUT. It takes the lock.
 */
void sl_rdm_linger(struct sl_rdm_ep *ep);

/* The data calls. */
extern struct fi_ops_msg sl_rdm_msg_ops;
extern struct fi_ops_tagged sl_rdm_tagged_ops;
extern struct fi_ops_rma sl_rdm_rma_ops;
extern struct fi_ops_atomic sl_rdm_atomic_ops;

ssize_t sl_rdm_cancel(struct fid *fid, void *context);
int sl_rdm_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
			enum fi_op op, struct fi_atomic_attr *attr,
			uint64_t flags);

#endif /* SL_RDM_EP_H */
