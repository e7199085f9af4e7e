/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Completion queues and their channels. */
#include "verbs/objects.h"

struct channel {
	struct ibv_comp_channel ibv;
	struct sim_mailbox events;
};

static struct sim_mailbox *mailbox(struct ibv_comp_channel *channel)
{
	return &((struct channel *) channel)->events;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct channel *channel = sim_new_object(sizeof(*channel));

	if (!channel)
		return NULL;
	if (sim_mailbox_open(&channel->events))
		return sim_refuse(channel, errno);
	channel->ibv.context = context;
	channel->ibv.fd = channel->events.fd;
	return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	bool busy;

	sim_lock();
	busy = channel->refcnt;
	sim_unlock();
	if (busy)
		return errno = EBUSY;
	sim_mailbox_close(mailbox(channel));
	free(channel);
	return 0;
}

/* The size is exactly what was asked for: a device need not round it up. */
struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe,
			     void *cq_context, struct ibv_comp_channel *channel,
			     int comp_vector)
{
	struct sim_cq *cq = sim_new_object(sizeof(*cq));

	if (!cq)
		return NULL;
	if (cqe < 1 || cqe > sim_config.max_cqe || comp_vector ||
	    (channel && channel->context != context))
		return sim_refuse(cq, EINVAL);
	cq->ibv.context = context;
	cq->ibv.channel = channel;
	cq->ibv.cq_context = cq_context;
	cq->ibv.cqe = cqe;
	cq->host = sim_host_of(context);
	cq->ring = sim_grow(NULL, cqe * sizeof(*cq->ring));
	sim_lock();
	if (channel)
		channel->refcnt++;
	DL_APPEND(cq->host->cqs, cq);
	cq->host->counts.cqs++;
	sim_unlock();
	return &cq->ibv;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	struct sim_cq *own = (struct sim_cq *) cq;

	sim_lock();
	if (own->users) {
		sim_unlock();
		return errno = EBUSY;
	}
	DL_DELETE(own->host->cqs, own);
	own->host->counts.cqs--;
	sim_timer_stop(&own->aftermath);
	sim_forget_events(cq->context, own);
	if (cq->channel) {
		sim_mailbox_move(mailbox(cq->channel), own, NULL);
		cq->channel->refcnt--;
	}
	sim_await_zero(&own->unacked, "a CQ's events to be acknowledged");
	sim_unlock();
	free(own->ring);
	free(own);
	return 0;
}

static inline struct sim_cqe *entry(struct sim_cq *cq, uint32_t offset)
{
	uint32_t index = cq->first + offset, size = cq->ibv.cqe;

	return &cq->ring[index < size ? index : index - size];
}

static int resize(struct sim_cq *cq, int size)
{
	int error = sim_fault(SIM_CALL_ALLOCATE);
	struct sim_cqe *ring;

	if (error)
		return error;
	if (sim_config.no_resize_cq)
		return EOPNOTSUPP;
	if (size < 1 || size > sim_config.max_cqe ||
	    (uint32_t) size < cq->count)
		return EINVAL;
	ring = sim_grow(NULL, size * sizeof(*ring));
	for (uint32_t i = 0; i < cq->count; i++)
		ring[i] = *entry(cq, i);
	free(cq->ring);
	cq->ring = ring;
	cq->first = 0;
	cq->ibv.cqe = size;
	return 0;
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	int error;

	sim_lock();
	error = resize((struct sim_cq *) cq, cqe);
	sim_unlock();
	return error ? (errno = error) : 0;
}

static void fail_users(struct sim_timer *timer)
{
	struct sim_cq *cq = SIM_OWNER(timer, struct sim_cq, aftermath);

	for (uint32_t i = 0; i < cq->host->qp_slots; i++) {
		struct sim_qp *qp = cq->host->qps[i];

		if (qp && (qp->ibv.send_cq == &cq->ibv ||
			   qp->ibv.recv_cq == &cq->ibv)) {
			sim_qp_event(qp, IBV_EVENT_QP_FATAL);
			sim_qp_fail(qp);
		}
	}
}

/* The QPs fail a moment later, as one of them may be in mid-request. */
static void break_cq(struct sim_cq *cq)
{
	if (cq->broken)
		return;
	cq->broken = true;
	sim_cq_event(cq);
	sim_timer_start(&cq->aftermath, 0, fail_users);
}

void sim_raise_cq_error(int host)
{
	struct sim_cq *cq;

	sim_enter();
	DL_FOREACH(sim_host(host)->cqs, cq)
		break_cq(cq);
	sim_unlock();
}

