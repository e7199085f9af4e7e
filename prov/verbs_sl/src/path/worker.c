/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The resolver's thread. It paces and repeats the askers' attempts, ends
 * questions whose time is up, and empties the cache as ports change and entries
 * age. Everything here is that thread's alone, unless it takes the lock.
 */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "path/device.h"
#include "path/resolver.h"

#define FIRST_WAIT_MS 500
#define FIRST_REST_MS 8
#define LONGEST_REST_MS 500
/*
 * The least time between two walks over all questions, and between reopenings.
 */
#define TICK_MS 4
#define REOPEN_MS 250
/* The rest is kept for first attempts, which dead peers must not hold up. */
#define RETRY_WINDOW (SL_WINDOW * 3 / 4)

/* One source on one port. */
struct sl_channel {
	struct sl_channel *next;
	struct sl_worker *worker;
	uint32_t port_number, source;
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t port;

	struct ibv_context *events;
	struct sl_asker *asker;
	int64_t checked; /* when it was last opened, or asked if it had moved */
	int open_error;
	struct sl_reason open_cause;

	struct sl_path_request *lists[SL_QUESTION_STATES];
	int sent;
};

struct sl_worker {
	struct sl_resolver *resolver;
	pthread_t thread;
	struct sl_wake wake;
	atomic_bool stopping;
	struct sl_channel *channels;
	struct pollfd *fds; /* the wake's, then two for each channel */
	size_t fd_count;
	int64_t next_tick;
	unsigned short seed[3];
};

static const struct sl_asker_ops *const askers[] = {
	[SL_SOURCE_CM] = &sl_cm_asker,
	[SL_SOURCE_UMAD] = &sl_umad_asker,
	[SL_SOURCE_QP] = &sl_qp_asker,
};

/* Jittered, so that the ranks of a job do not retry in step. */
static int back_off(struct sl_worker *worker, int first, int doublings,
		    int longest)
{
	int ms = MIN(first << MIN(doublings, 16), longest);

	return ms - (int) (nrand48(worker->seed) % (ms / 2 + 1));
}

static void enlist(struct sl_path_request *question,
		   enum sl_question_state state, int64_t due)
{
	struct sl_channel *channel = question->channel;
	struct sl_worker *worker = channel->worker;

	question->state = state;
	question->due = MIN(due, question->deadline);
	DL_APPEND(channel->lists[state], question);
	channel->sent += state == SL_QUESTION_SENT;
	worker->next_tick = MIN(worker->next_tick, question->due);
}

static void delist(struct sl_path_request *question)
{
	DL_DELETE(question->channel->lists[question->state], question);
	question->channel->sent -= question->state == SL_QUESTION_SENT;
}

static void move(struct sl_path_request *question, enum sl_question_state state,
		 int64_t due)
{
	delist(question);
	enlist(question, state, due);
}

static void drop(struct sl_path_request *question)
{
	struct sl_asker *asker = question->channel->asker;

	if (question->ticket)
		asker->ops->drop(asker, question);
	question->ticket = NULL;
}

static void end(struct sl_path_request *question,
		const struct ibv_path_record *record, int error,
		const char *cause)
{
	struct sl_resolver *resolver = question->channel->worker->resolver;

	drop(question);
	delist(question);
	pthread_mutex_lock(&resolver->lock);
	sl_question_end(resolver, question, record, error, cause);
	pthread_mutex_unlock(&resolver->lock);
}

void sl_question_answer(struct sl_path_request *question,
			const struct ibv_path_record *record)
{
	end(question, record, 0, NULL);
}

void sl_question_fail(struct sl_path_request *question, int error,
		      const char *cause)
{
	end(question, NULL, error, cause);
}

void sl_question_retry(struct sl_path_request *question, int error,
		       const char *cause)
{
	question->error = error;
	question->cause = cause;
	if (question->state != SL_QUESTION_SENT)
		return;
	move(question, SL_QUESTION_RESTING,
	     sl_now_ms() + back_off(question->channel->worker, FIRST_REST_MS,
				    question->refusals++, LONGEST_REST_MS));
}

