/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The objects of the stand-in libibverbs. Each starts with its public part. */
#ifndef SIM_OBJECTS_H
#define SIM_OBJECTS_H

#include "core.h"

#define SIM_MAX_SGE 30
#define SIM_MAX_INLINE 512
#define SIM_MTU 4096
#define SIM_MAX_MESSAGE (1U << 30)
#define SIM_FIRST_QP 0x40
#define SIM_MAX_QPS (0x10000 - SIM_FIRST_QP)
#define SIM_PRIVILEGED_QKEY 0x80000000

struct sim_context {
	struct ibv_context ibv;
	struct sim_mailbox events;
	struct sim_context *prev, *next;
};

struct sim_pd {
	struct ibv_pd ibv;
	unsigned int users;
};

struct sim_ah {
	struct ibv_ah ibv;
	struct ibv_ah_attr attr;
};

/* As on a device, a queue gets a slot back when its completion is polled. */
struct sim_cqe {
	struct ibv_wc wc;
	uint32_t *used;
	uint32_t slots;
};

struct sim_cq {
	struct ibv_cq ibv;
	struct sim_host *host;
	struct sim_cqe *ring;
	uint32_t first, count;
	uint32_t held; /* the last so many cannot be polled yet */
	bool armed, solicited_only, broken;
	unsigned int users, unacked;
	struct sim_timer aftermath;
	struct sim_cq *prev, *next;
};

struct sim_recv {
	uint64_t wr_id;
	int num_sge;
	struct ibv_sge sge[];
};

struct sim_send {
	struct ibv_send_wr wr;
	struct ibv_ah_attr ah;
	uint64_t length;
	struct ibv_sge sge[]; /* or the inline data */
};

struct sim_ring {
	char *slots;
	size_t stride;
	uint32_t depth, first;
	uint32_t count; /* not executed yet */
	uint32_t used;	/* not given back yet */
};

struct sim_rq {
	struct sim_ring ring;
	struct ibv_pd *pd;
	uint32_t max_sge;
};

struct sim_srq {
	struct ibv_srq ibv;
	struct sim_rq rq;
	unsigned int users;
};

struct sim_qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
	};
	struct sim_host *host;
	struct ibv_qp_attr attr; /* has the true state */
	bool signal_all, silent;
	bool detached; /* its last-WQE event has been read */
	struct sim_ring sq;
	uint32_t unsignaled; /* executed since the last send completion */
	struct sim_rq own_rq, *rq;
	struct sim_timer retry;
	unsigned int timeouts, rnr_naks; /* of the oldest send */
	/*
	 * It sends this many more without an answer, after those @unanswered.
	 */
	unsigned int answers_to_lose, unanswered;
	unsigned int unacked;
	/* From ibv_wr_start() to ibv_wr_complete(). */
	struct {
		struct sim_counts counts; /* the host's, at the start */
		uint32_t taken;
		int error;
	} batch;
};

static inline struct sim_host *sim_host_of(struct ibv_context *context)
{
	return (struct sim_host *) context->device;
}

/* The upper byte of a number changes, so that a stale one finds nothing. */
static inline uint32_t sim_qp_slot(uint32_t number)
{
	return (number & 0xffff) - SIM_FIRST_QP;
}

static inline struct sim_qp *sim_find_qp(struct sim_host *host, uint32_t number)
{
	uint32_t slot = sim_qp_slot(number);
	struct sim_qp *qp = slot < host->qp_slots ? host->qps[slot] : NULL;

	return qp && qp->ibv.qp_num == number ? qp : NULL;
}

static inline void sim_ring_init(struct sim_ring *ring, uint32_t depth,
				 size_t stride)
{
	ring->depth = depth;
	ring->stride = (stride + 7) & ~(size_t) 7;
	/* Not cleared, so that deep queues cost only the pages they use. */
	ring->slots = sim_grow(NULL, depth * ring->stride + 1);
}

static inline void *sim_ring_at(const struct sim_ring *ring, uint32_t offset)
{
	uint32_t index = ring->first + offset;

	return ring->slots +
	       (index < ring->depth ? index : index - ring->depth) *
		       ring->stride;
}

static inline void *sim_ring_pop(struct sim_ring *ring)
{
	void *slot = sim_ring_at(ring, 0);

	if (!--ring->count || ++ring->first == ring->depth)
		ring->first = 0;
	return slot;
}

/* The status that a test wants this request to end with, or success. */
static inline enum ibv_wc_status sim_planned_status(struct sim_host *host,
						    enum sim_queue queue)
{
	if (host->faults[queue].countdown && !--host->faults[queue].countdown)
		return host->faults[queue].status;
	return IBV_WC_SUCCESS;
}

/* Gives back an object that could not be made. */
static inline void *sim_refuse(void *object, int error)
{
	free(object);
	errno = error;
	return NULL;
}

/* async.c */
void sim_qp_event(struct sim_qp *qp, enum ibv_event_type type);
void sim_cq_event(struct sim_cq *cq);
void sim_forget_events(struct ibv_context *context, const void *object);

/* memory.c: the memory behind a key, or NULL if the access is not allowed. */
void *sim_local(struct ibv_pd *pd, const struct ibv_sge *sge, int access);
void *sim_remote(struct ibv_pd *pd, uint32_t rkey, uint64_t address,
		 uint64_t length, int access);

/* cq.c */
void sim_complete(struct ibv_cq *ibv, const struct sim_cqe *cqe,
		  bool solicited);
void sim_complete_badly(struct sim_qp *qp, enum sim_queue queue, uint64_t wr_id,
			enum ibv_wc_status status, uint32_t slots);
void sim_cq_purge(struct ibv_cq *ibv, uint32_t qp_num);
int sim_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc);
int sim_req_notify_cq(struct ibv_cq *ibv, int solicited_only);

/* qp.c */
void sim_qp_fail(struct sim_qp *qp);
bool sim_valid_ah(struct sim_host *host, const struct ibv_ah_attr *attr);

/* recv.c */
void sim_rq_init(struct sim_rq *rq, struct ibv_pd *pd, uint32_t depth,
		 uint32_t max_sge);
void sim_rq_clear(struct sim_rq *rq);
struct sim_recv *sim_rq_pop(struct sim_qp *qp);
void sim_flush_receives(struct sim_qp *qp);
int sim_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr,
		  struct ibv_recv_wr **bad);
int sim_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad);

/* send.c */
void sim_flush_sends(struct sim_qp *qp);
int sim_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr,
		  struct ibv_send_wr **bad);

/* wire.c: returns a completion status, or one of these. */
enum {
	SIM_NO_ANSWER = -1,
	SIM_NOT_READY = -2
};

int sim_transmit(struct sim_qp *qp, struct sim_send *send);
struct sim_qp *sim_peer_of(struct sim_qp *qp);

#endif /* SIM_OBJECTS_H */
