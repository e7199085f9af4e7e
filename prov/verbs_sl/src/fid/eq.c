/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "fid/eq.h"
#include "fid/nosys.h"

/* Connection data is cut to fit, as verbs does; nothing else is. */
static size_t event_least_room(const struct sl_event *event)
{
	if (event->about &&
	    (event->type == FI_CONNREQ || event->type == FI_CONNECTED))
		return sizeof(struct fi_eq_cm_entry);
	return event->len;
}

static ssize_t eq_take_event(struct sl_eq *eq, uint32_t *type, void *buf,
			     size_t len, uint64_t flags)
{
	struct sl_event *event = eq->events;

	if (!event)
		return -FI_EAGAIN;
	if (event->err)
		return -FI_EAVAIL;
	if (len < event_least_room(event))
		return -FI_ETOOSMALL;

	len = MIN(len, event->len);
	if (len)
		memcpy(buf, event->data, len);
	*type = event->type;
	if (!(flags & FI_PEEK)) {
		DL_DELETE(eq->events, event);
		free(event);
	}
	return (ssize_t) len;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *buf,
		       size_t len, uint64_t flags)
{
	struct sl_eq *eq = sl_eq_of(&fid->fid);
	int pumped = sl_eq_pump(eq);
	ssize_t ret;

	sl_mutex_lock(&eq->lock);
	ret = eq_take_event(eq, type, buf, len, flags);
	/* The pump has cleared the wake. */
	if (eq->events)
		sl_wake_raise(&eq->wake);
	sl_mutex_unlock(&eq->lock);
	return ret == -FI_EAGAIN && pumped ? pumped : ret;
}

/* Call this before the last read ahead of a sleep. */
static int eq_wake_for_device_events(struct sl_eq *eq)
{
	return sl_async_add_sleeper(&eq->sleeper, &eq->wake);
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *type, void *buf,
			size_t len, int timeout, uint64_t flags)
{
	struct sl_eq *eq = sl_eq_of(&fid->fid);
	int64_t deadline = sl_deadline(timeout);
	ssize_t ret = timeout ? eq_wake_for_device_events(eq) : 0;

	if (ret)
		return ret;
	while ((ret = eq_read(fid, type, buf, len, flags)) == -FI_EAGAIN) {
		timeout = sl_time_left(deadline);
		if (!timeout)
			break;
		ret = sl_wake_wait(&eq->wake, timeout);
		if (ret && ret != -FI_EAGAIN)
			break;
	}
	return ret;
}

static void eq_write_error(struct sl_eq *eq, struct sl_event *event,
			   struct fi_eq_err_entry *entry)
{
	eq->report = event->report;
	eq->prov_errno = event->prov_errno;

	entry->fid = event->blamed ? event->blamed : event->about;
	entry->context = event->operation.fid ? event->operation.context
					      : entry->fid->context;
	entry->data = event->operation.data;
	entry->err = event->err;
	entry->prov_errno = event->prov_errno;

	if (eq->fabric->fid.api_version >= FI_VERSION(1, 5) &&
	    entry->err_data && entry->err_data_size) {
		entry->err_data_size = MIN(entry->err_data_size, event->len);
		memcpy(entry->err_data, event->data, entry->err_data_size);
	} else {
		entry->err_data = event->len ? event->data : NULL;
		entry->err_data_size = event->len;
	}
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry,
			  uint64_t flags)
{
	struct sl_eq *eq = sl_eq_of(&fid->fid);
	struct sl_event *event;

	sl_mutex_lock(&eq->lock);
	DL_FOREACH(eq->events, event) {
		if (event->err)
			break;
	}
	if (event)
		eq_write_error(eq, event, entry);
	if (event && !(flags & FI_PEEK)) {
		DL_DELETE(eq->events, event);
		free(eq->last_error);
		eq->last_error = event;
	}
	sl_mutex_unlock(&eq->lock);
	return event ? (ssize_t) sizeof(*entry) : -FI_EAGAIN;
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *buf,
			size_t len, uint64_t flags)
{
	struct sl_event *event = sl_event_new(type, NULL, buf, len);

	if (!event)
		return -FI_ENOMEM;
	sl_eq_post(sl_eq_of(&fid->fid), event);
	return (ssize_t) len;
}

