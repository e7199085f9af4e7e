/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Moves a request through its states, and paces and repeats its attempts. */
#include <stdlib.h>

#include "base/clock.h"
#include "path/share.h"
#include "path/worker.h"

#define FIRST_WAIT_MS 500
#define FIRST_BACKOFF_MS 8
#define MAX_BACKOFF_MS 500
/* An attempt that the kernel repeats is looked at this often. */
#define RECHECK_MS 250
/* A request that waits for another process looks again at least this often. */
#define MAX_PAUSE_MS 128

static const char *const state_names[] = {
	[SL_REQUEST_NEW] = "new",	  [SL_REQUEST_RETRY] = "retry",
	[SL_REQUEST_SENT] = "sent",	  [SL_REQUEST_BACKOFF] = "backoff",
	[SL_REQUEST_WAITING] = "waiting",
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

/* A waiting request counts, which limits how often the node's cache is read. */
static bool state_is_in_flight(enum sl_path_request_state state)
{
	return state == SL_REQUEST_SENT || state == SL_REQUEST_WAITING;
}

void sl_path_request_link(struct sl_path_request *request,
			  enum sl_path_request_state state, int64_t due)
{
	struct sl_source_port *source_port = request->source_port;
	struct sl_worker *worker = source_port->worker;

	request->state = state;
	request->due = MIN(due, request->deadline);
	DL_APPEND(source_port->lists[state], request);
	source_port->in_flight += state_is_in_flight(state);
	SL_ASSERT(source_port->in_flight <= SL_QUERY_WINDOW);
	sl_worker_tick_by(worker, request->due);
}

static void request_unlink(struct sl_path_request *request)
{
	DL_DELETE(request->source_port->lists[request->state], request);
	request->source_port->in_flight -= state_is_in_flight(request->state);
	SL_ASSERT(request->source_port->in_flight >= 0);
}

void sl_path_request_set_state(struct sl_path_request *request,
			       enum sl_path_request_state state, int64_t due)
{
	SL_DBG(FI_LOG_FABRIC, "request %p: %s -> %s\n", (void *) request,
	       state_names[request->state], state_names[state]);
	request_unlink(request);
	sl_path_request_link(request, state, due);
}

void sl_path_request_release(struct sl_path_request *request)
{
	struct sl_source *source = request->source_port->source;

	SL_ASSERT(source || !request->priv);
	if (request->priv)
		source->ops->release(source, request);
	request->priv = NULL;
	request->asked = 0;
	sl_share_release(request->source_port->node, request);
}

static void request_end(struct sl_path_request *request,
			const struct sl_outcome *outcome)
{
	struct sl_resolver *resolver = request->source_port->worker->resolver;

	SL_DBG(FI_LOG_FABRIC, "request %p: %s -> ended: %s\n", (void *) request,
	       state_names[request->state],
	       outcome->error ? outcome->cause : "found a path");
	sl_path_request_release(request);
	request_unlink(request);
	sl_mutex_lock(&resolver->lock);
	resolver->counts.node_hits += outcome->asked != 0;
	sl_path_request_end(resolver, request, outcome);
	sl_mutex_unlock(&resolver->lock);
}

void sl_path_request_complete(struct sl_path_request *request,
			      const struct ibv_path_record *record)
{
	if (request->source_port->node)
		sl_share_publish(request->source_port->worker->resolver,
				 request->source_port->node, request, record,
				 NULL);
	request_end(request, &(struct sl_outcome){.record = record});
}

void sl_path_request_fail(struct sl_path_request *request, int error,
			  const char *cause)
{
	/* Other errors may be this process's own, such as a permission. */
	if (request->source_port->node && error == -FI_EHOSTUNREACH)
		sl_share_publish(request->source_port->worker->resolver,
				 request->source_port->node, request, NULL,
				 cause);
	request_end(request,
		    &(struct sl_outcome){.error = error, .cause = cause});
}

void sl_path_request_retry(struct sl_path_request *request, int error,
			   const char *cause)
{
	request->error = error;
	request->cause = cause;
	if (request->state != SL_REQUEST_SENT)
		return;
	sl_path_request_set_state(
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

	if (request->waits && !request->attempts)
		sl_fail(&why, 0,
			"%s (another process of this node was asking for %d "
			"ms, the FI_OFI_SL_PATH_TIMEOUT)",
			request->cause, resolver->settings.path_timeout);
	else
		sl_fail(&why, 0,
			"%s (%d attempt%s in %d ms, the "
			"FI_OFI_SL_PATH_TIMEOUT)",
			request->cause, request->attempts,
			request->attempts == 1 ? "" : "s",
			resolver->settings.path_timeout);
	request_end(request, &(struct sl_outcome){.error = request->error,
						  .cause = why.text});
}

bool sl_path_request_free_if_unwanted(struct sl_path_request *request)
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
		sl_path_request_release(request);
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
	sl_path_request_set_state(request, SL_REQUEST_SENT, now + wait);
	if (!request->asked)
		request->asked = sl_now_ns();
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

static void request_take_answer(struct sl_path_request *request,
				const struct sl_node_answer *answer)
{
	struct sl_outcome outcome = {
		.asked = answer->asked / SL_NS_PER_MS,
		.answered = answer->answered / SL_NS_PER_MS,
		.tally = answer->tally,
		.forgotten = answer->forgotten,
	};

	if (answer->refused) {
		outcome.error = -FI_EHOSTUNREACH;
		outcome.cause = answer->cause;
	} else {
		outcome.record = &answer->record;
	}
	request_end(request, &outcome);
}

static void request_wait(struct sl_path_request *request, int64_t now)
{
	struct sl_worker *worker = request->source_port->worker;

	if (!request->waits) {
		sl_mutex_lock(&worker->resolver->lock);
		worker->resolver->counts.node_waits++;
		sl_mutex_unlock(&worker->resolver->lock);
	}
	sl_path_request_set_state(request, SL_REQUEST_WAITING,
				  now + worker_pick_delay(worker, SL_TICK_MS,
							  request->waits++,
							  MAX_PAUSE_MS));
}

void sl_path_request_advance(struct sl_path_request *request, int64_t now)
{
	struct sl_source_port *source_port = request->source_port;
	enum sl_share_step step = SL_SHARE_ASK;
	struct sl_node_answer answer;

	if (source_port->node && !request->asked)
		step = sl_share_next_step(source_port->worker->resolver,
					  source_port->node, request, &answer);
	if (step == SL_SHARE_TAKE)
		request_take_answer(request, &answer);
	else if (step == SL_SHARE_WAIT)
		request_wait(request, now);
	else
		request_send(request, now);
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

	if (sl_path_request_free_if_unwanted(request))
		return;
	request->due = MIN(now + RECHECK_MS, request->deadline);
	sl_worker_tick_by(worker, request->due);
}

bool sl_path_request_run_timers(struct sl_path_request *request, int64_t now)
{
	struct sl_source_port *source_port = request->source_port;
	struct sl_worker *worker = source_port->worker;
	bool timed_out = false;

	sl_worker_tick_by(worker,
			  sl_share_renew(source_port->node, request, now));
	if (request->deadline <= now) {
		request_time_out(request);
	} else if (request->due > now) {
		sl_worker_tick_by(worker, request->due);
	} else if (request->state == SL_REQUEST_WAITING) {
		/* Among the retries, dead peers could hold it up. */
		sl_path_request_set_state(request, SL_REQUEST_NEW, SL_NEVER);
	} else if (request_is_repeating(request)) {
		request_extend_wait(request, now);
	} else {
		timed_out = request->state == SL_REQUEST_SENT;
		request->timeouts += timed_out;
		sl_path_request_set_state(request, SL_REQUEST_RETRY, SL_NEVER);
	}
	return timed_out;
}
