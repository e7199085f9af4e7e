/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Data calls go through a table in each device context, so this stands in
 * front of ibv_open_device() to learn of the contexts, and swaps their entries.
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

#include "tally.h"

#define CONTEXTS_MAX 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ibv_context *contexts[CONTEXTS_MAX];
static struct ibv_context_ops driver;
static struct tally tally;

static void *next_symbol(const char *name)
{
	void *symbol = dlvsym(RTLD_NEXT, name, "IBVERBS_1.1");

	if (!symbol)
		errx(EXIT_FAILURE, "libibverbs has no %s", name);
	return symbol;
}

static void replace_context(struct ibv_context *from, struct ibv_context *to)
{
	int i = 0;

	pthread_mutex_lock(&lock);
	while (i < CONTEXTS_MAX && contexts[i] != from)
		i++;
	if (i < CONTEXTS_MAX)
		contexts[i] = to;
	else if (to)
		errx(EXIT_FAILURE, "too many device contexts are open");
	if (to)
		driver = to->ops;
	pthread_mutex_unlock(&lock);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	typeof(ibv_open_device) *next = next_symbol(__func__);
	struct ibv_context *context = next(device);

	if (context)
		replace_context(NULL, context);
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	typeof(ibv_close_device) *next = next_symbol(__func__);

	replace_context(context, NULL);
	return next(context);
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	tally.polls++;
	return driver.poll_cq(cq, count, wc);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
		     struct ibv_send_wr **bad)
{
	tally.sends++;
	return driver.post_send(qp, wr, bad);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
		     struct ibv_recv_wr **bad)
{
	tally.receives++;
	return driver.post_recv(qp, wr, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad)
{
	tally.receives++;
	return driver.post_srq_recv(srq, wr, bad);
}

static void install(const struct ibv_context_ops *ops)
{
	pthread_mutex_lock(&lock);
	for (int i = 0; i < CONTEXTS_MAX; i++) {
		if (contexts[i])
			contexts[i]->ops = *ops;
	}
	pthread_mutex_unlock(&lock);
}

void tally_start(void)
{
	struct ibv_context_ops counting = driver;

	counting.poll_cq = poll_cq;
	counting.post_send = post_send;
	counting.post_recv = post_recv;
	counting.post_srq_recv = post_srq_recv;
	tally = (struct tally){0};
	install(&counting);
}

struct tally tally_stop(void)
{
	install(&driver);
	return tally;
}
