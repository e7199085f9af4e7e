/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sleeping on a CQ.
 *
 * A sleeper wakes for its own CQ's completions. It also wakes for those of the
 * CQs that feed a receive backlog, as it may be the only thread that can refill
 * the device. It watches their channels only while the backlog lasts.
 */
#include "base/clock.h"
#include "queue/cq.h"

/* A sleeper wakes this often for work that no event would announce. */
#define RETRY_MS 2

static int channel_create(struct sl_progress *progress,
			  struct ibv_comp_channel **created)
{
	struct ibv_comp_channel *channel =
		ibv_create_comp_channel(progress->pd->context);
	int ret;

	if (!channel)
		return sl_errno();
	ret = sl_set_nonblocking(channel->fd);
	if (ret)
		ibv_destroy_comp_channel(channel);
	else
		*created = channel;
	return ret;
}

static void channel_take_events(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(channel, &cq, &context))
		ibv_ack_cq_events(cq, 1);
}

static int cq_share_channel(struct sl_cq *cq)
{
	struct sl_progress *progress = cq->progress;
	int ret = 0;

	if (!progress->shared_channel)
		ret = channel_create(progress, &progress->shared_channel);
	cq->hw_cqs.channel = progress->shared_channel;
	return ret;
}

int sl_cq_open_channel(struct sl_cq *cq)
{
	int ret;

	if (!cq->waits)
		return cq_share_channel(cq);
	ret = sl_wake_open(&cq->wake);
	if (ret)
		return ret;
	ret = sl_wake_add_timer(&cq->wake);
	if (!ret)
		ret = channel_create(cq->progress, &cq->hw_cqs.channel);
	if (ret)
		goto close_wake;
	ret = sl_wake_watch(&cq->wake, cq->hw_cqs.channel->fd);
	if (ret)
		goto destroy_channel;
	cq->armed = true;
	return 0;

destroy_channel:
	ibv_destroy_comp_channel(cq->hw_cqs.channel);
close_wake:
	sl_wake_close(&cq->wake);
	return ret;
}

void sl_cq_close_channel(struct sl_cq *cq)
{
	struct sl_progress *progress = cq->progress;
	struct ibv_comp_channel *channel = cq->hw_cqs.channel;
	struct sl_cq *other;

	if (cq->waits)
		sl_wake_close(&cq->wake);
	DL_SEARCH_SCALAR(progress->cqs, other, hw_cqs.channel, channel);
	if (other)
		return;
	/* A forked child could keep the descriptor alive in an epoll set. */
	DL_FOREACH(progress->cqs, other) {
		if (other->watches_others)
			sl_wake_unwatch(&other->wake, channel->fd);
	}
	if (channel == progress->shared_channel)
		progress->shared_channel = NULL;
	ibv_destroy_comp_channel(channel);
}

static void cq_unwatch_others(struct sl_cq *cq)
{
	struct sl_cq *other;

	DL_FOREACH(cq->progress->cqs, other) {
		if (other != cq)
			sl_wake_unwatch(&cq->wake, other->hw_cqs.channel->fd);
	}
	cq->watches_others = false;
}

/* Returns false if the sleeper cannot be woken for some backlog. */
static bool cq_watch_backlogs(struct sl_cq *cq)
{
	bool watched = true;
	struct sl_cq *other;

	/* CQs may share a channel, so take all events before arming any CQ. */
	DL_FOREACH(cq->progress->cqs, other) {
		if (other != cq && sl_cq_feeds_backlog(other))
			channel_take_events(other->hw_cqs.channel);
	}
	DL_FOREACH(cq->progress->cqs, other) {
		int ret;

		if (other == cq || !sl_cq_feeds_backlog(other))
			continue;
		cq->watches_others = true;
		ret = sl_wake_watch(&cq->wake, other->hw_cqs.channel->fd);
		if (ret && ret != -EEXIST)
			watched = false;
		if (sl_hw_cqs_notify(&other->hw_cqs))
			watched = false;
	}
	return watched;
}

int sl_cq_arm(struct sl_cq *cq)
{
	struct sl_progress *progress = cq->progress;
	int64_t wake_at;
	bool watched;
	int ret;

	SL_ASSERT(cq->waits);
	progress->watchdog(progress);
	if (cq->pending.head)
		return -FI_EAGAIN;

	/*
	 * Set armed first: taking the channel's events may take another
	 * sleeper's, and sl_cq_end() must then wake that sleeper.
	 */
	sl_wake_clear(&cq->wake);
	cq->armed = true;
	channel_take_events(cq->hw_cqs.channel);
	ret = sl_hw_cqs_notify(&cq->hw_cqs);
	if (cq->watches_others)
		cq_unwatch_others(cq);
	watched = !progress->backlogs || cq_watch_backlogs(cq);

	/* A completion that came before the arming raises no event. */
	if (!ret)
		ret = sl_cq_drain(cq);
	sl_progress_restock(progress, cq);

	wake_at = progress->watchdog_due;
	if (!watched || progress->retries)
		wake_at = MIN(wake_at, sl_deadline(RETRY_MS));
	sl_wake_set_timer(&cq->wake, wake_at);
	if (ret)
		return ret;
	return cq->pending.head ? -FI_EAGAIN : 0;
}
