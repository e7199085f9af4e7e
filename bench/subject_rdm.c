/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tagged messages on FI_EP_RDM. The first one makes the connection. */
#include <err.h>
#include <stdlib.h>

#include <rdma/fi_tagged.h>

#include "fabric_pair.h"

#define TAG 1

static void open_endpoint(struct fabric_pair *pair, struct fabric_end *end)
{
	struct fi_av_attr attr = {.type = FI_AV_TABLE};

	MUST(fi_av_open, end->domain, &attr, &end->av, NULL);
	end->eps[0] = fabric_endpoint(end, pair->info, &end->av->fid);
}

static void *rdm_open(const struct setup *setup)
{
	struct fabric_pair *pair = fabric_open(setup, FI_EP_RDM);
	char name[FI_NAME_MAX];
	size_t length = sizeof(name);

	open_endpoint(pair, &pair->sender);
	open_endpoint(pair, &pair->receiver);
	pair->connections = 1;
	MUST(fi_getname, &pair->receiver.eps[0]->fid, name, &length);
	if (fi_av_insert(pair->sender.av, name, 1, &pair->destination, 0,
			 NULL) != 1)
		errx(EXIT_FAILURE, "fi_av_insert failed");
	return pair;
}

static ssize_t send_one(struct fabric_pair *pair, size_t size, int i)
{
	struct fabric_end *tx = &pair->sender;

	return fi_tsend(tx->eps[0], tx->buffer, size, tx->desc,
			pair->destination, TAG, &tx->contexts[i]);
}

/* A send may have to wait for the connection, or for credit. */
static void retry_send(struct fabric_pair *pair, size_t size, int i,
		       ssize_t ret)
{
	unsigned int turns = 0;

	while (ret == -FI_EAGAIN) {
		keep_waiting(&turns);
		fi_cq_read(pair->receiver.cq, NULL, 0);
		fi_cq_read(pair->sender.cq, NULL, 0);
		ret = send_one(pair, size, i);
	}
	fabric_must("fi_tsend", ret);
}

static void rdm_post(void *arg, const struct load *load)
{
	struct fabric_pair *pair = arg;
	struct fabric_end *rx = &pair->receiver;
	int window = load->window;
	size_t size = load->size;

	pair->sender.left = rx->left = window;
	for (int i = 0; i < window; i++)
		MUST(fi_trecv, rx->eps[0], rx->buffer, size, rx->desc,
		     FI_ADDR_UNSPEC, TAG, 0, &rx->contexts[i]);
	for (int i = 0; i < window; i++) {
		ssize_t ret = send_one(pair, size, i);

		if (ret)
			retry_send(pair, size, i, ret);
	}
}

const struct subject subject_rdm = {
	.window_max = 64,
	.has_read_count = true,
	.has_threading = true,
	.open = rdm_open,
	.post = rdm_post,
	.drain = fabric_drain,
	.read_empty = fabric_read_empty,
};
