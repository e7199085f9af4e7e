/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the devices' events for the whole process. */
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/relay.h"
#include "health/async.h"
#include "verbs/seam/seam.h"

#define LAST_WQE_TRIES 50
#define LAST_WQE_PAUSE_MS 2

static struct sl_mutex async_lock = SL_SHARED_MUTEX_INIT;
static struct sl_health *domains;
/* This is open while there are domains, and holds their devices. */
static int devices_fd;
static struct sl_async_sleeper *sleepers;
/* This starts with the first sleeper, and stops with the last domain. */
static struct sl_relay *relay;

static void async_before_fork(void)
{
	sl_mutex_lock(&async_lock);
}

static void async_after_fork_in_parent(void)
{
	sl_mutex_unlock(&async_lock);
}

static void async_after_fork_in_child(void)
{
	sl_relay_abandon(relay);
	relay = NULL;
	sl_mutex_unlock(&async_lock);
}

static void async_watch_forks(void)
{
	pthread_atfork(async_before_fork, async_after_fork_in_parent,
		       async_after_fork_in_child);
}

static void async_wake_sleepers(void)
{
	struct sl_async_sleeper *sleeper;

	sl_mutex_lock(&async_lock);
	DL_FOREACH(sleepers, sleeper)
		sl_wake_raise(sleeper->wake);
	sl_mutex_unlock(&async_lock);
}

static int async_start_relay(void)
{
	SL_ASSERT_HELD(&async_lock);
	return relay ? 0
		     : sl_relay_start(&relay, devices_fd, async_wake_sleepers);
}

static bool async_watches(const struct ibv_context *context)
{
	const struct sl_health *health;

	DL_FOREACH(domains, health) {
		if (sl_health_device(health) == context)
			return true;
	}
	return false;
}

static void async_read_device(struct ibv_context *context)
{
	struct ibv_async_event event;
	struct sl_health *health;

	SL_ASSERT_HELD(&async_lock);
	while (!ibv_get_async_event(context, &event)) {
		SL_DBG(FI_LOG_DOMAIN, "%s: %s\n", context->device->name,
		       ibv_event_type_str(event.event_type));
		DL_FOREACH(domains, health) {
			if (sl_health_device(health) == context)
				sl_health_handle_event(health, &event);
		}
		ibv_ack_async_event(&event);
	}
	/* A device that has been removed would stay readable for ever. */
	if (errno != EAGAIN && errno != EINTR)
		epoll_ctl(devices_fd, EPOLL_CTL_DEL, context->async_fd, NULL);
}

static bool async_read_for_verbs(struct ibv_context *context)
{
	bool is_watched;

	sl_mutex_lock(&async_lock);
	is_watched = async_watches(context);
	if (is_watched)
		async_read_device(context);
	sl_mutex_unlock(&async_lock);
	return is_watched;
}

static int async_add_domain(struct sl_health *health)
{
	struct ibv_context *context = sl_health_device(health);
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = context};
	int ret;

	if (!async_watches(context) &&
	    epoll_ctl(devices_fd, EPOLL_CTL_ADD, context->async_fd, &event))
		return sl_errno();
	/* The events that are there already are from before this domain. */
	async_read_device(context);
	ret = sleepers ? async_start_relay() : 0;
	if (!ret)
		DL_APPEND(domains, health);
	else if (!async_watches(context))
		epoll_ctl(devices_fd, EPOLL_CTL_DEL, context->async_fd, NULL);
	return ret;
}

int sl_async_add(struct sl_health *health)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int ret = sl_set_nonblocking(sl_health_device(health)->async_fd);

	if (ret)
		return ret;
	pthread_once(&once, async_watch_forks);
	sl_seam_set_event_reader(async_read_for_verbs);
	sl_mutex_lock(&async_lock);
	if (!domains)
		devices_fd = epoll_create1(EPOLL_CLOEXEC);
	ret = devices_fd < 0 ? sl_errno() : async_add_domain(health);
	if (!domains && devices_fd >= 0)
		close(devices_fd);
	sl_mutex_unlock(&async_lock);
	return ret;
}

void sl_async_remove(struct sl_health *health)
{
	struct ibv_context *context = sl_health_device(health);
	struct sl_relay *idle_relay = NULL;

	sl_mutex_lock(&async_lock);
	DL_DELETE(domains, health);
	if (!async_watches(context))
		epoll_ctl(devices_fd, EPOLL_CTL_DEL, context->async_fd, NULL);
	if (!domains) {
		close(devices_fd);
		idle_relay = relay;
		relay = NULL;
	}
	sl_mutex_unlock(&async_lock);
	sl_relay_stop(idle_relay);
}

void sl_async_read(void)
{
	struct epoll_event ready[16];
	int count = 0;

	sl_mutex_lock(&async_lock);
	if (domains)
		count = epoll_wait(devices_fd, ready, SL_COUNT(ready), 0);
	for (int i = 0; i < count; i++)
		async_read_device(ready[i].data.ptr);
	sl_mutex_unlock(&async_lock);
}

int sl_async_add_sleeper(struct sl_async_sleeper *sleeper, struct sl_wake *wake)
{
	int ret;

	if (sleeper->wake)
		return 0;
	sl_mutex_lock(&async_lock);
	ret = domains ? async_start_relay() : 0;
	if (!ret && !sleeper->wake) {
		sleeper->wake = wake;
		DL_APPEND(sleepers, sleeper);
	}
	sl_mutex_unlock(&async_lock);
	return ret;
}

void sl_async_remove_sleeper(struct sl_async_sleeper *sleeper)
{
	if (!sleeper->wake)
		return;
	sl_mutex_lock(&async_lock);
	DL_DELETE(sleepers, sleeper);
	sleeper->wake = NULL;
	sl_mutex_unlock(&async_lock);
}

void sl_async_await_last_wqe(struct sl_ep_diag *diag)
{
	struct sl_health *health = diag->health;
	struct pollfd events = {sl_health_device(health)->async_fd, POLLIN, 0};

	SL_ASSERT_MAY_BLOCK();
	if (health->last_wqe_missed && !health->last_wqe_seen)
		return;
	for (int try = 0; try < LAST_WQE_TRIES && !diag->last_wqe_reached;
	     try++) {
		sl_qp_halt(diag->qp);
		/* The wait is short, as another thread may take the event. */
		poll(&events, 1, LAST_WQE_PAUSE_MS);
		sl_async_read();
	}
	if (diag->last_wqe_reached)
		return;
	health->last_wqe_missed = true;
	SL_INFO(FI_LOG_EP_CTRL, "QP %u closes without its last-WQE event\n",
		diag->qp->number);
}
