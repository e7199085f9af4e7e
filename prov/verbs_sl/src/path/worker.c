/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The resolver's thread. It paces and repeats the sources' attempts, fails the
 * requests that reach their deadline, and removes cache entries when they
 * expire or their port changes. Other threads only raise its wake and tell it
 * to stop, so the structures in this file need no lock.
 */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "path/device.h"
#include "path/resolver.h"

#define FIRST_WAIT_MS 500
#define FIRST_BACKOFF_MS 8
#define MAX_BACKOFF_MS 500
/* Timers run at most this often, since each run visits every request. */
#define TICK_MS 4
/* A source is reopened, or asked whether the SM moved, at most this often. */
#define REOPEN_MS 250
/* An attempt that the kernel repeats is looked at this often. */
#define RECHECK_MS 250
/* Retries leave room, so that dead peers cannot delay first attempts. */
#define RETRY_WINDOW (SL_QUERY_WINDOW * 3 / 4)

/* One source on one local port, with the requests that it serves. */
struct sl_source_port {
	struct sl_source_port *next;
	struct sl_worker *worker;
	uint32_t port_number, source_id;
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t port;

	struct ibv_context *events; /* NULL if the device did not open */
	struct sl_source *source;   /* NULL until a request needs it */
	int64_t checked; /* the time of the last open() or sm_moved() */
	int open_error;
	struct sl_reason open_cause;

	struct sl_path_request *lists[SL_REQUEST_STATES];
	int sent; /* the length of lists[SL_REQUEST_SENT] */
};

struct sl_worker {
	struct sl_resolver *resolver;
	pthread_t thread;
	struct sl_wake wake;
	atomic_bool stopping;
	struct sl_source_port *source_ports;
	/* The wake is first. Each source port adds two descriptors. */
	struct pollfd *fds;
	size_t fd_count;
	int64_t next_tick;
	unsigned short seed[3];
};

static const char *const state_names[] = {
	[SL_REQUEST_NEW] = "new",
	[SL_REQUEST_RETRY] = "retry",
	[SL_REQUEST_SENT] = "sent",
	[SL_REQUEST_BACKOFF] = "backoff",
};

static const struct sl_source_ops *const source_ops[] = {
	[SL_SOURCE_CM] = &sl_cm_source_ops,
	[SL_SOURCE_UMAD] = &sl_umad_source_ops,
	[SL_SOURCE_QP] = &sl_qp_source_ops,
};

/*
 * Returns an exponential delay. A random part is taken off it, so that the
 * ranks of a job do not retry in step.
 */
static int worker_pick_delay(struct sl_worker *worker, int first, int doublings,
			     int max)
{
	int ms = MIN(first << MIN(doublings, 16), max);

	return ms - (int) (nrand48(worker->seed) % (ms / 2 + 1));
}

static void request_link(struct sl_path_request *request,
			 enum sl_path_request_state state, int64_t due)
{
	struct sl_source_port *source_port = request->source_port;
	struct sl_worker *worker = source_port->worker;

	request->state = state;
	request->due = MIN(due, request->deadline);
	DL_APPEND(source_port->lists[state], request);
	source_port->sent += state == SL_REQUEST_SENT;
	SL_ASSERT(source_port->sent <= SL_QUERY_WINDOW);
	worker->next_tick = MIN(worker->next_tick, request->due);
}

static void request_unlink(struct sl_path_request *request)
{
	DL_DELETE(request->source_port->lists[request->state], request);
	request->source_port->sent -= request->state == SL_REQUEST_SENT;
	SL_ASSERT(request->source_port->sent >= 0);
}

static void request_set_state(struct sl_path_request *request,
			      enum sl_path_request_state state, int64_t due)
{
	SL_DBG(FI_LOG_FABRIC, "request %p: %s -> %s\n", (void *) request,
	       state_names[request->state], state_names[state]);
	request_unlink(request);
	request_link(request, state, due);
}

