/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "star.h"

struct star *star_open(int hosts)
{
	struct star *star = scratch(sizeof(*star));

	star->hosts = hosts;
	for (int i = 0; i < hosts; i++) {
		struct node *node =
			host_open(i, OPTIONS(.type = FI_EP_DGRAM, .tx_size = 4,
					     .rx_size = 4, .words = 16));
		size_t size = NAME_SIZE;

		OK(fi_getname(&node_endpoint(node, node->info)->fid,
			      star->names[i], &size));
		RETURNS(size, NAME_SIZE);
		star->nodes[i] = node;
	}
	return star;
}

int star_insert(struct star *star)
{
	return fi_av_insert(star->nodes[0]->av, &star->names[1],
			    star->hosts - 1, &star->addresses[1], FI_SYNC_ERR,
			    &star->errors[1]);
}

struct sim_packet star_send(struct star *star, int to)
{
	struct node *sender = star->nodes[0], *receiver = star->nodes[to];
	size_t size = sender->info->ep_attr->msg_prefix_size + WORD;
	ssize_t ret;

	OK(fi_recv(receiver->ep, receiver->rx, 16 * WORD, receiver->desc,
		   FI_ADDR_UNSPEC, context(0)));
	WAIT_UNTIL((ret = fi_send(sender->ep, sender->tx, size, sender->desc,
				  star->addresses[to], context(0))) !=
		   -FI_EAGAIN);
	OK(ret);
	expect_entry(sender->tx_cq, 0);
	expect_entry(receiver->rx_cq, 0);
	return sim_flow(0, to).last;
}
