/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The state of the resolver's thread. Other threads only raise its wake and
 * tell it to stop, so these structures need no lock.
 */
#ifndef SL_WORKER_H
#define SL_WORKER_H

#include <poll.h>
#include <pthread.h>

#include "path/node/cache.h"
#include "path/resolver.h"

/* Timers run at most this often, since each run visits every request. */
#define SL_TICK_MS 4

/* These are the descriptors of a source port. */
enum {
	SL_FD_EVENTS,
	SL_FD_WATCH,
	SL_FD_REPLIES,
	SL_FD_SECOND,
	SL_PORT_FDS
};

/* One source on one local port, with the requests that it serves. */
struct sl_source_port {
	struct sl_source_port *next;
	struct sl_worker *worker;
	uint32_t port_number, source_id;
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t port;
	enum sl_link link;

	struct ibv_context *events; /* NULL if the device did not open */
	struct sl_node_cache *node; /* NULL if answers are not shared */
	struct sl_source *source;   /* NULL until a request needs it */
	int64_t checked; /* the time of the last open() or sm_moved() */
	int open_error;
	struct sl_reason open_cause;

	struct sl_path_request *lists[SL_REQUEST_STATES];
	int in_flight; /* the requests that are sent or waiting */
};

struct sl_worker {
	struct sl_resolver *resolver;
	pthread_t thread;
	struct sl_wake wake;
	atomic_bool stopping;
	struct sl_source_port *source_ports;
	/* The wake is first. Each source port adds its descriptors. */
	struct pollfd *fds;
	size_t fd_count;
	int64_t next_tick;
	unsigned short seed[3];
};

/* Has the timers run no later than @time. */
static inline void sl_worker_tick_by(struct sl_worker *worker, int64_t time)
{
	worker->next_tick = MIN(worker->next_tick, time);
}

/* Puts @request on its first list. Its timer expires at @due. */
void sl_path_request_link(struct sl_path_request *request,
			  enum sl_path_request_state state, int64_t due);
void sl_path_request_set_state(struct sl_path_request *request,
			       enum sl_path_request_state state, int64_t due);

/* Gives up the request's attempt, and its claim in the node's cache. */
void sl_path_request_release(struct sl_path_request *request);

/* Frees @request and returns true if all its lookups have been cancelled. */
bool sl_path_request_free_if_unwanted(struct sl_path_request *request);

/* Makes an attempt. Before the first one, it tries the node's cache. */
void sl_path_request_advance(struct sl_path_request *request, int64_t now);

/* Returns whether an attempt timed out. It may end @request. */
bool sl_path_request_run_timers(struct sl_path_request *request, int64_t now);

/* Advances as many requests as the window has room for. */
void sl_source_port_progress(struct sl_source_port *source_port, int64_t now);
void sl_source_port_run_timers(struct sl_source_port *source_port, int64_t now);

/* These go before and after poll(). @fds has SL_PORT_FDS elements. */
void sl_source_port_get_fds(const struct sl_source_port *source_port,
			    struct pollfd *fds);
void sl_source_port_read_fds(struct sl_source_port *source_port,
			     const struct pollfd *fds, bool woken);

/* Cancels the requests too. */
void sl_source_port_free(struct sl_source_port *source_port);

#endif /* SL_WORKER_H */
