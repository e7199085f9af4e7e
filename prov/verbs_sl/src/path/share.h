/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides whether a request takes its answer from the node's cache, waits for
 * another process, or asks the SA. The worker's thread makes these calls, with
 * no lock held.
 */
#ifndef SL_SHARE_H
#define SL_SHARE_H

#include "path/node/cache.h"
#include "path/resolver.h"

enum sl_share_step {
	SL_SHARE_ASK,
	SL_SHARE_WAIT, /* call again after a pause */
	SL_SHARE_TAKE, /* the answer has been filled in */
};

enum sl_share_step sl_share_next_step(struct sl_resolver *resolver,
				      struct sl_node_cache *node,
				      struct sl_path_request *request,
				      struct sl_node_answer *answer);

/* Renews the request's claim if that is due. Returns when it next is. */
int64_t sl_share_renew(struct sl_node_cache *node,
		       struct sl_path_request *request, int64_t now);

/* Gives the other processes the SA's @record, or the @cause of its refusal. */
void sl_share_publish(struct sl_resolver *resolver, struct sl_node_cache *node,
		      const struct sl_path_request *request,
		      const struct ibv_path_record *record, const char *cause);

/* Lets another process ask. @node may be NULL if the request has no claim. */
void sl_share_release(struct sl_node_cache *node,
		      struct sl_path_request *request);

#endif /* SL_SHARE_H */
