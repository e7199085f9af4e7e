/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "conn/conn.h"
#include "fid/nosys.h"
#include "rxm/stack.h"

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
	pthread_mutex_lock(&eq->lock);
	DL_APPEND(eq->events, event);
	sl_wake_raise(&eq->wake);
	pthread_mutex_unlock(&eq->lock);
}

struct sl_event *sl_eq_withdraw(struct sl_eq *eq, const struct fid *fid)
{
	struct sl_event *event;

	pthread_mutex_lock(&eq->lock);
	DL_SEARCH_SCALAR(eq->events, event, about, fid);
	if (event)
		DL_DELETE(eq->events, event);
	pthread_mutex_unlock(&eq->lock);
	return event;
}

void sl_eq_purge(struct sl_eq *eq, const struct fid *fid)
{
	struct sl_event *event;

	while ((event = sl_eq_withdraw(eq, fid)))
		free(event);
}

/* Connection data is cut to fit, as verbs does; nothing else is. */
static size_t least_room(const struct sl_event *event)
{
	if (event->about &&
	    (event->type == FI_CONNREQ || event->type == FI_CONNECTED))
		return sizeof(struct fi_eq_cm_entry);
	return event->len;
}

static ssize_t take_event(struct sl_eq *eq, uint32_t *type, void *buf,
			  size_t len, uint64_t flags)
{
	struct sl_event *event = eq->events;

	if (!event)
		return -FI_EAGAIN;
	if (event->err)
		return -FI_EAVAIL;
	if (len < least_room(event))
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

	pthread_mutex_lock(&eq->lock);
	ret = take_event(eq, type, buf, len, flags);
	/* The pump has cleared it. */
	if (eq->events)
		sl_wake_raise(&eq->wake);
	pthread_mutex_unlock(&eq->lock);
	return ret == -FI_EAGAIN && pumped ? pumped : ret;
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *type, void *buf,
			size_t len, int timeout, uint64_t flags)
{
	struct sl_eq *eq = sl_eq_of(&fid->fid);
	int64_t deadline = sl_deadline(timeout);
	ssize_t ret;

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

static void write_error(struct sl_eq *eq, struct sl_event *event,
			struct fi_eq_err_entry *entry)
{
	eq->report = event->report;
	eq->prov_errno = event->prov_errno;

	entry->fid = event->blamed ? event->blamed : event->about;
	entry->context = entry->fid->context;
	entry->data = 0;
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

	pthread_mutex_lock(&eq->lock);
	DL_FOREACH(eq->events, event) {
		if (event->err)
			break;
	}
	if (event)
		write_error(eq, event, entry);
	if (event && !(flags & FI_PEEK)) {
		DL_DELETE(eq->events, event);
		free(eq->last_error);
		eq->last_error = event;
	}
	pthread_mutex_unlock(&eq->lock);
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

	pthread_mutex_lock(&eq->lock);
	report = prov_errno == eq->prov_errno ? eq->report : 0;
	pthread_mutex_unlock(&eq->lock);
	return sl_ledger_text(&eq->fabric->ledger, report, "",
			      fi_strerror(abs(prov_errno)), buf, len);
}

int sl_eq_trywait(struct fid *fid)
{
	struct sl_eq *eq = sl_eq_of(fid);
	int ret = sl_eq_pump(eq);

	pthread_mutex_lock(&eq->lock);
	if (eq->events) {
		sl_wake_raise(&eq->wake);
		ret = -FI_EAGAIN;
	}
	pthread_mutex_unlock(&eq->lock);
	return ret;
}

static int eq_control(struct fid *fid, int command, void *arg)
{
	struct sl_eq *eq = sl_eq_of(fid);

	return sl_wake_control(&eq->wake, eq->wait_obj, command, arg);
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
	sl_setbacks_free(&eq->setbacks);
	sl_wake_close(&eq->wake);
	pthread_mutex_destroy(&eq->lock);
	eq->fabric->users--;
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = eq_close,
	.bind = SL_NOSYS,
	.control = eq_control,
	.ops_open = SL_NOSYS,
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

static int open_core(struct sl_eq *eq)
{
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_FD};
	int fd, ret = fi_eq_open(eq->fabric->core, &attr, &eq->core, eq);

	if (ret)
		return ret;
	ret = fi_control(&eq->core->fid, FI_GETWAIT, &fd);
	if (!ret)
		ret = sl_wake_watch(&eq->wake, fd);
	if (!ret)
		ret = sl_wake_watch(&eq->wake, eq->fabric->async_fd);
	if (ret)
		fi_close(&eq->core->fid);
	return ret;
}

int sl_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
	       struct fid_eq **fid, void *context)
{
	struct sl_eq *eq;
	int ret;

	if (!attr)
		return -FI_EINVAL;
	eq = calloc(1, sizeof(*eq));
	if (!eq)
		return -FI_ENOMEM;
	eq->fabric = sl_fabric_of(fabric);
	eq->tos = sl_stacking ? sl_stacking->tos : SL_UNSET;

	/* Programs for verbs wait on an EQ that they opened without asking. */
	ret = sl_wake_choose(attr->wait_obj == FI_WAIT_NONE ? FI_WAIT_FD
							    : attr->wait_obj,
			     &eq->wait_obj);
	if (!ret)
		ret = sl_wake_open(&eq->wake);
	if (ret)
		goto free_eq;
	ret = open_core(eq);
	if (ret)
		goto close_wake;

	pthread_mutex_init(&eq->lock, NULL);
	eq->fid = (struct fid_eq){{FI_CLASS_EQ, context, &eq_fid_ops}, &eq_ops};
	eq->fabric->users++;
	*fid = &eq->fid;
	return 0;

close_wake:
	sl_wake_close(&eq->wake);
free_eq:
	free(eq);
	return ret;
}