static void time_out(struct sl_path_request *question)
{
	const struct sl_resolver *resolver =
		question->channel->worker->resolver;
	struct sl_reason why;

	sl_fail(&why, 0,
		"%s (%d attempt%s in %d ms, the FI_OFI_SL_PATH_TIMEOUT)",
		question->cause, question->attempts,
		question->attempts == 1 ? "" : "s",
		resolver->settings.path_timeout);
	sl_question_fail(question, question->error, why.text);
}

/* Starts every question afresh, as an answer on its way may be out of date. */
static void restart(struct sl_channel *channel, bool reopen)
{
	struct sl_path_request *question, *next;

	for (int state = 0; state < SL_QUESTION_STATES; state++) {
		DL_FOREACH_SAFE(channel->lists[state], question, next) {
			drop(question);
			if (state != SL_QUESTION_READY)
				move(question, SL_QUESTION_READY, SL_NEVER);
		}
	}
	if (channel->asker && reopen) {
		channel->asker->ops->close(channel->asker);
		channel->asker = NULL;
	}
	channel->open_error = 0;
}

static void port_changed(struct sl_channel *channel)
{
	struct sl_resolver *resolver = channel->worker->resolver;

	SL_INFO(FI_LOG_FABRIC, "%s port %u changed, so its paths are stale\n",
		channel->device, channel->port);
	restart(channel, askers[channel->source]->moved != NULL);
	pthread_mutex_lock(&resolver->lock);
	sl_cache_remove_port(&resolver->paths, channel->port_number);
	sl_cache_remove_port(&resolver->failures, channel->port_number);
	atomic_fetch_add(&resolver->epoch, 1);
	pthread_mutex_unlock(&resolver->lock);
}

static void open_asker(struct sl_channel *channel, int64_t now)
{
	if (channel->open_error && now < channel->checked + REOPEN_MS)
		return;
	/* Before the first question, so that no change can go unseen. */
	if (!channel->events && *channel->device)
		channel->events = sl_device_open(channel->device);
	if (!channel->events)
		SL_INFO(FI_LOG_FABRIC,
			"no port events from \"%s\": only age makes its paths "
			"stale\n",
			channel->device);
	channel->checked = now;
	channel->open_error = askers[channel->source]->open(
		&channel->asker, channel->device, channel->port,
		&channel->worker->wake, &channel->open_cause);
}

/* Ends @question if every lookup that wanted it has been cancelled. */
static bool end_if_unwanted(struct sl_path_request *question)
{
	struct sl_resolver *resolver = question->channel->worker->resolver;
	bool unwanted;

	pthread_mutex_lock(&resolver->lock);
	unwanted = !question->waiters;
	if (unwanted)
		HASH_DEL(resolver->questions, question);
	pthread_mutex_unlock(&resolver->lock);
	if (unwanted) {
		drop(question);
		delist(question);
		free(question);
	}
	return unwanted;
}

static void attempt(struct sl_path_request *question, int64_t now)
{
	struct sl_channel *channel = question->channel;
	struct sl_resolver *resolver = channel->worker->resolver;
	struct sl_asker *asker = channel->asker;
	int wait = back_off(channel->worker, FIRST_WAIT_MS, question->silences,
			    asker->ops->longest_wait);
	struct sl_reason why;
	int ret;

	move(question, SL_QUESTION_SENT, now + wait);
	ret = asker->ops->ask(asker, question, wait, &why);
	if (ret == -FI_EAGAIN) {
		sl_question_retry(question, question->error, question->cause);
	} else if (ret && ret != -FI_EALREADY) {
		sl_question_fail(question, ret, why.text);
	} else if (!ret) {
		pthread_mutex_lock(&resolver->lock);
		resolver->counts.queries++;
		resolver->counts.retries += question->attempts++ > 0;
		pthread_mutex_unlock(&resolver->lock);
	}
}

static void send_list(struct sl_channel *channel, enum sl_question_state state,
		      int window)
{
	while (channel->lists[state] && channel->sent < window) {
		struct sl_path_request *question = channel->lists[state];
		int64_t now = sl_now_ms();

		if (end_if_unwanted(question))
			continue;
		if (!channel->asker)
			open_asker(channel, now);
		if (channel->asker)
			attempt(question, now);
		else
			sl_question_fail(question, channel->open_error,
					 channel->open_cause.text);
	}
}

