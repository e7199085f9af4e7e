/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>

#include "base/clock.h"
#include "path/share.h"

#define RENEW_MS (SL_NODE_CLAIM_MS / 4)
/* A request with less time than this cannot wait out a stopped process. */
#define SHORT_TIMEOUT_MS (2LL * SL_NODE_CLAIM_MS)

static bool answer_is_too_old(const struct sl_resolver *resolver,
			      const struct sl_path_request *request,
			      const struct sl_node_answer *answer)
{
	const struct sl_cache *cache =
		answer->refused ? &resolver->failures : &resolver->paths;
	int64_t answered = answer->answered / SL_NS_PER_MS, now = sl_now_ms();

	if (answer->forgotten && now - answered >= SL_CACHE_MIN_AGE_MS)
		return true;
	/* Whoever was waiting may take it, however soon it expires. */
	if (request->waits && answered >= request->created)
		return false;
	return sl_cache_expires_soon(cache, answered, now);
}

/* Finds an answer that is still good, unless a port event has come since. */
static bool share_find(struct sl_resolver *resolver,
		       const struct sl_node_cache *node,
		       const struct sl_path_request *request,
		       struct sl_node_answer *answer)
{
	if (!sl_node_cache_find(node, &request->key, answer) ||
	    (!answer->refused &&
	     sl_record_check(&answer->record, &request->query)))
		return false;
	sl_mutex_lock(&resolver->lock);
	answer->forgotten |= sl_resolver_forgot_since(
		resolver, &request->key, answer->asked / SL_NS_PER_MS);
	sl_mutex_unlock(&resolver->lock);
	return !answer_is_too_old(resolver, request, answer);
}

/* A request for a path that is cached wants more answers than it has had. */
static bool answer_is_news(struct sl_resolver *resolver,
			   const struct sl_path_request *request,
			   const struct sl_node_answer *answer)
{
	const struct sl_cache_entry *entry;
	bool is_news;

	sl_mutex_lock(&resolver->lock);
	entry = sl_cache_find(&resolver->paths, &request->key);
	is_news = !entry || answer->refused ||
		  sl_tally_gains_from(&entry->tally, &answer->tally);
	sl_mutex_unlock(&resolver->lock);
	return is_news;
}

static enum sl_share_step share_look(struct sl_resolver *resolver,
				     const struct sl_node_cache *node,
				     const struct sl_path_request *request,
				     struct sl_node_answer *answer)
{
	if (!share_find(resolver, node, request, answer) ||
	    !answer_is_news(resolver, request, answer))
		return SL_SHARE_ASK;
	if (answer->asked > node->watch.since)
		return SL_SHARE_TAKE;
	return sl_node_watch_is_pending(&node->watch) ? SL_SHARE_WAIT
						      : SL_SHARE_ASK;
}

static bool request_can_wait(const struct sl_path_request *request, int64_t now)
{
	int64_t timeout = request->deadline - request->created;

	return timeout >= SHORT_TIMEOUT_MS ||
	       now < request->created + timeout / 2;
}

enum sl_share_step sl_share_next_step(struct sl_resolver *resolver,
				      struct sl_node_cache *node,
				      struct sl_path_request *request,
				      struct sl_node_answer *answer)
{
	enum sl_share_step step = share_look(resolver, node, request, answer);
	int64_t now = sl_now_ms();

	SL_ASSERT(!request->claimed);
	if (step == SL_SHARE_ASK &&
	    !sl_node_cache_claim(node, &request->key, sl_now_ns())) {
		step = SL_SHARE_WAIT;
	} else if (step == SL_SHARE_ASK) {
		request->claimed = now;
		/* The last claim may have ended since the first look. */
		step = share_look(resolver, node, request, answer);
		if (step != SL_SHARE_ASK)
			sl_share_release(node, request);
	}
	if (step == SL_SHARE_WAIT && !request_can_wait(request, now))
		return SL_SHARE_ASK;
	return step;
}

/* If another process has taken over, both go on asking. */
int64_t sl_share_renew(struct sl_node_cache *node,
		       struct sl_path_request *request, int64_t now)
{
	if (!request->claimed)
		return SL_NEVER;
	if (now >= request->claimed + RENEW_MS) {
		sl_node_cache_claim(node, &request->key, sl_now_ns());
		request->claimed = now;
	}
	return request->claimed + RENEW_MS;
}

void sl_share_publish(struct sl_resolver *resolver, struct sl_node_cache *node,
		      const struct sl_path_request *request,
		      const struct ibv_path_record *record, const char *cause)
{
	struct sl_node_answer answer = {.asked = request->asked,
					.answered = sl_now_ns(),
					.refused = !record};
	struct sl_node_answer last;

	/* If this process was stopped, the answer is older than it looks. */
	if (!answer.asked || answer.answered / SL_NS_PER_MS > request->deadline)
		return;
	/* A tally goes on from the last answer, and is as old as its first. */
	if (record && share_find(resolver, node, request, &last) &&
	    !last.refused && last.asked > node->watch.since &&
	    last.asked < answer.asked)
		answer = last;
	if (record) {
		answer.record = *record;
		sl_tally_add(&answer.tally,
			     sl_record_get(record, SL_RECORD_SL));
	} else {
		snprintf(answer.cause, sizeof(answer.cause), "%s", cause);
	}
	sl_node_cache_store(node, &request->key, &answer);
}

void sl_share_release(struct sl_node_cache *node,
		      struct sl_path_request *request)
{
	if (request->claimed)
		sl_node_cache_release(node, &request->key);
	request->claimed = 0;
}
