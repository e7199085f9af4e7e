/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tagged messages on FI_EP_RDM. The first one makes the connection. */
#include <err.h>
#include <stdlib.h>

#include <rdma/fi_tagged.h>

#include "fabric_pair.h"

#define TAG 1

/*
 * Both Open MPI and MPICH ignore a protocol bit, and send the rank as CQ data.
 */
#define MPI_PROTOCOL_BIT (1ULL << 32)
#define MPI_RANK 7

/* They share a domain, and each has its own CQ. */
struct rdm_peers {
	struct fabric_end end;
	struct fi_info *info;
	struct fid_cq *cqs[CONNECTIONS_MAX];
	int count;
};

static void open_av(struct fabric_end *end)
{
	struct fi_av_attr attr = {.type = FI_AV_TABLE};

	MUST(fi_av_open, end->domain, &attr, &end->av, NULL);
}

static fi_addr_t insert(struct fid_av *av, struct fid_ep *ep)
{
	char name[FI_NAME_MAX];
	size_t length = sizeof(name);
	fi_addr_t address;

	MUST(fi_getname, &ep->fid, name, &length);
	if (fi_av_insert(av, name, 1, &address, 0, NULL) != 1)
		errx(EXIT_FAILURE, "fi_av_insert failed");
	return address;
}

/* A send may have to wait for the connection, or for credit. */
static void wait_for_room(struct fid_cq *sender, struct fid_cq *receiver,
			  unsigned int *turns)
{
	keep_waiting(turns);
	fi_cq_read(receiver, NULL, 0);
	fi_cq_read(sender, NULL, 0);
}

static void inject(struct fid_ep *ep, struct fid_cq *cq, fi_addr_t destination,
		   uint64_t tag, struct fid_cq *receiver)
{
	unsigned int turns = 0;
	ssize_t ret;

	while ((ret = fi_tinject(ep, "", 1, destination, tag)) == -FI_EAGAIN)
		wait_for_room(cq, receiver, &turns);
	fabric_must("fi_tinject", ret);
}

static void add_bystanders(struct fabric_pair *pair)
{
	struct fabric_end *tx = &pair->sender, *rx = &pair->receiver;
	struct fi_context2 *contexts = allocate(BYSTANDERS * sizeof(*contexts));

	for (int i = 0; i < BYSTANDERS; i++) {
		if (pair->usage == OTHERS_WAITING)
			inject(tx->eps[0], tx->cq, pair->destination,
			       TAG + 1 + i, rx->cq);
		else
			MUST(fi_trecv, rx->eps[0], rx->buffer, 1, rx->desc,
			     FI_ADDR_UNSPEC, TAG + 1 + i, 0, &contexts[i]);
	}
}

static void *rdm_open(const struct setup *setup)
{
	struct fabric_pair *pair = fabric_open(setup, FI_EP_RDM);
	struct fabric_end *tx = &pair->sender, *rx = &pair->receiver;

	open_av(tx);
	open_av(rx);
	tx->eps[0] = fabric_endpoint(tx, pair->info, &tx->av->fid);
	rx->eps[0] = fabric_endpoint(rx, pair->info, &rx->av->fid);
	pair->connections = 1;
	pair->usage = setup->usage;
	pair->destination = insert(tx->av, rx->eps[0]);
	pair->source = insert(rx->av, tx->eps[0]);
	if (pair->usage == OTHERS_POSTED || pair->usage == OTHERS_WAITING)
		add_bystanders(pair);
	return pair;
}

/* Has the endpoint @ep of @tx send a message to peer @i. */
static void send_to_peer(struct fabric_end *tx, struct fid_ep *ep,
			 struct rdm_peers *peers, int i)
{
	struct fabric_end *rx = &peers->end;
	struct fi_cq_tagged_entry entry;
	unsigned int turns = 0;

	MUST(fi_trecv, rx->eps[i], rx->buffer, 1, rx->desc, FI_ADDR_UNSPEC, TAG,
	     0, rx->contexts);
	inject(ep, tx->cq, insert(tx->av, rx->eps[i]), TAG, peers->cqs[i]);
	while (fi_cq_read(peers->cqs[i], &entry, 1) != 1)
		keep_waiting(&turns);
}