/* Returns whether an attempt has gone unanswered. */
static bool tick_list(struct sl_channel *channel, enum sl_question_state state,
		      int64_t now)
{
	struct sl_worker *worker = channel->worker;
	struct sl_path_request *question, *next;
	bool silence = false;

	DL_FOREACH_SAFE(channel->lists[state], question, next) {
		if (question->deadline <= now) {
			time_out(question);
		} else if (question->due <= now) {
			silence = state == SL_QUESTION_SENT;
			question->silences += silence;
			move(question, SL_QUESTION_AGAIN, SL_NEVER);
		} else {
			worker->next_tick =
				MIN(worker->next_tick, question->due);
		}
	}
	return silence;
}

static void tick(struct sl_worker *worker, int64_t now)
{
	struct sl_channel *channel;

	worker->next_tick = SL_NEVER;
	LL_FOREACH(worker->channels, channel) {
		struct sl_asker *asker = channel->asker;
		bool silence = false;

		for (int state = 0; state < SL_QUESTION_STATES; state++)
			silence |= tick_list(channel, state, now);
		/* Without a verbs device, this is the only sign of a new SM. */
		if (silence && asker && asker->ops->moved &&
		    now >= channel->checked + REOPEN_MS) {
			channel->checked = now;
			if (asker->ops->moved(asker))
				port_changed(channel);
		}
	}
	worker->next_tick = MAX(worker->next_tick, now + TICK_MS);
}

static struct sl_channel *find_channel(struct sl_worker *worker,
				       const struct sl_path_request *question)
{
	struct sl_channel *channel;
	struct pollfd *fds;

	LL_FOREACH(worker->channels, channel) {
		if (channel->port_number == question->key.port &&
		    channel->source == question->key.source)
			return channel;
	}
	fds = realloc(worker->fds, (worker->fd_count + 2) * sizeof(*fds));
	if (!fds)
		return NULL;
	worker->fds = fds;
	channel = calloc(1, sizeof(*channel));
	if (!channel)
		return NULL;
	worker->fd_count += 2;
	channel->worker = worker;
	channel->port_number = question->key.port;
	channel->source = question->key.source;
	channel->port = question->query.port;
	memcpy(channel->device, question->query.device,
	       sizeof(channel->device));
	LL_APPEND(worker->channels, channel);
	return channel;
}

static void take_incoming(struct sl_worker *worker)
{
	struct sl_resolver *resolver = worker->resolver;

	pthread_mutex_lock(&resolver->lock);
	while (resolver->incoming) {
		struct sl_path_request *question = resolver->incoming;

		DL_DELETE(resolver->incoming, question);
		question->error = -FI_ETIMEDOUT;
		question->cause =
			question->query.link == SL_LINK_INFINIBAND
				? "the subnet administrator did not answer"
				: "the kernel found no route in time";
		question->channel = find_channel(worker, question);
		if (question->channel)
			enlist(question, SL_QUESTION_READY, SL_NEVER);
		else
			sl_question_end(resolver, question, NULL, -FI_ENOMEM,
					"out of memory");
	}
	pthread_mutex_unlock(&resolver->lock);
}

/* Returns when the next entry is due. */
static int64_t age_caches(struct sl_resolver *resolver, int64_t now)
{
	bool stale;
	int64_t next;

	pthread_mutex_lock(&resolver->lock);
	/* A path that fell back is stale once it may be asked for again. */
	stale = sl_cache_expire(&resolver->failures, now) &&
		resolver->settings.fallback_level != SL_UNSET;
	if (sl_cache_expire(&resolver->paths, now) || stale)
		atomic_fetch_add(&resolver->epoch, 1);
	next = MIN(sl_cache_next_expiry(&resolver->paths),
		   sl_cache_next_expiry(&resolver->failures));
	pthread_mutex_unlock(&resolver->lock);
	return next;
}

static void read_events(struct sl_channel *channel, short revents)
{
	int ret = sl_device_changed(channel->events, channel->port);

	/* A device that is gone would keep poll() from ever sleeping. */
	if (ret < 0 || revents & ~POLLIN) {
		ibv_close_device(channel->events);
		channel->events = NULL;
		restart(channel, true);
		ret = 1;
	}
	if (ret)
		port_changed(channel);
}

