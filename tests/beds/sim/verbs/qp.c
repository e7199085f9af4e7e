/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Queue pairs and their states, and address handles. */
#include <sys/param.h>

#include "verbs/objects.h"

/* The attributes that a change of state needs, and those that it allows. */
struct transition {
	enum ibv_qp_type type;
	enum ibv_qp_state from, to;
	int needed, allowed;
};

#define WHERE (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define RC_TUNING (IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER)

static const struct transition transitions[] = {
	{IBV_QPT_UD, IBV_QPS_RESET, IBV_QPS_INIT, WHERE | IBV_QP_QKEY, 0},
	{IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_INIT, 0, WHERE | IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_INIT, IBV_QPS_RTR, 0,
	 IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_QKEY},
	{IBV_QPT_UD, IBV_QPS_SQE, IBV_QPS_RTS, 0, IBV_QP_QKEY},
	{IBV_QPT_RC, IBV_QPS_RESET, IBV_QPS_INIT, WHERE | IBV_QP_ACCESS_FLAGS,
	 0},
	{IBV_QPT_RC, IBV_QPS_INIT, IBV_QPS_INIT, 0,
	 WHERE | IBV_QP_ACCESS_FLAGS},
	{IBV_QPT_RC, IBV_QPS_INIT, IBV_QPS_RTR,
	 IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	 IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
	{IBV_QPT_RC, IBV_QPS_RTR, IBV_QPS_RTS,
	 IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
		 IBV_QP_MAX_QP_RD_ATOMIC,
	 RC_TUNING},
	{IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_RTS, 0, RC_TUNING},
};

static bool fits(const struct ibv_pd *pd, const struct ibv_qp_init_attr *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;
	uint32_t max_wr = sim_config.max_qp_wr;

	if (!attr->send_cq || attr->send_cq->context != pd->context ||
	    !attr->recv_cq || attr->recv_cq->context != pd->context)
		return false;
	if (attr->srq ? attr->srq->context != pd->context
		      : cap->max_recv_wr > max_wr ||
				cap->max_recv_sge > SIM_MAX_SGE)
		return false;
	return cap->max_send_wr <= max_wr && cap->max_send_sge <= SIM_MAX_SGE &&
	       cap->max_inline_data <= SIM_MAX_INLINE;
}

static void count_uses(struct sim_qp *qp, int change)
{
	((struct sim_pd *) qp->ibv.pd)->users += change;
	((struct sim_cq *) qp->ibv.send_cq)->users += change;
	((struct sim_cq *) qp->ibv.recv_cq)->users += change;
	if (qp->ibv.srq)
		((struct sim_srq *) qp->ibv.srq)->users += change;
	qp->host->counts.qps += change;
}

static void give_number(struct sim_qp *qp)
{
	struct sim_host *host = qp->host;
	uint32_t slot = 0;

	while (slot < host->qp_slots && host->qps[slot])
		slot++;
	if (slot == SIM_MAX_QPS)
		sim_die("a host has %d QPs", SIM_MAX_QPS);
	if (slot == host->qp_slots)
		host->qps =
			sim_grow(host->qps, ++host->qp_slots * sizeof(void *));
	qp->ibv.qp_num = host->qp_generation++ << 16 | (SIM_FIRST_QP + slot);
	host->qps[slot] = qp;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd,
			     struct ibv_qp_init_attr *qp_init_attr)
{
	const struct ibv_qp_init_attr *attr = qp_init_attr;
	const struct ibv_qp_cap *cap = &attr->cap;
	struct sim_qp *qp = sim_new_object(sizeof(*qp));

	if (!qp)
		return NULL;
	if (attr->qp_type != IBV_QPT_RC && attr->qp_type != IBV_QPT_UD)
		return sim_refuse(qp, EOPNOTSUPP);
	if (!fits(pd, attr))
		return sim_refuse(qp, EINVAL);

	qp->ibv = (struct ibv_qp){.context = pd->context,
				  .qp_context = attr->qp_context,
				  .pd = pd,
				  .send_cq = attr->send_cq,
				  .recv_cq = attr->recv_cq,
				  .srq = attr->srq,
				  .qp_type = attr->qp_type};
	qp->host = sim_host_of(pd->context);
	qp->attr.cap = *cap;
	qp->signal_all = attr->sq_sig_all;
	sim_ring_init(&qp->sq, cap->max_send_wr,
		      sizeof(struct sim_send) +
			      MAX(cap->max_send_sge * sizeof(struct ibv_sge),
				  cap->max_inline_data));
	sim_rq_init(&qp->own_rq, pd, attr->srq ? 0 : cap->max_recv_wr,
		    cap->max_recv_sge);
	qp->rq = attr->srq ? &((struct sim_srq *) attr->srq)->rq : &qp->own_rq;
	sim_lock();
	give_number(qp);
	count_uses(qp, 1);
	sim_unlock();
	return &qp->ibv;
}

/* Pending requests vanish without a completion. */
static void reset(struct sim_qp *qp)
{
	sim_timer_stop(&qp->retry);
	sim_cq_purge(qp->ibv.send_cq, qp->ibv.qp_num);
	sim_cq_purge(qp->ibv.recv_cq, qp->ibv.qp_num);
	sim_rq_clear(&qp->own_rq);
	qp->sq.first = qp->sq.count = qp->sq.used = 0;
	qp->unsignaled = qp->timeouts = qp->rnr_naks = 0;
	qp->answers_to_lose = qp->unanswered = 0;
	qp->attr = (struct ibv_qp_attr){.cap = qp->attr.cap};
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	struct sim_qp *own = (struct sim_qp *) qp;

	sim_lock();
	own->host->counts.hasty_destroys +=
		qp->srq && own->attr.dest_qp_num && !own->detached;
	reset(own);
	own->host->qps[sim_qp_slot(qp->qp_num)] = NULL;
	count_uses(own, -1);
	sim_forget_events(qp->context, own);
	sim_await_zero(&own->unacked, "a QP's events to be acknowledged");
	sim_unlock();
	free(own->sq.slots);
	free(own->own_rq.ring.slots);
	free(own);
	return 0;
}

void sim_qp_fail(struct sim_qp *qp)
{
	if (qp->attr.qp_state == IBV_QPS_ERR)
		return;
	qp->attr.qp_state = IBV_QPS_ERR;
	sim_flush_sends(qp);
	sim_flush_receives(qp);
	if (qp->ibv.srq)
		sim_qp_event(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void sim_silence_qps(struct sim_host *host)
{
	for (uint32_t i = 0; i < host->qp_slots; i++) {
		if (host->qps[i])
			host->qps[i]->silent = true;
	}
}

bool sim_valid_ah(struct sim_host *host, const struct ibv_ah_attr *attr)
{
	const struct sim_port *port = sim_port_of(host, attr->port_num);

	return port && attr->dlid && (attr->is_global || !port->requires_grh) &&
	       attr->sl < 16 &&
	       attr->src_path_bits == sim_path_bits(attr->src_path_bits) &&
	       attr->static_rate != 1 && attr->static_rate < 32 &&
	       !(attr->is_global && attr->grh.sgid_index);
}

static bool may_move(const struct sim_qp *qp, enum ibv_qp_state to, int mask)
{
	mask &= ~(IBV_QP_STATE | IBV_QP_CUR_STATE);
	if (to == IBV_QPS_RESET)
		return !mask;
	if (to == IBV_QPS_ERR)
		return !mask && qp->attr.qp_state != IBV_QPS_RESET;
	for (size_t i = 0; i < SIM_COUNT(transitions); i++) {
		const struct transition *row = &transitions[i];

		if (row->type == qp->ibv.qp_type &&
		    row->from == qp->attr.qp_state && row->to == to)
			return (mask & ~row->allowed) == row->needed;
	}
	return false;
}

static void merge(struct ibv_qp_attr *to, const struct ibv_qp_attr *from,
		  int mask)
{
#define TAKE(bit, field) (to->field = mask & (bit) ? from->field : to->field)
	TAKE(IBV_QP_STATE, qp_state);
	TAKE(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	TAKE(IBV_QP_PKEY_INDEX, pkey_index);
	TAKE(IBV_QP_PORT, port_num);
	TAKE(IBV_QP_QKEY, qkey);
	TAKE(IBV_QP_AV, ah_attr);
	TAKE(IBV_QP_PATH_MTU, path_mtu);
	TAKE(IBV_QP_TIMEOUT, timeout);
	TAKE(IBV_QP_RETRY_CNT, retry_cnt);
	TAKE(IBV_QP_RNR_RETRY, rnr_retry);
	TAKE(IBV_QP_RQ_PSN, rq_psn);
	TAKE(IBV_QP_SQ_PSN, sq_psn);
	TAKE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	TAKE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	TAKE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
	TAKE(IBV_QP_DEST_QPN, dest_qp_num);
#undef TAKE
}

static bool in_range(struct sim_host *host, const struct ibv_qp_attr *attr,
		     int mask)
{
	if ((mask & IBV_QP_AV) &&
	    (!sim_valid_ah(host, &attr->ah_attr) ||
	     attr->ah_attr.port_num != attr->port_num ||
	     attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096))
		return false;
	return sim_port_of(host, attr->port_num) &&
	       attr->pkey_index < SIM_PKEYS && attr->timeout < 32 &&
	       attr->retry_cnt < 8 && attr->rnr_retry < 8 &&
	       attr->min_rnr_timer < 32 &&
	       attr->max_rd_atomic <= SIM_MAX_RD_ATOM &&
	       attr->max_dest_rd_atomic <= SIM_MAX_RD_ATOM;
}

static int modify(struct sim_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct ibv_qp_attr next = qp->attr;
	int error = sim_fault(SIM_CALL_MODIFY_QP);

	if (error)
		return error;
	merge(&next, attr, mask);
	if (!may_move(qp, next.qp_state, mask))
		return EINVAL;
	if ((next.qkey & SIM_PRIVILEGED_QKEY) && sim_config.unprivileged)
		return EPERM;

	if (next.qp_state == IBV_QPS_RESET)
		reset(qp);
	else if (next.qp_state == IBV_QPS_ERR)
		sim_qp_fail(qp);
	else if (in_range(qp->host, &next, mask))
		qp->attr = next;
	else
		return EINVAL;
	if (mask & IBV_QP_STATE)
		qp->ibv.state = next.qp_state;
	return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	int error;

	sim_lock();
	error = modify((struct sim_qp *) qp, attr, attr_mask);
	sim_unlock();
	return error ? (errno = error) : 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
		 struct ibv_qp_init_attr *init_attr)
{
	struct sim_qp *own = (struct sim_qp *) qp;

	sim_lock();
	*attr = own->attr;
	sim_unlock();
	attr->cur_qp_state = attr->qp_state;
	*init_attr = (struct ibv_qp_init_attr){.qp_context = qp->qp_context,
					       .send_cq = qp->send_cq,
					       .recv_cq = qp->recv_cq,
					       .srq = qp->srq,
					       .cap = attr->cap,
					       .qp_type = qp->qp_type,
					       .sq_sig_all = own->signal_all};
	return 0;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	struct sim_qp *own = (struct sim_qp *) qp;

	return own->ex.wr_start ? &own->ex : NULL;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op,
			       uint32_t flags)
{
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct sim_ah *ah = sim_new_object(sizeof(*ah));

	if (!ah)
		return NULL;
	if (!sim_valid_ah(sim_host_of(pd->context), attr))
		return sim_refuse(ah, EINVAL);
	ah->ibv.context = pd->context;
	ah->ibv.pd = pd;
	ah->attr = *attr;
	sim_lock();
	((struct sim_pd *) pd)->users++;
	sim_host_of(pd->context)->counts.ahs++;
	sim_unlock();
	return &ah->ibv;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	sim_lock();
	((struct sim_pd *) ah->pd)->users--;
	sim_host_of(ah->context)->counts.ahs--;
	sim_unlock();
	free(ah);
	return 0;
}
