/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Devices, and the life of an id. */
#include "cm/cm.h"

struct cm_id *cm_ids;

/* As in the real library, all ids of a device share one context for ever. */
static struct ibv_context *contexts[SIM_MAX_HOSTS];
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

int cm_open_devices(void)
{
	int count = sim_hosts(), error = 0;

	pthread_mutex_lock(&opening);
	for (int i = 0; i < count && !error; i++) {
		if (!contexts[i])
			contexts[i] = ibv_open_device(&sim_host(i)->device);
		error = contexts[i] ? 0 : errno;
	}
	pthread_mutex_unlock(&opening);
	return error;
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
	int count = cm_result(cm_open_devices()) ? 0 : sim_hosts();

	if (num_devices)
		*num_devices = count;
	if (!count)
		return NULL;
	return memcpy(sim_alloc((count + 1) * sizeof(void *)), contexts,
		      count * sizeof(void *));
}

void rdma_free_devices(struct ibv_context **list)
{
	free(list);
}

void cm_publish(struct cm_id *id)
{
	id->rdma.route.addr = id->addr;
	if (id->port) {
		id->rdma.verbs = contexts[id->port->host->index];
		id->rdma.port_num = id->port->number;
	}
	if (id->has_path) {
		id->public_path = id->path;
		id->rdma.route.path_rec = &id->public_path;
		id->rdma.route.num_paths = 1;
	}
}

static void enlist(struct cm_id *id, struct rdma_event_channel *channel,
		   void *context, enum rdma_port_space ps)
{
	id->rdma.channel = channel;
	id->rdma.context = context;
	id->rdma.ps = ps;
	id->rdma.qp_type = ps == RDMA_PS_UDP || ps == RDMA_PS_IPOIB
				   ? IBV_QPT_UD
				   : IBV_QPT_RC;
	id->ack_timeout = -1;
	DL_APPEND(cm_ids, id);
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id,
		   void *context, enum rdma_port_space ps)
{
	struct cm_id *own;

	if (cm_result(cm_open_devices()))
		return -1;
	own = sim_new_object(sizeof(*own));
	if (!own)
		return -1;
	own->synchronous = !channel;
	if (!channel)
		channel = rdma_create_event_channel();
	if (!channel) {
		free(own);
		return -1;
	}
	sim_lock();
	enlist(own, channel, context, ps);
	sim_unlock();
	*id = &own->rdma;
	return 0;
}

struct cm_id *cm_new_child(struct cm_id *listener)
{
	struct cm_id *id = sim_alloc(sizeof(*id));

	enlist(id, listener->rdma.channel, NULL, listener->rdma.ps);
	id->listener = listener;
	id->passive = true;
	return id;
}

static void delist(struct cm_id *id)
{
	cm_hang_up(id);
	sim_timer_stop(&id->timer);
	if (id->rdma.channel)
		sim_mailbox_move(cm_mailbox(id->rdma.channel), id, NULL);
	DL_DELETE(cm_ids, id);
}

static void drop_last_event(struct rdma_cm_id *id)
{
	if (id->event)
		rdma_ack_cm_event(id->event);
	id->event = NULL;
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
	struct cm_id *own = (struct cm_id *) id, *child, *next;

	drop_last_event(id);
	sim_lock();
	delist(own);
	DL_FOREACH_SAFE(cm_ids, child, next) {
		if (child->listener == own) {
			delist(child);
			free(child);
		}
	}
	sim_await_zero(&own->unacked, "an id's events to be acknowledged");
	sim_unlock();
	if (own->synchronous)
		rdma_destroy_event_channel(id->channel);
	free(own);
	return 0;
}

void rdma_destroy_ep(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	rdma_destroy_id(id);
}

static void move(struct cm_id *id, struct rdma_event_channel *channel)
{
	if (channel != id->rdma.channel)
		sim_mailbox_move(cm_mailbox(id->rdma.channel), id,
				 cm_mailbox(channel));
	id->rdma.channel = channel;
}

int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	struct cm_id *own = (struct cm_id *) id, *child;
	struct rdma_event_channel *before = id->channel;
	bool synchronous = !channel;

	if (synchronous && own->synchronous)
		return cm_result(EINVAL);
	if (synchronous)
		channel = rdma_create_event_channel();
	if (!channel)
		return -1;
	drop_last_event(id);

	sim_lock();
	move(own, channel);
	DL_FOREACH(cm_ids, child) {
		if (child->listener == own)
			move(child, channel);
	}
	sim_await_zero(&own->unacked, "an id's events to be acknowledged");
	sim_unlock();
	if (own->synchronous)
		rdma_destroy_event_channel(before);
	own->synchronous = synchronous;
	return 0;
}

unsigned int sim_cm_ids(void)
{
	const struct cm_id *id;
	unsigned int count;

	sim_lock();
	DL_COUNT(cm_ids, id, count);
	sim_unlock();
	return count;
}