static void read_answers(struct sl_channel *channel, short revents)
{
	struct sl_resolver *resolver = channel->worker->resolver;
	int ret = channel->asker->ops->progress(channel->asker);
	struct sl_path_request *question, *next;

	if (ret > 0) {
		pthread_mutex_lock(&resolver->lock);
		resolver->counts.ignored += ret;
		pthread_mutex_unlock(&resolver->lock);
	}
	if (ret >= 0 && !(revents & ~POLLIN))
		return;
	/* Rest first, in case the next asker breaks as quickly. */
	restart(channel, true);
	DL_FOREACH_SAFE(channel->lists[SL_QUESTION_READY], question, next) {
		question->error = -FI_EIO;
		question->cause = "the device failed while asking";
		move(question, SL_QUESTION_RESTING, sl_now_ms() + REOPEN_MS);
	}
}

/* Where libibumad is emulated, poll() on its descriptor sees no other. */
static int reply_fd(const struct sl_channel *channel)
{
	const struct sl_asker *asker = channel->asker;

	return asker && (channel->sent || !asker->ops->only_replies) ? asker->fd
								     : -1;
}

static void wait_and_read(struct sl_worker *worker, int64_t until)
{
	struct pollfd *fd = worker->fds;
	struct sl_channel *channel;
	bool woken;

	*fd++ = (struct pollfd){worker->wake.event_fd, POLLIN, 0};
	LL_FOREACH(worker->channels, channel) {
		*fd++ = (struct pollfd){
			channel->events ? channel->events->async_fd : -1,
			POLLIN, 0};
		*fd++ = (struct pollfd){reply_fd(channel), POLLIN, 0};
	}
	poll(worker->fds, worker->fd_count, sl_time_left(until));
	woken = sl_wake_clear(&worker->wake);

	fd = worker->fds + 1;
	LL_FOREACH(worker->channels, channel) {
		if (channel->events && fd[0].revents)
			read_events(channel, fd[0].revents);
		if (channel->asker &&
		    (fd[1].revents ||
		     (woken && channel->lists[SL_QUESTION_SENT])))
			read_answers(channel, fd[1].revents);
		fd += 2;
	}
}

static void close_channel(struct sl_channel *channel)
{
	struct sl_path_request *question, *next;

	restart(channel, true);
	DL_FOREACH_SAFE(channel->lists[SL_QUESTION_READY], question, next)
		sl_question_fail(question, -FI_ECANCELED,
				 "the resolver was closed");
	if (channel->events)
		ibv_close_device(channel->events);
	free(channel);
}

static void *run(void *arg)
{
	struct sl_worker *worker = arg;
	struct sl_channel *channel, *next;
	int64_t now, expiry;

	pthread_setname_np(pthread_self(), "ofi_sl-paths");
	while (!atomic_load(&worker->stopping)) {
		take_incoming(worker);
		now = sl_now_ms();
		if (now >= worker->next_tick)
			tick(worker, now);
		LL_FOREACH(worker->channels, channel) {
			send_list(channel, SL_QUESTION_AGAIN, RETRY_WINDOW);
			send_list(channel, SL_QUESTION_READY, SL_WINDOW);
		}
		expiry = age_caches(worker->resolver, now);
		wait_and_read(worker, MIN(expiry, worker->next_tick));
	}
	take_incoming(worker);
	LL_FOREACH_SAFE(worker->channels, channel, next)
		close_channel(channel);
	return NULL;
}

static int start(struct sl_resolver *resolver)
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
	ret = sl_thread_start(&worker->thread, run, worker);
	if (ret)
		goto close_wake;
	resolver->worker = worker;
	return 0;

close_wake:
	sl_wake_close(&worker->wake);
free_worker:
	free(worker->fds);
	free(worker);
	return ret;
}

int sl_worker_submit(struct sl_resolver *resolver,
		     struct sl_path_request *question)
{
	int ret = resolver->worker ? 0 : start(resolver);

	if (ret)
		return ret;
	if (!resolver->incoming)
		sl_wake_raise(&resolver->worker->wake);
	DL_APPEND(resolver->incoming, question);
	return 0;
}

void sl_worker_stop(struct sl_worker *worker)
{
	atomic_store(&worker->stopping, true);
	sl_wake_raise(&worker->wake);
	pthread_join(worker->thread, NULL);
	sl_wake_close(&worker->wake);
	free(worker->fds);
	free(worker);
}
