/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes verbs' events, and hands each to the object that it is about. */
#include "fid/eq.h"
#include "verbs/internals.h"

#define EVENT_ROOM (sizeof(struct fi_eq_cm_entry) + SL_VERBS_CM_DATA_MAX)

struct sl_mutex sl_cm_lock = SL_SHARED_MUTEX_INIT;

static int eq_read_core_error(struct sl_eq *eq, struct sl_event *event,
			      struct sl_eq_client **client)
{
	struct fi_eq_err_entry entry = {
		.err_data = event->data,
		.err_data_size = EVENT_ROOM,
	};
	ssize_t ret = fi_eq_readerr(eq->core, &entry, 0);

	if (ret < 0)
		return (int) ret;
	*client = entry.fid->context;
	event->err = entry.err;
	event->prov_errno = entry.prov_errno;
	event->len = entry.err_data == event->data ? entry.err_data_size : 0;
	return 0;
}

static int eq_read_core(struct sl_eq *eq, struct sl_event *event,
			struct sl_eq_client **client)
{
	struct fi_eq_cm_entry *entry = (void *) event->data;
	ssize_t ret = fi_eq_read(eq->core, &event->type, entry, EVENT_ROOM, 0);

	if (ret == -FI_EAVAIL)
		return eq_read_core_error(eq, event, client);
	if (ret < 0)
		return (int) ret;
	*client = entry->fid->context;
	entry->fid = (*client)->fid;
	event->len = ret;
	return 0;
}

static int eq_pump_one(struct sl_eq *eq)
{
	struct sl_eq_client *client = NULL;
	struct sl_event *event;
	int ret;

	/* Allocate first, as an event that is taken cannot be put back. */
	if (!eq->blank)
		eq->blank = sl_event_new(0, NULL, NULL, EVENT_ROOM);
	event = eq->blank;
	ret = event ? eq_read_core(eq, event, &client) : -FI_ENOMEM;
	if (!client)
		return ret;
	eq->blank = NULL;
	event->about = client->fid;
	client->deliver(event);
	return 0;
}

static bool eq_has_events(struct sl_eq *eq)
{
	bool any;

	sl_mutex_lock(&eq->lock);
	any = eq->events;
	sl_mutex_unlock(&eq->lock);
	return any;
}

int sl_eq_pump(struct sl_eq *eq)
{
	/* Clear the wake first, so that any later event raises it again. */
	bool was_raised = sl_wake_clear(&eq->wake);
	int ret = 0;

	sl_async_read();
	sl_mutex_lock(&sl_cm_lock);
	if (was_raised)
		sl_wake_resume_waiters(&eq->wake);
	while (!ret && !eq_has_events(eq))
		ret = eq_pump_one(eq);
	sl_mutex_unlock(&sl_cm_lock);
	sl_report_store_finish(&eq->fabric->reports);
	return ret == -FI_EAGAIN ? 0 : ret;
}