static void request_release(struct sl_path_request *request)
{
	struct sl_source *source = request->source_port->source;

	SL_ASSERT(source || !request->priv);
	if (request->priv)
		source->ops->release(source, request);
	request->priv = NULL;
}

static void request_end(struct sl_path_request *request,
			const struct ibv_path_record *record, int error,
			const char *cause)
{
	struct sl_resolver *resolver = request->source_port->worker->resolver;

	SL_DBG(FI_LOG_FABRIC, "request %p: %s -> ended: %s\n", (void *) request,
	       state_names[request->state], error ? cause : "found a path");
	request_release(request);
	request_unlink(request);
	sl_mutex_lock(&resolver->lock);
	sl_path_request_end(resolver, request, record, error, cause);
	sl_mutex_unlock(&resolver->lock);
}

void sl_path_request_complete(struct sl_path_request *request,
			      const struct ibv_path_record *record)
{
	request_end(request, record, 0, NULL);
}

void sl_path_request_fail(struct sl_path_request *request, int error,
			  const char *cause)
{
	request_end(request, NULL, error, cause);
}

void sl_path_request_retry(struct sl_path_request *request, int error,
			   const char *cause)
{
	request->error = error;
	request->cause = cause;
	if (request->state != SL_REQUEST_SENT)
		return;
	request_set_state(
		request, SL_REQUEST_BACKOFF,
		sl_now_ms() + worker_pick_delay(request->source_port->worker,
						FIRST_BACKOFF_MS,
						request->backoffs++,
						MAX_BACKOFF_MS));
}

static void request_time_out(struct sl_path_request *request)
{
	const struct sl_resolver *resolver =
		request->source_port->worker->resolver;
	struct sl_reason why;

	sl_fail(&why, 0,
		"%s (%d attempt%s in %d ms, the FI_OFI_SL_PATH_TIMEOUT)",
		request->cause, request->attempts,
		request->attempts == 1 ? "" : "s",
		resolver->settings.path_timeout);
	sl_path_request_fail(request, request->error, why.text);
}

/*
 * Makes every request new again, because a reply that is on its way may be out
 * of date. With @reopen the source is closed, and the next request opens it.
 */
