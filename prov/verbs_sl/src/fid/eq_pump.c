/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes verbs' events, and hands each to the object that it is about. */
#include <stdlib.h>
#include <string.h>

#include "health/async.h"
#include "conn/conn.h"
#include "msg/pep.h"

pthread_mutex_t sl_cm_lock = PTHREAD_MUTEX_INITIALIZER;

/* verbs gives the length of connection data in one byte. */
#define EVENT_ROOM (sizeof(struct fi_eq_cm_entry) + UINT8_MAX)

/* The context of each of verbs' objects is ours that stands for it. */
static int read_error(struct sl_eq *eq, struct sl_event *event)
{
	struct fi_eq_err_entry entry = {
		.err_data = event->data,
		.err_data_size = EVENT_ROOM,
	};
	ssize_t ret = fi_eq_readerr(eq->core, &entry, 0);

	if (ret < 0)
		return (int) ret;
	event->about = entry.fid->context;
	event->err = entry.err;
	event->prov_errno = entry.prov_errno;
	event->len = entry.err_data == event->data ? entry.err_data_size : 0;
	return 0;
}

static int read_event(struct sl_eq *eq, struct sl_event *event)
{
	struct fi_eq_cm_entry *entry = (void *) event->data;
	ssize_t ret = fi_eq_read(eq->core, &event->type, entry, EVENT_ROOM, 0);

	if (ret == -FI_EAVAIL)
		return read_error(eq, event);
	if (ret < 0)
		return (int) ret;
	event->about = entry->fid = entry->fid->context;
	event->len = ret;
	return 0;
}

static int pump_one(struct sl_eq *eq)
{
	/* Made first: an event that is taken cannot be put back. */
	struct sl_event *event =
		eq->blank ? eq->blank : sl_event_new(0, NULL, NULL, EVENT_ROOM);
	int ret = event ? read_event(eq, event) : -FI_ENOMEM;

	eq->blank = ret ? event : NULL;
	if (ret)
		return ret;
	if (event->about->fclass == FI_CLASS_PEP)
		sl_pep_deliver(event);
	else
		sl_conn_deliver(event);
	return ret;
}

static bool has_events(struct sl_eq *eq)
{
	bool any;

	pthread_mutex_lock(&eq->lock);
	any = eq->events;
	pthread_mutex_unlock(&eq->lock);
	return any;
}

int sl_eq_pump(struct sl_eq *eq)
{
	int ret = 0;

	sl_async_read();
	pthread_mutex_lock(&sl_cm_lock);
	if (sl_wake_clear(&eq->wake))
		sl_conn_resume(eq);
	while (!ret && !has_events(eq))
		ret = pump_one(eq);
	pthread_mutex_unlock(&sl_cm_lock);
	return ret == -FI_EAGAIN ? 0 : ret;
}