/* An error's err_data is the peer's reject data, so it cannot name a report. */
static const char *eq_strerror(struct fid_eq *fid, int prov_errno,
			       const void *err_data, char *buf, size_t len)
{
	struct sl_eq *eq = sl_eq_of(&fid->fid);
	uint32_t report;

	sl_mutex_lock(&eq->lock);
	report = prov_errno == eq->prov_errno ? eq->report : 0;
	sl_mutex_unlock(&eq->lock);
	return sl_report_store_text(&eq->fabric->reports, report, "",
				    fi_strerror(abs(prov_errno)), buf, len);
}

int sl_eq_trywait(struct fid *fid)
{
	struct sl_eq *eq = sl_eq_of(fid);
	int ret = eq_wake_for_device_events(eq);

	if (!ret)
		ret = sl_eq_pump(eq);
	sl_mutex_lock(&eq->lock);
	if (eq->events) {
		sl_wake_raise(&eq->wake);
		ret = -FI_EAGAIN;
	}
	sl_mutex_unlock(&eq->lock);
	return ret;
}

static int eq_control(struct fid *fid, int command, void *arg)
{
	struct sl_eq *eq = sl_eq_of(fid);
	int ret = command == FI_GETWAIT ? eq_wake_for_device_events(eq) : 0;

	return ret ? ret
		   : sl_wake_control(&eq->wake, eq->wait_obj, command, arg);
}

static int eq_close(struct fid *fid)
{
	struct sl_eq *eq = sl_eq_of(fid);
	int ret = eq->users ? -FI_EBUSY : fi_close(&eq->core->fid);

	if (ret)
		return ret;
	/* Only what the program wrote is left. */
	sl_eq_purge(eq, NULL);
	free(eq->last_error);
	free(eq->blank);
	sl_async_remove_sleeper(&eq->sleeper);
	sl_wake_close(&eq->wake);
	eq->fabric->users--;
	eq->release(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = eq_close,
	.bind = sl_no_bind,
	.control = eq_control,
	.ops_open = sl_no_ops_open,
};

static struct fi_ops_eq eq_ops = {
	.size = sizeof(struct fi_ops_eq),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

bool sl_is_eq(const struct fid *fid)
{
	return fid && fid->ops == &eq_fid_ops;
}

static int eq_open_core(struct sl_eq *eq)
{
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_FD};
	int fd, ret = fi_eq_open(eq->fabric->core, &attr, &eq->core, eq);

	if (ret)
		return ret;
	ret = fi_control(&eq->core->fid, FI_GETWAIT, &fd);
	if (!ret)
		ret = sl_wake_watch(&eq->wake, fd);
	if (ret)
		fi_close(&eq->core->fid);
	return ret;
}

int sl_eq_choose_wait(const struct fi_eq_attr *attr, enum fi_wait_obj *chosen)
{
	if (!attr)
		return -FI_EINVAL;
	/* Programs for verbs wait on an EQ that they opened without asking. */
	if (attr->wait_obj == FI_WAIT_NONE || attr->wait_obj == FI_WAIT_YIELD)
		return sl_wake_choose(FI_WAIT_FD, chosen);
	return sl_wake_choose(attr->wait_obj, chosen);
}

int sl_eq_init(struct sl_eq *eq, struct sl_fabric *fabric,
	       const struct fi_eq_attr *attr, void (*release)(struct sl_eq *eq),
	       void *context)
{
	int ret = sl_eq_choose_wait(attr, &eq->wait_obj);

	eq->fabric = fabric;
	eq->release = release;
	if (!ret)
		ret = sl_wake_open(&eq->wake);
	if (ret)
		return ret;
	ret = eq_open_core(eq);
	if (ret) {
		sl_wake_close(&eq->wake);
		return ret;
	}
	eq->fid = (struct fid_eq){{FI_CLASS_EQ, context, &eq_fid_ops}, &eq_ops};
	fabric->users++;
	return 0;
}

static void eq_release(struct sl_eq *eq)
{
	free(eq);
}

int sl_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
	       struct fid_eq **fid, void *context)
{
	struct sl_eq *eq = calloc(1, sizeof(*eq));
	int ret = eq ? sl_eq_init(eq, sl_fabric_of(fabric), attr, eq_release,
				  context)
		     : -FI_ENOMEM;

	if (ret)
		free(eq);
	else
		*fid = &eq->fid;
	return ret;
}
