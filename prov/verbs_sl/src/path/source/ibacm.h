/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Has ibacm pass a path query on to the SA.
 *
 * Where ibacm runs, both librdmacm and the kernel take routes from its cache.
 * That cache ignores the service ID and the QoS class, and by default keeps a
 * route for a day. But any user may ask ibacm to send a query as it is.
 *
 * No call here blocks. Only one thread may use a struct sl_ibacm.
 */
#ifndef SL_IBACM_H
#define SL_IBACM_H

#include "path/path.h"

/* No message of ibacm's about a route is longer. */
#define SL_IBACM_MESSAGE_MAX 592

enum sl_ibacm_result {
	SL_IBACM_PATH,
	SL_IBACM_REFUSED, /* by the SA */
	SL_IBACM_BUSY,	  /* the SA is busy, or is not running */
	SL_IBACM_SILENT,  /* the SA did not answer ibacm */
	/* ibacm has no route to give the kernel either, so ask the kernel. */
	SL_IBACM_UNABLE,
};

struct sl_ibacm_query {
	struct sl_ibacm_query *prev, *next;
	struct ibv_path_record record; /* the question, and then the path */
	bool tries_cache;
	enum sl_ibacm_result result;
};

/* ibacm drops a client that sends a second message before it has read one. */
struct sl_ibacm {
	int fd; /* is -1 while it is not connected */
	struct sl_ibacm_query *queue;
	bool awaits_reply;
	bool is_wanted; /* that reply is for the head of the queue */
	size_t received;
	uint8_t reply[SL_IBACM_MESSAGE_MAX];
};

#define SL_IBACM_INIT                                                          \
	{                                                                      \
		.fd = -1                                                       \
	}

/*
 * Connects as librdmacm would, unless it is connected. Returns -FI_EAGAIN if
 * ibacm has no room yet, and another error if it does not serve programs.
 */
int sl_ibacm_connect(struct sl_ibacm *ibacm);
void sl_ibacm_disconnect(struct sl_ibacm *ibacm);

/* @query stays in the queue until it is cancelled or has ended. */
void sl_ibacm_enqueue(struct sl_ibacm *ibacm, struct sl_ibacm_query *query,
		      const struct sl_path_query *question);
/*
 * Looks into ibacm's cache again, for a @query that has missed it. The result
 * is SL_IBACM_REFUSED if a route is there now.
 */
void sl_ibacm_recheck_cache(struct sl_ibacm *ibacm,
			    struct sl_ibacm_query *query);
void sl_ibacm_cancel(struct sl_ibacm *ibacm, struct sl_ibacm_query *query);

/*
 * Sends and receives. Returns a query that has ended, or NULL. Call it until it
 * returns NULL, after a query is added and when @ibacm->fd is readable.
 */
struct sl_ibacm_query *sl_ibacm_progress(struct sl_ibacm *ibacm);

#endif /* SL_IBACM_H */
