/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An EQ's list of events, as the provider's other objects use it. */
#include <stdlib.h>
#include <string.h>

#include "fid/eq.h"

struct sl_event *sl_event_new(uint32_t type, struct fid *about,
			      const void *data, size_t len)
{
	struct sl_event *event;

	if (len > SSIZE_MAX - sizeof(*event))
		return NULL;
	event = calloc(1, sizeof(*event) + len);
	if (!event)
		return NULL;
	event->type = type;
	event->about = about;
	event->len = len;
	if (data)
		memcpy(event->data, data, len);
	return event;
}

void sl_eq_post(struct sl_eq *eq, struct sl_event *event)
{
	sl_mutex_lock(&eq->lock);
	DL_APPEND(eq->events, event);
	sl_wake_raise(&eq->wake);
	sl_mutex_unlock(&eq->lock);
}

struct sl_event *sl_eq_withdraw(struct sl_eq *eq, const struct fid *fid)
{
	struct sl_event *event;

	sl_mutex_lock(&eq->lock);
	DL_SEARCH_SCALAR(eq->events, event, about, fid);
	if (event)
		DL_DELETE(eq->events, event);
	sl_mutex_unlock(&eq->lock);
	return event;
}

void sl_eq_purge(struct sl_eq *eq, const struct fid *fid)
{
	struct sl_event *event;

	while ((event = sl_eq_withdraw(eq, fid)))
		free(event);
}

static void eq_post_port_error(struct sl_port_error_sink *sink,
			       const struct sl_failure *failure,
			       uint32_t report)
{
	struct sl_eq_port_errors *errors =
		container_of(sink, struct sl_eq_port_errors, sink);
	struct sl_event *event;

	/* Many endpoints may share the EQ, and it gets each error once. */
	if (atomic_exchange(&errors->eq->last_port_report, report) == report)
		return;
	event = sl_event_new(0, errors->owner, NULL, 0);
	if (!event)
		return;
	event->blamed = errors->domain;
	event->err = failure->err;
	event->prov_errno = failure->prov_errno;
	event->report = report;
	sl_eq_post(errors->eq, event);
}

struct sl_port_error_sink *
sl_eq_port_errors_init(struct sl_eq_port_errors *errors, struct sl_eq *eq,
		       struct fid *owner, struct fid *domain)
{
	*errors = (struct sl_eq_port_errors){
		{eq_post_port_error}, eq, owner, domain};
	return &errors->sink;
}
