/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receive queues, a QP's own and shared ones. */
#include "verbs/objects.h"

static struct sim_counts *counts(const struct sim_rq *rq)
{
	return &sim_host_of(rq->pd->context)->counts;
}

void sim_rq_init(struct sim_rq *rq, struct ibv_pd *pd, uint32_t depth,
		 uint32_t max_sge)
{
	rq->pd = pd;
	rq->max_sge = max_sge;
	sim_ring_init(&rq->ring, depth,
		      sizeof(struct sim_recv) +
			      max_sge * sizeof(struct ibv_sge));
}

void sim_rq_clear(struct sim_rq *rq)
{
	counts(rq)->posted_receives -= rq->ring.count;
	rq->ring.first = rq->ring.count = rq->ring.used = 0;
}

struct sim_recv *sim_rq_pop(struct sim_qp *qp)
{
	qp->host->counts.posted_receives--;
	return sim_ring_pop(&qp->rq->ring);
}

void sim_flush_receives(struct sim_qp *qp)
{
	while (qp->own_rq.ring.count)
		sim_complete_badly(qp, SIM_RECV_QUEUE, sim_rq_pop(qp)->wr_id,
				   IBV_WC_WR_FLUSH_ERR, 1);
}

static int post_one(struct sim_rq *rq, const struct ibv_recv_wr *wr)
{
	int error = sim_fault(SIM_CALL_POST_RECV);
	struct sim_recv *recv;

	if (error)
		return error;
	if ((uint32_t) wr->num_sge > rq->max_sge)
		return EINVAL;
	if (rq->ring.used == rq->ring.depth) {
		counts(rq)->refused_posts++;
		return ENOMEM;
	}
	recv = sim_ring_at(&rq->ring, rq->ring.count++);
	rq->ring.used++;
	recv->wr_id = wr->wr_id;
	recv->num_sge = wr->num_sge;
	for (int i = 0; i < wr->num_sge; i++) {
		recv->sge[i] = wr->sg_list[i];
		counts(rq)->empty_buffers += !recv->sge[i].length;
	}
	counts(rq)->posted_receives++;
	return 0;
}

static int post_chain(struct sim_rq *rq, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad)
{
	counts(rq)->recv_doorbells++;
	for (; wr; wr = wr->next) {
		int error = post_one(rq, wr);

		if (error) {
			*bad = wr;
			return error;
		}
	}
	return 0;
}

int sim_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr,
		  struct ibv_recv_wr **bad)
{
	struct sim_qp *qp = (struct sim_qp *) ibv;
	int error = EINVAL;

	sim_lock();
	if (ibv->srq || qp->attr.qp_state == IBV_QPS_RESET)
		*bad = wr;
	else
		error = post_chain(qp->rq, wr, bad);
	if (qp->attr.qp_state == IBV_QPS_ERR)
		sim_flush_receives(qp);
	sim_unlock();
	return error;
}

int sim_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad)
{
	int error;

	sim_lock();
	error = post_chain(&((struct sim_srq *) ibv)->rq, wr, bad);
	sim_unlock();
	return error;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd,
			       struct ibv_srq_init_attr *srq_init_attr)
{
	const struct ibv_srq_attr *attr = &srq_init_attr->attr;
	struct sim_srq *srq = sim_new_object(sizeof(*srq));

	if (!srq)
		return NULL;
	if (!attr->max_wr || attr->max_wr > (uint32_t) sim_config.max_qp_wr ||
	    attr->max_sge > SIM_MAX_SGE)
		return sim_refuse(srq, EINVAL);
	srq->ibv.context = pd->context;
	srq->ibv.srq_context = srq_init_attr->srq_context;
	srq->ibv.pd = pd;
	sim_rq_init(&srq->rq, pd, attr->max_wr, attr->max_sge);
	sim_lock();
	((struct sim_pd *) pd)->users++;
	sim_unlock();
	return &srq->ibv;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	struct sim_srq *own = (struct sim_srq *) srq;

	sim_lock();
	if (own->users) {
		sim_unlock();
		return errno = EBUSY;
	}
	sim_rq_clear(&own->rq);
	((struct sim_pd *) srq->pd)->users--;
	sim_unlock();
	free(own->rq.ring.slots);
	free(own);
	return 0;
}
