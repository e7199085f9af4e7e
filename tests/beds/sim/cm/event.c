/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Event channels. */
#include "cm/cm.h"

struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct cm_channel *channel = sim_new_object(sizeof(*channel));

	if (!channel)
		return NULL;
	if (sim_mailbox_open(&channel->events)) {
		free(channel);
		return NULL;
	}
	channel->rdma.fd = channel->events.fd;
	return &channel->rdma;
}

/* Closing the descriptor destroys the ids on it, as far as peers can tell. */
void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	struct cm_id *id;

	sim_lock();
	DL_FOREACH(cm_ids, id) {
		if (id->rdma.channel != channel)
			continue;
		cm_hang_up(id);
		sim_timer_stop(&id->timer);
		id->rdma.channel = NULL;
		id->state = CM_ENDED;
		id->owns_port = false;
	}
	sim_mailbox_close(cm_mailbox(channel));
	sim_unlock();
	free(channel);
}

struct cm_event *cm_post(struct cm_id *id, enum rdma_cm_event_type type,
			 int status)
{
	struct cm_event *event = sim_alloc(sizeof(*event));

	event->letter.about = id;
	event->rdma.id = &id->rdma;
	event->rdma.event = type;
	event->rdma.status = status;
	sim_mailbox_put(cm_mailbox(id->rdma.channel), &event->letter);
	return event;
}

/* A connection request counts against its listener. */
static struct cm_id *debtor(const struct rdma_cm_event *event)
{
	return (struct cm_id *) (event->listen_id ? event->listen_id
						  : event->id);
}

static void hand_over(struct rdma_cm_event *event)
{
	struct cm_id *id = (struct cm_id *) event->id;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		event->listen_id = &id->listener->rdma;
		id->rdma.context = event->listen_id->context;
		id->listener = NULL;
		cm_publish(id);
		break;
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		cm_publish(id);
		break;
	default:
		break;
	}
	debtor(event)->unacked++;
}

static void act_on(struct rdma_cm_event *event)
{
	struct cm_id *id = (struct cm_id *) event->id;

	if (event->event == RDMA_CM_EVENT_REJECTED) {
		cm_fail_qp(id);
	} else if (event->event == RDMA_CM_EVENT_CONNECT_RESPONSE &&
		   id->rdma.qp) {
		event->status = -cm_take_reply(id);
		event->event = event->status ? RDMA_CM_EVENT_CONNECT_ERROR
					     : RDMA_CM_EVENT_ESTABLISHED;
	}
}

int rdma_get_cm_event(struct rdma_event_channel *channel,
		      struct rdma_cm_event **event)
{
	struct cm_event *taken;

	sim_lock();
	taken = (struct cm_event *) sim_mailbox_take(cm_mailbox(channel));
	if (taken)
		hand_over(&taken->rdma);
	sim_unlock();
	if (!taken)
		return -1;
	act_on(&taken->rdma);
	*event = &taken->rdma;
	return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	sim_lock();
	debtor(event)->unacked--;
	sim_settled();
	sim_unlock();
	free(SIM_OWNER(event, struct cm_event, rdma));
	return 0;
}

int cm_finish(struct cm_id *id, int error)
{
	struct rdma_cm_event **event = &id->rdma.event;

	sim_unlock();
	if (error || !id->synchronous)
		return cm_result(error);
	if (*event)
		rdma_ack_cm_event(*event);
	*event = NULL;
	if (rdma_get_cm_event(id->rdma.channel, event))
		return -1;
	if ((*event)->event == RDMA_CM_EVENT_REJECTED)
		return cm_result(ECONNREFUSED);
	return cm_result(abs((*event)->status));
}

const char *rdma_event_str(enum rdma_cm_event_type event)
{
#define NAME(type) [RDMA_CM_EVENT_##type] = "RDMA_CM_EVENT_" #type
	static const char *const names[] = {
		NAME(ADDR_RESOLVED),   NAME(ADDR_ERROR),
		NAME(ROUTE_RESOLVED),  NAME(ROUTE_ERROR),
		NAME(CONNECT_REQUEST), NAME(CONNECT_RESPONSE),
		NAME(CONNECT_ERROR),   NAME(UNREACHABLE),
		NAME(REJECTED),	       NAME(ESTABLISHED),
		NAME(DISCONNECTED),
	};
#undef NAME

	return (size_t) event < SIM_COUNT(names) ? names[event]
						 : "UNKNOWN EVENT";
}