/*
 * With a small window, a thousand endpoints fit into the guest's memory. The
 * peers accept the connections, so they look for them in every read. The
 * settings stay, as the plan opens nothing after the peers.
 */
static struct rdm_peers *open_peers_domain(struct fabric_pair *pair)
{
	struct rdm_peers *peers = allocate(sizeof(*peers));

	setenv("FI_OFI_RXM_MSG_RX_SIZE", "4", 1);
	setenv("FI_OFI_RXM_CM_PROGRESS_INTERVAL", "0", 1);
	fabric_open_end(pair, &peers->end, 1);
	open_av(&peers->end);
	peers->info = fi_dupinfo(pair->info);
	if (!peers->info)
		fabric_failed("fi_dupinfo", -FI_ENOMEM);
	peers->info->tx_attr->size = 1;
	peers->count = 1; /* the sender is the first peer */
	return peers;
}

/*
 * A message to itself has each peer make the buffers that an endpoint needs
 * once.
 */
static void rdm_open_peers(void *arg, int connections)
{
	struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_TAGGED};
	struct fabric_pair *pair = arg;
	struct rdm_peers *peers = pair->peers ?: open_peers_domain(pair);
	struct fabric_end *end = &peers->end;

	pair->peers = peers;
	for (int i = peers->count; i < connections; i++) {
		MUST(fi_cq_open, end->domain, &attr, &end->cq, NULL);
		peers->cqs[i] = end->cq;
		end->eps[i] = fabric_endpoint(end, peers->info, &end->av->fid);
		send_to_peer(end, end->eps[i], peers, i);
	}
	peers->count = connections;
}

static void rdm_grow(void *arg, int connections)
{
	struct fabric_pair *pair = arg;
	struct fabric_end *rx = &pair->receiver;

	for (; pair->connections < connections; pair->connections++)
		send_to_peer(rx, rx->eps[0], pair->peers, pair->connections);
}

static inline ssize_t send_one(struct fabric_pair *pair, size_t size, int i,
			       bool as_mpi)
{
	struct fabric_end *tx = &pair->sender;

	if (as_mpi)
		return fi_tsenddata(tx->eps[0], tx->buffer, size, NULL,
				    MPI_RANK, pair->destination, TAG,
				    &tx->contexts[i]);
	return fi_tsend(tx->eps[0], tx->buffer, size, tx->desc,
			pair->destination, TAG, &tx->contexts[i]);
}

static void retry_send(struct fabric_pair *pair, size_t size, int i,
		       ssize_t ret)
{
	unsigned int turns = 0;

	while (ret == -FI_EAGAIN) {
		wait_for_room(pair->sender.cq, pair->receiver.cq, &turns);
		ret = send_one(pair, size, i, pair->usage == AS_MPI);
	}
	fabric_must("fi_tsend", ret);
}

static inline __attribute__((always_inline)) void
post_window(struct fabric_pair *pair, const struct load *load, bool as_mpi)
{
	struct fabric_end *rx = &pair->receiver;
	int window = load->window;
	size_t size = load->size;

	pair->sender.left = rx->left = window;
	for (int i = 0; i < window; i++)
		MUST(fi_trecv, rx->eps[0], rx->buffer, size,
		     as_mpi ? NULL : rx->desc,
		     as_mpi ? pair->source : FI_ADDR_UNSPEC, TAG,
		     as_mpi ? MPI_PROTOCOL_BIT : 0, &rx->contexts[i]);
	for (int i = 0; i < window; i++) {
		ssize_t ret = send_one(pair, size, i, as_mpi);

		if (ret)
			retry_send(pair, size, i, ret);
	}
}

static void rdm_post(void *arg, const struct load *load)
{
	struct fabric_pair *pair = arg;

	if (pair->usage == AS_MPI)
		post_window(pair, load, true);
	else
		post_window(pair, load, false);
}

const struct subject subject_rdm = {
	.window_max = 64,
	.has_read_count = true,
	.has_threading = true,
	.open = rdm_open,
	.open_peers = rdm_open_peers,
	.grow = rdm_grow,
	.post = rdm_post,
	.drain = fabric_drain,
	.read_empty = fabric_read_empty,
};
