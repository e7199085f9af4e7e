/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>

#include "base/clock.h"
#include "path/share.h"

#define RENEW_MS (SL_NODE_CLAIM_MS / 4)
/* A request with less time than this cannot wait out a stopped process. */
#define SHORT_TIMEOUT_MS (2LL * SL_NODE_CLAIM_MS)

/* Whoever was waiting for an answer may take it, however soon it expires. */
static bool answer_is_too_old(const struct sl_resolver *resolver,
			      const struct sl_path_request *request,
			      const struct sl_node_answer *answer)
{
	const struct sl_cache *cache =
		answer->refused ? &resolver->failures : &resolver->paths;
	int64_t answered = answer->answered / SL_NS_PER_MS;

	if (request->waits && answered >= request->created)
		return false;
	return answer->forgotten ||
	       sl_cache_expires_soon(cache, answered, sl_now_ms());
}

static bool answer_is_forgotten(struct sl_resolver *resolver,
				const struct sl_path_request *request,
				const struct sl_node_answer *answer)
{
	bool forgotten;

	sl_mutex_lock(&resolver->lock);
	forgotten = sl_resolver_forgot_since(resolver, &request->key,
					     answer->asked / SL_NS_PER_MS);
	sl_mutex_unlock(&resolver->lock);
	return forgotten;
}

static enum sl_share_step share_look(struct sl_resolver *resolver,
				     const struct sl_node_cache *node,
				     const struct sl_path_request *request,
				     struct sl_node_answer *answer)
{
	if (!sl_node_cache_find(node, &request->key, answer) ||
	    (!answer->refused &&
	     sl_record_check(&answer->record, &request->query)) ||
	    answer_is_too_old(resolver, request, answer) ||
	    answer_is_forgotten(resolver, request, answer))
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

void sl_share_publish(struct sl_node_cache *node,
		      const struct sl_path_request *request,
		      const struct ibv_path_record *record, const char *cause)
{
	struct sl_node_answer answer = {.asked = request->asked,
					.answered = sl_now_ns(),
					.refused = !record};

	/* If this process was stopped, the answer is older than it looks. */
	if (!answer.asked || answer.answered / SL_NS_PER_MS > request->deadline)
		return;
	if (record)
		answer.record = *record;
	else
		snprintf(answer.cause, sizeof(answer.cause), "%s", cause);
	sl_node_cache_store(node, &request->key, &answer);
}

void sl_share_release(struct sl_node_cache *node,
		      struct sl_path_request *request)
{
	if (request->claimed)
		sl_node_cache_release(node, &request->key);
	request->claimed = 0;
}
