/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The resolver's thread. It gives each request to its source port, runs the
 * timers, and removes cache entries when they expire.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "path/worker.h"

static void worker_run_timers(struct sl_worker *worker, int64_t now)
{
	struct sl_source_port *source_port;

	worker->next_tick = SL_NEVER;
	LL_FOREACH(worker->source_ports, source_port)
		sl_source_port_run_timers(source_port, now);
	worker->next_tick = MAX(worker->next_tick, now + SL_TICK_MS);
}

static struct sl_source_port *
worker_find_source_port(struct sl_worker *worker,
			const struct sl_cache_key *key)
{
	struct sl_source_port *source_port;

	LL_FOREACH(worker->source_ports, source_port) {
		if (source_port->port_number == key->port &&
		    source_port->source_id == key->source)
			break;
	}
	return source_port;
}

/*
 * Finds or adds the source port for @request. Returns NULL if memory is short.
 */
static struct sl_source_port *
worker_get_source_port(struct sl_worker *worker,
		       const struct sl_path_request *request)
{
	struct sl_source_port *source_port =
		worker_find_source_port(worker, &request->key);
	struct pollfd *fds;

	if (source_port)
		return source_port;
	fds = realloc(worker->fds,
		      (worker->fd_count + SL_PORT_FDS) * sizeof(*fds));
	if (!fds)
		return NULL;
	worker->fds = fds;
	source_port = calloc(1, sizeof(*source_port));
	if (!source_port)
		return NULL;
	worker->fd_count += SL_PORT_FDS;
	source_port->worker = worker;
	source_port->port_number = request->key.port;
	source_port->source_id = request->key.source;
	source_port->port = request->query.port;
	source_port->link = request->query.link;
	memcpy(source_port->device, request->query.device,
	       sizeof(source_port->device));
	LL_APPEND(worker->source_ports, source_port);
	return source_port;
}

static void worker_take_incoming(struct sl_worker *worker)
{
	static const struct sl_outcome no_memory = {.error = -FI_ENOMEM,
						    .cause = "out of memory"};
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
			sl_path_request_link(request, SL_REQUEST_NEW, SL_NEVER);
		else
			sl_path_request_end(resolver, request, &no_memory);
	}
	sl_mutex_unlock(&resolver->lock);
}

/* Keeps later processes from trying a path that has failed here. */
static void worker_share_forgotten(struct sl_worker *worker)
{
	struct sl_resolver *resolver = worker->resolver;
	struct sl_source_port *source_port;
	struct sl_cache_entry *entry, *next;
	struct sl_cache keys;

	sl_mutex_lock(&resolver->lock);
	keys = resolver->newly_forgotten;
	resolver->newly_forgotten.entries = NULL;
	sl_mutex_unlock(&resolver->lock);
	HASH_ITER(hh, keys.entries, entry, next) {
		source_port = worker_find_source_port(worker, &entry->key);
		if (source_port && source_port->node)
			sl_node_cache_forget(source_port->node, &entry->key,
					     (entry->since + 1) * SL_NS_PER_MS);
	}
	sl_cache_clear(&keys);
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
	sl_cache_expire(&resolver->forgotten, now);
	next = MIN(sl_cache_next_expiry(&resolver->paths),
		   sl_cache_next_expiry(&resolver->failures));
	sl_mutex_unlock(&resolver->lock);
	return next;
}

static void worker_poll(struct sl_worker *worker, int64_t until)
{
	struct pollfd *fds = worker->fds;
	struct sl_source_port *source_port;
	bool woken;

	SL_ASSERT_MAY_BLOCK();
	*fds++ = (struct pollfd){worker->wake.event_fd, POLLIN, 0};
	LL_FOREACH(worker->source_ports, source_port) {
		sl_source_port_get_fds(source_port, fds);
		fds += SL_PORT_FDS;
	}
	SL_ASSERT(fds == worker->fds + worker->fd_count);
	poll(worker->fds, worker->fd_count, sl_time_left(until));
	woken = sl_wake_clear(&worker->wake);

	fds = worker->fds + 1;
	LL_FOREACH(worker->source_ports, source_port) {
		sl_source_port_read_fds(source_port, fds, woken);
		fds += SL_PORT_FDS;
	}
}

static void *worker_main(void *arg)
{
	struct sl_worker *worker = arg;
	struct sl_source_port *source_port, *next;
	int64_t now, expiry;

	pthread_setname_np(pthread_self(), "ofi_sl-paths");
	while (!atomic_load(&worker->stopping)) {
		worker_take_incoming(worker);
		worker_share_forgotten(worker);
		now = sl_now_ms();
		if (now >= worker->next_tick)
			worker_run_timers(worker, now);
		LL_FOREACH(worker->source_ports, source_port)
			sl_source_port_progress(source_port, now);
		expiry = resolver_expire_caches(worker->resolver, now);
		worker_poll(worker, MIN(expiry, worker->next_tick));
	}
	worker_take_incoming(worker);
	worker_share_forgotten(worker);
	LL_FOREACH_SAFE(worker->source_ports, source_port, next)
		sl_source_port_free(source_port);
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

void sl_worker_wake(struct sl_worker *worker)
{
	sl_wake_raise(&worker->wake);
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
