/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a port's source and its node cache, and follows the port's events. */
#include <stdlib.h>

#include "base/clock.h"
#include "path/device.h"
#include "path/worker.h"

/* A source is reopened, or asked whether the SM moved, at most this often. */
#define REOPEN_MS 250
#define CONFIRM_POLL_MS 16
/* Retries leave room, so that dead peers cannot delay first attempts. */
#define RETRY_WINDOW (SL_QUERY_WINDOW * 3 / 4)

static const struct sl_source_ops *const source_ops[] = {
	[SL_SOURCE_CM] = &sl_cm_source_ops,
	[SL_SOURCE_UMAD] = &sl_umad_source_ops,
	[SL_SOURCE_QP] = &sl_qp_source_ops,
};

/*
 * Makes every request new again, because a reply that is on its way may be out
 * of date. With @reopen the source is closed, and the next request opens it.
 */
static void source_port_restart(struct sl_source_port *source_port, bool reopen)
{
	struct sl_path_request *request, *next;

	for (int state = 0; state < SL_REQUEST_STATES; state++) {
		DL_FOREACH_SAFE(source_port->lists[state], request, next) {
			sl_path_request_release(request);
			if (state != SL_REQUEST_NEW)
				sl_path_request_set_state(
					request, SL_REQUEST_NEW, SL_NEVER);
		}
	}
	if (source_port->source && reopen) {
		SL_DBG(FI_LOG_FABRIC, "%s port %u: closing the %s source\n",
		       source_port->device, source_port->port,
		       sl_source_name(source_port->source_id));
		source_port->source->ops->close(source_port->source);
		source_port->source = NULL;
	}
	source_port->open_error = 0;
}

static void source_port_invalidate(struct sl_source_port *source_port)
{
	struct sl_resolver *resolver = source_port->worker->resolver;

	SL_INFO(FI_LOG_FABRIC, "%s port %u changed, so its paths are stale\n",
		source_port->device, source_port->port);
	if (source_port->node)
		sl_node_watch_note_event(&source_port->node->watch,
					 sl_now_ns());
	source_port_restart(source_port,
			    source_ops[source_port->source_id]->sm_moved !=
				    NULL);
	sl_mutex_lock(&resolver->lock);
	sl_cache_remove_port(&resolver->paths, source_port->port_number);
	sl_cache_remove_port(&resolver->failures, source_port->port_number);
	atomic_fetch_add(&resolver->epoch, 1);
	sl_mutex_unlock(&resolver->lock);
}

/* Without port events, nobody could tell that a shared answer is stale. */
static void source_port_open_node(struct sl_source_port *source_port)
{
	struct sl_node_cache *node;
	struct sl_reason why;

	if (!source_port->worker->resolver->settings.node_cache ||
	    source_port->link != SL_LINK_INFINIBAND || !source_port->events ||
	    source_port->node)
		return;
	node = malloc(sizeof(*node));
	if (!node)
		return;
	if (sl_node_cache_open_port(node, source_port->events,
				    source_port->port, &why)) {
		SL_WARN(FI_LOG_FABRIC, "not using the node's cache: %s\n",
			why.text);
		free(node);
		return;
	}
	source_port->node = node;
}

/* No request may have a claim. */
static void source_port_close_events(struct sl_source_port *source_port)
{
	if (source_port->node)
		sl_node_cache_close(source_port->node);
	free(source_port->node);
	source_port->node = NULL;
	if (source_port->events)
		ibv_close_device(source_port->events);
	source_port->events = NULL;
}

static void source_port_open(struct sl_source_port *source_port, int64_t now)
{
	SL_ASSERT_MAY_BLOCK();
	SL_ASSERT(!source_port->source);
	if (source_port->open_error && now < source_port->checked + REOPEN_MS)
		return;
	/*
	 * Watch the port before the first query, so that no change is missed.
	 */
	if (!source_port->events && *source_port->device)
		source_port->events = sl_device_open(source_port->device);
	if (!source_port->events)
		SL_INFO(FI_LOG_FABRIC,
			"no port events from \"%s\": only age makes its paths "
			"stale\n",
			source_port->device);
	source_port->checked = now;
	source_port->open_error = source_ops[source_port->source_id]->open(
		&source_port->source, source_port->device, source_port->port,
		&source_port->worker->wake, &source_port->open_cause);
	SL_DBG(FI_LOG_FABRIC, "%s port %u: opening the %s source: %s\n",
	       source_port->device, source_port->port,
	       sl_source_name(source_port->source_id),
	       source_port->open_error ? source_port->open_cause.text : "done");
	if (!source_port->open_error)
		source_port_open_node(source_port);
}

/* Sends the requests in @state until @window attempts are in flight. */
static void source_port_send(struct sl_source_port *source_port,
			     enum sl_path_request_state state, int window)
{
	while (source_port->lists[state] && source_port->in_flight < window) {
		struct sl_path_request *request = source_port->lists[state];
		int64_t now = sl_now_ms();

		if (sl_path_request_free_if_unwanted(request))
			continue;
		if (!source_port->source)
			source_port_open(source_port, now);
		if (source_port->source)
			sl_path_request_advance(request, now);
		else
			sl_path_request_fail(request, source_port->open_error,
					     source_port->open_cause.text);
	}
}