static void notify(struct sim_cq *cq)
{
	struct sim_letter *letter;

	cq->armed = false;
	if (!cq->ibv.channel)
		return;
	letter = sim_alloc(sizeof(*letter));
	letter->about = cq;
	sim_mailbox_put(mailbox(cq->ibv.channel), letter);
}

void sim_complete(struct ibv_cq *ibv, const struct sim_cqe *cqe, bool solicited)
{
	struct sim_cq *cq = (struct sim_cq *) ibv;

	if (cq->broken)
		return;
	if (cq->count == (uint32_t) ibv->cqe) {
		cq->host->counts.cq_overruns++;
		break_cq(cq);
		return;
	}
	*entry(cq, cq->count++) = *cqe;
	if (cq->host->holds_completions)
		cq->held++;
	else if (cq->armed && (solicited || !cq->solicited_only))
		notify(cq);
}

void sim_complete_badly(struct sim_qp *qp, enum sim_queue queue, uint64_t wr_id,
			enum ibv_wc_status status, uint32_t slots)
{
	bool send = queue == SIM_SEND_QUEUE;
	struct sim_cqe cqe = {.used = send ? &qp->sq.used : &qp->rq->ring.used,
			      .slots = slots};

	/* Undefined fields mislead: a send's opcode has the receive bit. */
	memset(&cqe.wc, send ? 0xa5 : 0x5a, sizeof(cqe.wc));
	cqe.wc.wr_id = wr_id;
	cqe.wc.status = status;
	cqe.wc.qp_num = qp->ibv.qp_num;
	cqe.wc.vendor_err = 0x80 | status;
	sim_complete(send ? qp->ibv.send_cq : qp->ibv.recv_cq, &cqe, true);
}

/* Drivers drop a QP's completions when it is reset or destroyed. */
void sim_cq_purge(struct ibv_cq *ibv, uint32_t qp_num)
{
	struct sim_cq *cq = (struct sim_cq *) ibv;
	uint32_t kept = 0, visible = cq->count - cq->held;

	for (uint32_t i = 0; i < cq->count; i++) {
		const struct sim_cqe *cqe = entry(cq, i);

		if (cqe->wc.qp_num != qp_num) {
			*entry(cq, kept++) = *cqe;
			continue;
		}
		*cqe->used -= cqe->slots;
		cq->held -= i >= visible;
	}
	cq->count = kept;
}

int sim_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct sim_cq *cq = (struct sim_cq *) ibv;
	int taken;

	sim_lock();
	cq->host->counts.polls++;
	taken = -sim_fault(SIM_CALL_POLL_CQ);
	if (cq->host->empty_polls) {
		cq->host->empty_polls--;
		count = 0;
	}
	while (taken >= 0 && taken < count && cq->count > cq->held) {
		const struct sim_cqe *cqe = &cq->ring[cq->first];

		wc[taken++] = cqe->wc;
		*cqe->used -= cqe->slots;
		if (!--cq->count || ++cq->first == (uint32_t) ibv->cqe)
			cq->first = 0;
	}
	sim_unlock();
	return taken;
}

/* Entries that are there already raise no event. */
int sim_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct sim_cq *cq = (struct sim_cq *) ibv;

	sim_lock();
	cq->solicited_only =
		solicited_only && (!cq->armed || cq->solicited_only);
	cq->armed = true;
	sim_unlock();
	return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
		     void **cq_context)
{
	struct sim_letter *letter;

	sim_lock();
	letter = sim_mailbox_take(mailbox(channel));
	if (letter) {
		struct sim_cq *own = (struct sim_cq *) letter->about;

		own->unacked++;
		*cq = &own->ibv;
		*cq_context = own->ibv.cq_context;
	}
	sim_unlock();
	if (!letter)
		return -1;
	free(letter);
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	struct sim_cq *own = (struct sim_cq *) cq;

	sim_lock();
	if (nevents > own->unacked)
		sim_die("more CQ events were acknowledged than read");
	own->unacked -= nevents;
	sim_settled();
	sim_unlock();
}

void sim_delay_completions(int host, unsigned int count)
{
	sim_enter();
	sim_host(host)->empty_polls = count;
	sim_unlock();
}

void sim_hold_completions(int host, bool hold)
{
	struct sim_cq *cq;

	sim_enter();
	sim_host(host)->holds_completions = hold;
	DL_FOREACH(sim_host(host)->cqs, cq) {
		if (hold || !cq->held)
			continue;
		cq->held = 0;
		if (cq->armed)
			notify(cq);
	}
	sim_unlock();
}