static void source_port_restart(struct sl_source_port *source_port, bool reopen)
{
	struct sl_path_request *request, *next;

	for (int state = 0; state < SL_REQUEST_STATES; state++) {
		DL_FOREACH_SAFE(source_port->lists[state], request, next) {
			request_release(request);
			if (state != SL_REQUEST_NEW)
				request_set_state(request, SL_REQUEST_NEW,
						  SL_NEVER);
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
	source_port_restart(source_port,
			    source_ops[source_port->source_id]->sm_moved !=
				    NULL);
	sl_mutex_lock(&resolver->lock);
	sl_cache_remove_port(&resolver->paths, source_port->port_number);
	sl_cache_remove_port(&resolver->failures, source_port->port_number);
	atomic_fetch_add(&resolver->epoch, 1);
	sl_mutex_unlock(&resolver->lock);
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
}

/* Frees @request and returns true if all its lookups have been cancelled. */
static bool request_free_if_unwanted(struct sl_path_request *request)
{
	struct sl_resolver *resolver = request->source_port->worker->resolver;
	bool unwanted;

	sl_mutex_lock(&resolver->lock);
	unwanted = !request->waiters;
	if (unwanted)
		HASH_DEL(resolver->requests, request);
	sl_mutex_unlock(&resolver->lock);
	if (unwanted) {
		SL_DBG(FI_LOG_FABRIC, "request %p: no lookup waits for it\n",
		       (void *) request);
		request_release(request);
		request_unlink(request);
		free(request);
	}
	return unwanted;
}

static void request_send(struct sl_path_request *request, int64_t now)
{
	struct sl_source_port *source_port = request->source_port;
	struct sl_resolver *resolver = source_port->worker->resolver;
	struct sl_source *source = source_port->source;
	int wait =
		worker_pick_delay(source_port->worker, FIRST_WAIT_MS,
				  request->timeouts, source->ops->max_wait_ms);
	struct sl_reason why;
	int ret;

	SL_ASSERT(request->state == SL_REQUEST_NEW ||
		  request->state == SL_REQUEST_RETRY);
	request_set_state(request, SL_REQUEST_SENT, now + wait);
	ret = source->ops->send_query(source, request, wait, &why);
	if (ret == -FI_EAGAIN) {
		sl_path_request_retry(request, request->error, request->cause);
	} else if (ret && ret != -FI_EALREADY) {
		sl_path_request_fail(request, ret, why.text);
	} else if (!ret) {
		sl_mutex_lock(&resolver->lock);
		resolver->counts.queries++;
		resolver->counts.retries += request->attempts++ > 0;
		sl_mutex_unlock(&resolver->lock);
	}
}

/* Sends the requests in @state until @window attempts are in flight. */
static void source_port_send(struct sl_source_port *source_port,
			     enum sl_path_request_state state, int window)
{
	while (source_port->lists[state] && source_port->sent < window) {
		struct sl_path_request *request = source_port->lists[state];
		int64_t now = sl_now_ms();

		if (request_free_if_unwanted(request))
			continue;
		if (!source_port->source)
			source_port_open(source_port, now);
		if (source_port->source)
			request_send(request, now);
		else
			sl_path_request_fail(request, source_port->open_error,
					     source_port->open_cause.text);
	}
}

static bool request_is_repeating(const struct sl_path_request *request)
{
	struct sl_source *source = request->source_port->source;

	return request->state == SL_REQUEST_SENT && source->ops->is_repeating &&
	       source->ops->is_repeating(source, request);
}

/* The request keeps its place in the window, as it still loads the SA. */
static void request_extend_wait(struct sl_path_request *request, int64_t now)
{
	struct sl_worker *worker = request->source_port->worker;

	if (request_free_if_unwanted(request))
		return;
	request->due = MIN(now + RECHECK_MS, request->deadline);
	worker->next_tick = MIN(worker->next_tick, request->due);
}

/*
 * Runs the timers of the requests in @state. Returns whether an attempt timed
 * out.
 */
static bool source_port_run_timers(struct sl_source_port *source_port,
				   enum sl_path_request_state state,
				   int64_t now)
{
	struct sl_worker *worker = source_port->worker;
	struct sl_path_request *request, *next;
	bool timed_out = false;

	DL_FOREACH_SAFE(source_port->lists[state], request, next) {
		if (request->deadline <= now) {
			request_time_out(request);
		} else if (request->due <= now &&
			   request_is_repeating(request)) {
			request_extend_wait(request, now);
		} else if (request->due <= now) {
			timed_out = state == SL_REQUEST_SENT;
			request->timeouts += timed_out;
			request_set_state(request, SL_REQUEST_RETRY, SL_NEVER);
		} else {
			worker->next_tick =
				MIN(worker->next_tick, request->due);
		}
	}
	return timed_out;
}

static void worker_run_timers(struct sl_worker *worker, int64_t now)
{
	struct sl_source_port *source_port;

	worker->next_tick = SL_NEVER;
	LL_FOREACH(worker->source_ports, source_port) {
		struct sl_source *source = source_port->source;
		bool timed_out = false;

		for (int state = 0; state < SL_REQUEST_STATES; state++)
			timed_out |=
				source_port_run_timers(source_port, state, now);
		/*
		 * Without port events, a timeout is the only sign of a new SM.
		 */
		if (timed_out && source && source->ops->sm_moved &&
		    now >= source_port->checked + REOPEN_MS) {
			source_port->checked = now;
			if (source->ops->sm_moved(source))
				source_port_invalidate(source_port);
		}
	}
	worker->next_tick = MAX(worker->next_tick, now + TICK_MS);
}

/*
 * Finds or adds the source port for @request. Returns NULL if memory is short.
 */
static struct sl_source_port *
worker_get_source_port(struct sl_worker *worker,
		       const struct sl_path_request *request)
{
	struct sl_source_port *source_port;
	struct pollfd *fds;

	LL_FOREACH(worker->source_ports, source_port) {
		if (source_port->port_number == request->key.port &&
		    source_port->source_id == request->key.source)
			return source_port;
	}
	fds = realloc(worker->fds, (worker->fd_count + 2) * sizeof(*fds));
	if (!fds)
		return NULL;
	worker->fds = fds;
	source_port = calloc(1, sizeof(*source_port));
	if (!source_port)
		return NULL;
	worker->fd_count += 2;
	source_port->worker = worker;
	source_port->port_number = request->key.port;
	source_port->source_id = request->key.source;
	source_port->port = request->query.port;
	memcpy(source_port->device, request->query.device,
	       sizeof(source_port->device));
	LL_APPEND(worker->source_ports, source_port);
	return source_port;
}

static void worker_take_incoming(struct sl_worker *worker)
{
	struct sl_resolver *resolver = worker->resolver;

	sl_mutex_lock(&resolver->lock);
	while (resolver->incoming) {
		struct sl_path_request *request = resolver->incoming;

		DL_DELETE(resolver->incoming, request);
		request->error = -FI_ETIMEDOUT;
		request->cause =
			request->query.link == SL_LINK_INFINIBAND
				? "the subnet administrator did not answer"
				: "the kernel found no route in time";
		request->source_port = worker_get_source_port(worker, request);
		if (request->source_port)
			request_link(request, SL_REQUEST_NEW, SL_NEVER);
		else
			sl_path_request_end(resolver, request, NULL, -FI_ENOMEM,
					    "out of memory");
	}
	sl_mutex_unlock(&resolver->lock);
}

/* Returns the time at which the next entry expires. */
static int64_t resolver_expire_caches(struct sl_resolver *resolver, int64_t now)
{
	bool stale;
	int64_t next;

	sl_mutex_lock(&resolver->lock);
	/*
	 * When a failure expires, the path that stood in for it is stale: the
	 * fallback, or a datagram's last one.
	 */
	stale = sl_cache_expire(&resolver->failures, now);
	if (sl_cache_expire(&resolver->paths, now) || stale)
		atomic_fetch_add(&resolver->epoch, 1);
	next = MIN(sl_cache_next_expiry(&resolver->paths),
		   sl_cache_next_expiry(&resolver->failures));
	sl_mutex_unlock(&resolver->lock);
	return next;
}

static void source_port_read_events(struct sl_source_port *source_port,
				    short revents)
{
	int ret = sl_device_changed(source_port->events, source_port->port);

	/* Close a removed device, or poll() would never sleep again. */
	if (ret < 0 || revents & ~POLLIN) {
		ibv_close_device(source_port->events);
		source_port->events = NULL;
		source_port_restart(source_port, true);
		ret = 1;
	}
	if (ret)
		source_port_invalidate(source_port);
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
		request_set_state(request, SL_REQUEST_BACKOFF,
				  sl_now_ms() + REOPEN_MS);
	}
}

static void worker_poll(struct sl_worker *worker, int64_t until)
{
	struct pollfd *fd = worker->fds;
	struct sl_source_port *source_port;
	bool woken;

	SL_ASSERT_MAY_BLOCK();
	*fd++ = (struct pollfd){worker->wake.event_fd, POLLIN, 0};
	LL_FOREACH(worker->source_ports, source_port) {
		*fd++ = (struct pollfd){source_port->events
						? source_port->events->async_fd
						: -1,
					POLLIN, 0};
		*fd++ = (struct pollfd){
			source_port->source ? source_port->source->fd : -1,
			POLLIN, 0};
	}
	SL_ASSERT(fd == worker->fds + worker->fd_count);
	poll(worker->fds, worker->fd_count, sl_time_left(until));
	woken = sl_wake_clear(&worker->wake);

	fd = worker->fds + 1;
	LL_FOREACH(worker->source_ports, source_port) {
		if (source_port->events && fd[0].revents)
			source_port_read_events(source_port, fd[0].revents);
		if (source_port->source &&
		    (fd[1].revents ||
		     (woken && source_port->lists[SL_REQUEST_SENT])))
			source_port_read_replies(source_port, fd[1].revents);
		fd += 2;
	}
}

static void source_port_free(struct sl_source_port *source_port)
{
	struct sl_path_request *request, *next;

	source_port_restart(source_port, true);
	DL_FOREACH_SAFE(source_port->lists[SL_REQUEST_NEW], request, next)
		sl_path_request_fail(request, -FI_ECANCELED,
				     "the resolver was closed");
	if (source_port->events)
		ibv_close_device(source_port->events);
	free(source_port);
}

static void *worker_main(void *arg)
{
	struct sl_worker *worker = arg;
	struct sl_source_port *source_port, *next;
	int64_t now, expiry;

	pthread_setname_np(pthread_self(), "ofi_sl-paths");
	while (!atomic_load(&worker->stopping)) {
		worker_take_incoming(worker);
		now = sl_now_ms();
		if (now >= worker->next_tick)
			worker_run_timers(worker, now);
		LL_FOREACH(worker->source_ports, source_port) {
			source_port_send(source_port, SL_REQUEST_RETRY,
					 RETRY_WINDOW);
			source_port_send(source_port, SL_REQUEST_NEW,
					 SL_QUERY_WINDOW);
		}
		expiry = resolver_expire_caches(worker->resolver, now);
		worker_poll(worker, MIN(expiry, worker->next_tick));
	}
	worker_take_incoming(worker);
	LL_FOREACH_SAFE(worker->source_ports, source_port, next)
		source_port_free(source_port);
	return NULL;
}

static int worker_start(struct sl_resolver *resolver)
{
	struct sl_worker *worker = calloc(1, sizeof(*worker));
	struct timespec now;
	int ret = -FI_ENOMEM;

	if (!worker)
		return ret;
	clock_gettime(CLOCK_MONOTONIC, &now);
	worker->seed[0] = getpid();
	worker->seed[1] = now.tv_nsec;
	worker->seed[2] = now.tv_nsec >> 16;
	worker->resolver = resolver;
	worker->next_tick = SL_NEVER;
	worker->fd_count = 1;
	worker->fds = calloc(1, sizeof(*worker->fds));
	if (!worker->fds)
		goto free_worker;
	ret = sl_wake_open(&worker->wake);
	if (ret)
		goto free_worker;
	ret = sl_thread_start(&worker->thread, worker_main, worker);
	if (ret)
		goto close_wake;
	resolver->worker = worker;
	SL_DBG(FI_LOG_FABRIC, "worker %p: started\n", (void *) worker);
	return 0;

close_wake:
	sl_wake_close(&worker->wake);
free_worker:
	free(worker->fds);
	free(worker);
	return ret;
}

int sl_worker_submit(struct sl_resolver *resolver,
		     struct sl_path_request *request)
{
	int ret;

	SL_ASSERT_HELD(&resolver->lock);
	ret = resolver->worker ? 0 : worker_start(resolver);
	if (ret)
		return ret;
	if (!resolver->incoming)
		sl_wake_raise(&resolver->worker->wake);
	DL_APPEND(resolver->incoming, request);
	return 0;
}

void sl_worker_stop(struct sl_worker *worker)
{
	SL_ASSERT_MAY_BLOCK();
	atomic_store(&worker->stopping, true);
	sl_wake_raise(&worker->wake);
	pthread_join(worker->thread, NULL);
	SL_DBG(FI_LOG_FABRIC, "worker %p: stopped\n", (void *) worker);
	sl_wake_close(&worker->wake);
	free(worker->fds);
	free(worker);
}