void sl_source_port_run_timers(struct sl_source_port *source_port, int64_t now)
{
	struct sl_source *source = source_port->source;
	struct sl_path_request *request, *next;
	bool timed_out = false;

	for (int state = 0; state < SL_REQUEST_STATES; state++) {
		DL_FOREACH_SAFE(source_port->lists[state], request, next)
			timed_out |= sl_path_request_run_timers(request, now);
	}
	/* Without port events, a timeout is the only sign of a new SM. */
	if (timed_out && source && source->ops->sm_moved &&
	    now >= source_port->checked + REOPEN_MS) {
		source_port->checked = now;
		if (source->ops->sm_moved(source))
			source_port_invalidate(source_port);
	}
}

static void source_port_read_events(struct sl_source_port *source_port,
				    short revents)
{
	int ret = sl_device_changed(source_port->events, source_port->port);

	/* Close a removed device, or poll() would never sleep again. */
	if (ret < 0 || revents & ~POLLIN) {
		source_port_restart(source_port, true);
		source_port_close_events(source_port);
		ret = 1;
	}
	if (ret)
		source_port_invalidate(source_port);
}

/* Tells the node's other processes since when the port has had no event. */
static void source_port_confirm(struct sl_source_port *source_port)
{
	int64_t until = sl_now_ns();

	source_port_read_events(source_port, POLLIN);
	if (source_port->node)
		sl_node_watch_confirm(&source_port->node->watch, until);
}

void sl_source_port_progress(struct sl_source_port *source_port, int64_t now)
{
	struct sl_worker *worker = source_port->worker;

	/* An event that came before a lookup must count for it. */
	if (source_port->node && source_port->lists[SL_REQUEST_NEW])
		source_port_read_events(source_port, POLLIN);
	if (source_port->node)
		sl_node_watch_poll(&source_port->node->watch, sl_now_ns());
	source_port_send(source_port, SL_REQUEST_RETRY, RETRY_WINDOW);
	source_port_send(source_port, SL_REQUEST_NEW, SL_QUERY_WINDOW);
	if (source_port->node &&
	    sl_node_watch_is_pending(&source_port->node->watch))
		sl_worker_tick_by(worker, now + CONFIRM_POLL_MS);
}

static void source_port_read_replies(struct sl_source_port *source_port,
				     short revents)
{
	struct sl_resolver *resolver = source_port->worker->resolver;
	int ret = source_port->source->ops->progress(source_port->source);
	struct sl_path_request *request, *next;

	if (ret > 0) {
		sl_mutex_lock(&resolver->lock);
		resolver->counts.ignored += ret;
		sl_mutex_unlock(&resolver->lock);
	}
	if (ret >= 0 && !(revents & ~POLLIN))
		return;
	/* Back off before reopening, in case the source fails again at once. */
	source_port_restart(source_port, true);
	DL_FOREACH_SAFE(source_port->lists[SL_REQUEST_NEW], request, next) {
		request->error = -FI_EIO;
		request->cause = "the device failed while asking";
		sl_path_request_set_state(request, SL_REQUEST_BACKOFF,
					  sl_now_ms() + REOPEN_MS);
	}
}

void sl_source_port_get_fds(const struct sl_source_port *source_port,
			    struct pollfd *fds)
{
	for (int i = 0; i < SL_PORT_FDS; i++)
		fds[i] = (struct pollfd){-1, POLLIN, 0};
	if (source_port->events)
		fds[SL_FD_EVENTS].fd = source_port->events->async_fd;
	if (source_port->node)
		fds[SL_FD_WATCH].fd =
			sl_node_watch_fd(&source_port->node->watch);
	if (source_port->source)
		fds[SL_FD_REPLIES].fd = source_port->source->fd;
	if (source_port->source && source_port->source->ops->second_fd)
		fds[SL_FD_SECOND].fd = source_port->source->ops->second_fd(
			source_port->source);
}

/* Events come first, as they make the replies stale. */
void sl_source_port_read_fds(struct sl_source_port *source_port,
			     const struct pollfd *fds, bool woken)
{
	if (source_port->events && fds[SL_FD_EVENTS].revents)
		source_port_read_events(source_port, fds[SL_FD_EVENTS].revents);
	if (source_port->node && fds[SL_FD_WATCH].revents &&
	    sl_node_watch_take_requests(&source_port->node->watch))
		source_port_confirm(source_port);
	if (source_port->source &&
	    (fds[SL_FD_REPLIES].revents || fds[SL_FD_SECOND].revents ||
	     (woken && source_port->lists[SL_REQUEST_SENT])))
		source_port_read_replies(source_port,
					 fds[SL_FD_REPLIES].revents);
}

void sl_source_port_free(struct sl_source_port *source_port)
{
	struct sl_path_request *request, *next;

	source_port_restart(source_port, true);
	DL_FOREACH_SAFE(source_port->lists[SL_REQUEST_NEW], request, next)
		sl_path_request_fail(request, -FI_ECANCELED,
				     "the resolver was closed");
	if (source_port->node)
		source_port_confirm(source_port);
	source_port_close_events(source_port);
	free(source_port);
}
