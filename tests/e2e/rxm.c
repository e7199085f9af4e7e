/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Habits of libfabric's rxm that the provider below it must allow for.
 *
 * main() stops rxm from polling for connection events once it is connected, so
 * a test can act between a failure and rxm's reaction to it. The peer runs
 * with automatic progress, whose thread still accepts connections.
 */
#include <malloc.h>

#include "support/e2e.h"

#define LARGE_WORDS 2500
#define LARGE (LARGE_WORDS * WORD)
#define RECEIVE_BUFFER 16384

/* The node under test is the client, and its QP is the second of the two. */
static struct pair connect_to_automatic_peer(void)
{
	struct pair pair;

	spy_start();
	pair.client =
		node_open(OPTIONS(.type = FI_EP_RDM, .words = LARGE_WORDS));
	pair.server = node_open(OPTIONS(.type = FI_EP_RDM, .words = LARGE_WORDS,
					.progress = FI_PROGRESS_AUTO));
	node_introduce(pair.client, pair.server);
	transfer(pair.client, pair.server, 0, 1);
	return pair;
}

static bool has_arrived(struct node *node)
{
	struct fi_msg_tagged peek = {.addr = FI_ADDR_UNSPEC, .tag = 1};
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;

	OK(fi_trecvmsg(node->ep, &peek, FI_PEEK | FI_COMPLETION));
	if (fi_cq_read(node->rx_cq, &entry, 1) == 1)
		return true;
	RETURNS(fi_cq_readerr(node->rx_cq, &error, 0), 1);
	RETURNS(error.err, FI_ENOMSG);
	return false;
}

static void send_large_message_early(struct node *from, struct node *to)
{
	OK(RETRY(fi_tsend(from->ep, from->tx, LARGE, from->desc, from->peer, 1,
			  context(0))));
	WAIT_UNTIL(has_arrived(to));
}

static ssize_t receive_large_message(struct node *node)
{
	return fi_trecv(node->ep, node->rx, LARGE, node->desc, FI_ADDR_UNSPEC,
			1, 0, context(1));
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* rxm allocates its buffers 1,024 at a time, so the test needs more. */
static void early_large_messages_leave_no_buffer_behind(void **state)
{
	const size_t messages = 1100;
	struct node *a, *b;
	struct pair pair;
	size_t before = 0;

	set_env("FI_OFI_RXM_USE_SRX", *state);
	pair = connect_to_automatic_peer();
	a = pair.server;
	b = pair.client;
	for (size_t i = 0; i < messages; i++) {
		send_large_message_early(a, b);
		OK(receive_large_message(b));
		expect_entry(b->rx_cq, 1);
		expect_entry(a->tx_cq, 0);
		if (!i)
			before = heap_in_use();
	}
	expect_words(b, 0, LARGE_WORDS);
	assert_in_range(stats_of(&b->domain->fid).rx_backlog, 0, 32);
	assert_true(heap_in_use() < before + messages / 4 * RECEIVE_BUFFER);
}

/* The flushed receives tell the provider, and make no entry in rxm's CQ. */
static void break_connection(struct node *node)
{
	spy_silence(&spy.qps[1]);
	await_report(node);
}

static void a_large_receive_after_a_failure_is_canceled_once(void **state)
{
	struct pair pair = connect_to_automatic_peer();
	struct node *b = pair.client;

	send_large_message_early(pair.server, b);
	break_connection(b);
	OK(receive_large_message(b));
	expect_canceled(b->rx_cq, 1, 1);
	expect_no_entry(b->rx_cq);
}

static void a_write_after_a_failure_is_canceled_once(void **state)
{
	struct pair pair = connect_to_automatic_peer();
	struct node *b = pair.client;

	break_connection(b);
	OK(fi_write(b->ep, b->tx, WORD, b->desc, b->peer,
		    remote(pair.server->rx), pair.server->key, context(2)));
	expect_canceled(b->tx_cq, 2, 1);
	expect_no_entry(b->tx_cq);
}

/* The data has been read, and rxm is about to tell the sender so. */
static void a_receive_ends_if_its_acknowledgement_cannot_be_sent(void **state)
{
	struct pair pair = connect_to_automatic_peer();
	struct node *b = pair.client;

	send_large_message_early(pair.server, b);
	OK(receive_large_message(b));
	await_word(b, LARGE_WORDS - 1);
	spy_silence(&spy.qps[1]);
	expect_canceled(b->rx_cq, 1, 1);
	expect_no_entry(b->rx_cq);
}

static void a_new_message_after_a_failure_waits_for_a_connection(void **state)
{
	struct node *b = connect_to_automatic_peer().client;

	break_connection(b);
	RETURNS(send_word(b, 0, 0), -FI_EAGAIN);
	expect_no_entry(b->tx_cq);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(early_large_messages_leave_no_buffer_behind),
		TEST_WITH(early_large_messages_leave_no_buffer_behind,
			  "FI_OFI_RXM_USE_SRX", "1"),
		TEST(a_large_receive_after_a_failure_is_canceled_once),
		TEST(a_write_after_a_failure_is_canceled_once),
		TEST(a_receive_ends_if_its_acknowledgement_cannot_be_sent),
		TEST(a_new_message_after_a_failure_waits_for_a_connection),
	};

	setenv("FI_OFI_SL_RDM", "rxm", 1);
	setenv("FI_OFI_RXM_CM_PROGRESS_INTERVAL", "2000000000", 1);
	setenv("FI_OFI_RXM_SAR_LIMIT", "16384", 1);
	return RUN_TESTS(tests, argc, argv);
}
