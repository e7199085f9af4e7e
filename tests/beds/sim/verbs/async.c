/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Asynchronous events. */
#include "verbs/objects.h"

struct letter {
	struct sim_letter letter;
	struct ibv_async_event event;
};

static struct sim_mailbox *mailbox(struct ibv_context *context)
{
	return &((struct sim_context *) context)->events;
}

static void post(struct ibv_context *context, const void *about,
		 struct ibv_async_event event)
{
	struct letter *letter = sim_alloc(sizeof(*letter));

	letter->letter.about = about;
	letter->event = event;
	sim_mailbox_put(mailbox(context), &letter->letter);
}

void sim_port_event(struct sim_port *port, enum ibv_event_type type)
{
	struct sim_context *context;

	DL_FOREACH(port->host->contexts, context)
		post(&context->ibv, port,
		     (struct ibv_async_event){{.port_num = port->number},
					      type});
}

void sim_qp_event(struct sim_qp *qp, enum ibv_event_type type)
{
	post(qp->ibv.context, qp,
	     (struct ibv_async_event){{.qp = &qp->ibv}, type});
}

void sim_cq_event(struct sim_cq *cq)
{
	post(cq->ibv.context, cq,
	     (struct ibv_async_event){{.cq = &cq->ibv}, IBV_EVENT_CQ_ERR});
}

void sim_forget_events(struct ibv_context *context, const void *object)
{
	sim_mailbox_move(mailbox(context), object, NULL);
}

/* An object cannot be destroyed while an event about it is not acknowledged. */
static unsigned int *unacked(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return &((struct sim_cq *) event->element.cq)->unacked;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return &((struct sim_qp *) event->element.qp)->unacked;
	default:
		return NULL;
	}
}

int ibv_get_async_event(struct ibv_context *context,
			struct ibv_async_event *event)
{
	struct letter *letter;

	sim_lock();
	letter = (struct letter *) sim_mailbox_take(mailbox(context));
	if (letter) {
		*event = letter->event;
		if (event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED)
			((struct sim_qp *) event->element.qp)->detached = true;
		if (unacked(event))
			++*unacked(event);
	}
	sim_unlock();
	if (!letter)
		return -1;
	free(letter);
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	unsigned int *count = unacked(event);

	sim_lock();
	if (count && !(*count)--)
		sim_die("an asynchronous event was acknowledged twice");
	sim_settled();
	sim_unlock();
}

void sim_raise_port_event(int host, int port, enum ibv_event_type type)
{
	sim_enter();
	sim_port_event(sim_port(host, port), type);
	sim_unlock();
}

void sim_raise_qp_event(int host, uint32_t qp_num, enum ibv_event_type type)
{
	sim_enter();
	for (uint32_t i = 0; i < sim_host(host)->qp_slots; i++) {
		struct sim_qp *qp = sim_host(host)->qps[i];

		if (!qp || (qp_num && qp->ibv.qp_num != qp_num))
			continue;
		sim_qp_event(qp, type);
		if (type == IBV_EVENT_QP_FATAL ||
		    type == IBV_EVENT_QP_REQ_ERR ||
		    type == IBV_EVENT_QP_ACCESS_ERR)
			sim_qp_fail(qp);
	}
	sim_unlock();
}
