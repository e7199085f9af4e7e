/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * usage: two_releases FOLDER old|new
 *
 * Runs the RDM engine against an older plug-in, from FOLDER, which stacks rxm.
 * One process cannot load both, so a child takes the old one. Both run the same
 * steps, and the second argument says which of them connects.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/messages.h"

#define BURSTS 10
#define BURST 200

static bool is_old, connects;
static int channel;

struct card {
	struct sockaddr_storage name;
	uint64_t counter, key;
};

/* This is also a barrier, during which the node makes progress. */
static struct card swap_cards(struct card own)
{
	struct card other;
	ssize_t got;

	RETURNS(send(channel, &own, sizeof(own), MSG_NOSIGNAL), sizeof(own));
	WAIT_WHILE((got = recv(channel, &other, sizeof(other), MSG_DONTWAIT)) <
		   0)
		nodes_progress();
	RETURNS(got, sizeof(other));
	return other;
}

static void add_to_counter(struct node *node, struct card peer, uint64_t count)
{
	const uint64_t one = 1;

	for (uint64_t i = 0; i < count; i++) {
		OK(RETRY(fi_fetch_atomic(node->ep, &one, 1, NULL, node->rx,
					 NULL, node->peer, peer.counter,
					 peer.key, FI_UINT64, FI_SUM,
					 context(0))));
		expect_entry(node->tx_cq, 0);
		assert_int_equal(node->rx[0], i);
	}
	OK(RETRY(fi_read(node->ep, node->rx, WORD, NULL, node->peer,
			 peer.counter, peer.key, context(1))));
	expect_entry(node->tx_cq, 1);
	assert_int_equal(node->rx[0], count);
}

static void exchange_burst(struct node *node, size_t first)
{
	recv_words(node, first, BURST);
	send_words(node, first, BURST);
	expect_entries(node->tx_cq, first, BURST);
	expect_entries(node->rx_cq, first, BURST);
	expect_words(node, first, BURST);
}

static void the_two_releases_interoperate(void **state)
{
	struct node *node = rdm_open(OPTIONS(.no_mr_local = true));
	uint64_t *counter = &node->rx[node->options.words - 1];
	struct card own = {.counter = remote(counter), .key = node->key}, peer;

	node_endpoint(node, node->info);
	assert_int_equal(stats_of(&node->domain->fid).rdm_native, !is_old);
	own.name = rdm_name(node);
	peer = swap_cards(own);
	RETURNS(fi_av_insert(node->av, &peer.name, 1, &node->peer, 0, NULL), 1);
	if (connects)
		send_words(node, 0, 1);
	else
		recv_words(node, 0, 1);
	expect_entry(connects ? node->tx_cq : node->rx_cq, 0);

	transfer_every_size(node, node);
	transfer_vectors(node, node);
	add_to_counter(node, peer, 20);
	for (size_t i = 0; i < BURSTS; i++)
		exchange_burst(node, i * BURST);
	swap_cards(own);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {TEST(the_two_releases_interoperate)};
	int ends[2], status, failures;
	pid_t child;

	if (argc != 3) {
		fprintf(stderr, "usage: %s FOLDER old|new\n", argv[0]);
		return 2;
	}
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
		return 2;
	if (getenv("FI_OFI_RXM_USE_RNDV_WRITE"))
		use_one_processor();
	child = fork();
	if (child < 0)
		return 2;
	is_old = !child;
	connects = is_old == !strcmp(argv[2], "old");
	channel = ends[is_old];
	close(ends[!is_old]);
	if (is_old) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		setenv("FI_PROVIDER_PATH", argv[1], 1);
	}
	failures = RUN_TESTS(tests, 1, argv);
	close(channel);
	return failures || (child && (wait(&status) < 0 || status));
}
