/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Data calls go through a table in each device context, so this stands in
 * front of ibv_open_device() to learn of the contexts, and swaps their entries.
 * An extended QP has a table of its own, which is handled in the same way.
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

#include <infiniband/verbs.h>
#include <utlist.h>

#include "tally.h"

#define CONTEXTS_MAX 64

struct extended_qp {
	struct ibv_qp_ex *qp;
	struct extended_qp *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ibv_context *contexts[CONTEXTS_MAX];
static struct ibv_context_ops driver;
static struct extended_qp *extended_qps;
static int (*driver_wr_complete)(struct ibv_qp_ex *qp);
static struct tally tally;

static void *next_symbol(const char *name, const char *version)
{
	void *symbol = dlvsym(RTLD_NEXT, name, version);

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
	typeof(ibv_open_device) *next = next_symbol(__func__, "IBVERBS_1.1");
	struct ibv_context *context = next(device);

	if (context)
		replace_context(NULL, context);
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	typeof(ibv_close_device) *next = next_symbol(__func__, "IBVERBS_1.1");

	replace_context(context, NULL);
	return next(context);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	typeof(ibv_qp_to_qp_ex) *next = next_symbol(__func__, "IBVERBS_1.6");
	struct ibv_qp_ex *qp_ex = next(qp);
	struct extended_qp *entry;

	if (!qp_ex)
		return NULL;
	entry = malloc(sizeof(*entry));
	if (!entry)
		err(EXIT_FAILURE, "malloc");
	entry->qp = qp_ex;
	pthread_mutex_lock(&lock);
	driver_wr_complete = qp_ex->wr_complete;
	LL_PREPEND(extended_qps, entry);
	pthread_mutex_unlock(&lock);
	return qp_ex;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	typeof(ibv_destroy_qp) *next = next_symbol(__func__, "IBVERBS_1.1");
	struct extended_qp **link = &extended_qps, *entry;

	pthread_mutex_lock(&lock);
	while ((entry = *link)) {
		if (&entry->qp->qp_base == qp) {
			*link = entry->next;
			free(entry);
		} else {
			link = &entry->next;
		}
	}
	pthread_mutex_unlock(&lock);
	return next(qp);
}

static int wr_complete(struct ibv_qp_ex *qp)
{
	tally.sends++;
	return driver_wr_complete(qp);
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

static void install(const struct ibv_context_ops *ops,
		    int (*complete)(struct ibv_qp_ex *qp))
{
	struct extended_qp *entry;

	pthread_mutex_lock(&lock);
	LL_FOREACH(extended_qps, entry)
		entry->qp->wr_complete = complete;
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
	install(&counting, wr_complete);
}

struct tally tally_stop(void)
{
	install(&driver, driver_wr_complete);
	return tally;
}
