/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which receive an RDM message takes: tags, sources, peeks, multi-receives. */
#include "support/messages.h"

#define SOURCES (FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE)

static void send_tagged_word(struct node *node, size_t i, uint64_t tag)
{
	OK(RETRY(fi_tinject(node->ep, &node->tx[i], WORD, node->peer, tag)));
}

static void recv_tagged_word(struct node *node, size_t i, fi_addr_t source,
			     uint64_t tag, uint64_t ignore)
{
	node->rx[i] = 0;
	OK(fi_trecv(node->ep, &node->rx[i], WORD, node->desc, source, tag,
		    ignore, context(i)));
}

/* Receive i must get message i, whichever of the two comes first. */
static void the_oldest_that_fits_is_matched(void **state)
{
	const struct {
		uint64_t sent, wanted, ignore;
	} rows[] = {
		{0x107, 0x100, 0xff},	     {0x107, 0x107, 0},
		{0x107, 0x106, 1},	     {0x107, 0, ~0ULL},
		{0x107, 0x107, 0},	     {~0ULL, ~0ULL, 0},
		{0, 1ULL << 63, 1ULL << 63},
	};
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;

	for (int early = 0; early < 2; early++) {
		for (size_t i = 0; i < COUNT(rows); i++)
			send_tagged_word(a, i, rows[i].sent);
		if (early)
			await_arrival(a, b);
		for (size_t i = 0; i < COUNT(rows); i++)
			recv_tagged_word(b, i, FI_ADDR_UNSPEC, rows[i].wanted,
					 rows[i].ignore);
		expect_entries(b->rx_cq, 0, COUNT(rows));
		expect_words(b, 0, COUNT(rows));
	}
}

static void tagged_and_untagged_messages_stay_apart(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 1, 1);
	send_tagged_word(a, 0, 0);
	await_arrival(a, b);
	recv_tagged_word(b, 0, FI_ADDR_UNSPEC, 0, ~0ULL);
	recv_tagged_word(b, 2, FI_ADDR_UNSPEC, 0, ~0ULL);
	send_words(a, 1, 1);
	expect_entries(b->rx_cq, 0, 2);
	expect_words(b, 0, 2);
}

static fi_addr_t source_of_entry(struct node *node, size_t i)
{
	struct fi_cq_data_entry entry;
	fi_addr_t source;

	RETURNS(RETRY(fi_cq_readfrom(node->rx_cq, &entry, 1, &source)), 1);
	assert_ptr_equal(entry.op_context, context(i));
	return source;
}

static void a_directed_receive_takes_only_its_peers_message(void **state)
{
	struct node *hub = rdm_open(OPTIONS(.caps = SOURCES)), *peers[2];
	fi_addr_t addrs[2];

	for (size_t n = 0; n < 2; n++) {
		peers[n] = rdm_open(NULL);
		node_introduce(hub, peers[n]);
		addrs[n] = hub->peer;
	}
	/* This is posted before there is any connection. */
	recv_tagged_word(hub, 1, addrs[1], 7, 0);
	send_tagged_word(peers[0], 0, 7);
	await_arrival(peers[0], hub);
	send_tagged_word(peers[1], 1, 7);
	assert_int_equal(source_of_entry(hub, 1), addrs[1]);

	send_tagged_word(peers[1], 2, 7);
	await_arrival(peers[1], hub);
	recv_tagged_word(hub, 2, addrs[1], 7, 0);
	assert_int_equal(source_of_entry(hub, 2), addrs[1]);
	recv_tagged_word(hub, 0, FI_ADDR_UNSPEC, 7, 0);
	assert_int_equal(source_of_entry(hub, 0), addrs[0]);
	expect_words(hub, 0, 3);

	for (size_t i = 0; i < COUNT(each_protocol); i++) {
		recv_message(hub, i, each_protocol[i]);
		send_message(peers[i % 2], i, each_protocol[i]);
		assert_int_equal(source_of_entry(hub, i), addrs[i % 2]);
	}
}

static void a_source_is_ignored_without_directed_receives(void **state)
{
	struct pair pair = rdm_pair(NULL);

	recv_tagged_word(pair.server, 0, pair.server->peer + 5, 7, 0);
	send_tagged_word(pair.client, 0, 7);
	expect_entry(pair.server->rx_cq, 0);
}

static void a_stranger_gets_its_address_once_it_is_inserted(void **state)
{
	struct node *a = rdm_open(NULL);
	struct node *b = rdm_open(OPTIONS(.caps = SOURCES));

	node_introduce(a, b);
	OK(fi_av_remove(b->av, &b->peer, 1, 0));
	send_tagged_word(a, 0, 7);
	send_tagged_word(a, 1, 7);
	await_arrival(a, b);
	recv_tagged_word(b, 0, FI_ADDR_UNSPEC, 7, 0);
	assert_int_equal(source_of_entry(b, 0), FI_ADDR_NOTAVAIL);

	node_introduce(a, b);
	recv_tagged_word(b, 1, b->peer, 7, 0);
	assert_int_equal(source_of_entry(b, 1), b->peer);
	expect_words(b, 0, 2);
	transfer_message(b, a, TINY, false);
}

/* Returns the length in the entry, or a negative error. */
static ssize_t probe(struct node *node, uint64_t tag, struct fi_context *claim,
		     uint64_t flags)
{
	struct iovec iov = {node->rx, LARGE};
	struct fi_msg_tagged msg = {&iov, &node->desc, 1,     FI_ADDR_UNSPEC,
				    tag,  0,	       claim, 0};
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;

	OK(fi_trecvmsg(node->ep, &msg, flags));
	if (RETRY(fi_cq_read(node->rx_cq, &entry, 1)) == 1) {
		assert_ptr_equal(entry.op_context, claim);
		return (ssize_t) entry.len;
	}
	RETURNS(fi_cq_readerr(node->rx_cq, &error, 0), 1);
	assert_ptr_equal(error.op_context, claim);
	return -error.err;
}

static void a_claimed_message_is_kept_for_its_claim(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	struct fi_context claim;

	for (size_t i = 0; i < COUNT(each_protocol); i++) {
		ssize_t len = (ssize_t) each_protocol[i];

		RETURNS(probe(b, i, &claim, FI_PEEK), -FI_ENOMSG);
		send_message(a, i, len);
		WAIT_UNTIL(probe(b, i, &claim, FI_PEEK) == len);
		RETURNS(probe(b, i, &claim, FI_PEEK | FI_CLAIM), len);
		RETURNS(probe(b, i, NULL, FI_PEEK), -FI_ENOMSG);
		memset(b->rx, 0, len + WORD);
		RETURNS(probe(b, i, &claim, FI_CLAIM), len);
		expect_bytes(b, i, len);
		expect_entry(a->tx_cq, i);
	}
}

/* With so few credits, the segments cannot all have come. */
static void a_message_may_be_claimed_while_it_arrives(void **state)
{
	struct fi_context claim;
	struct pair pair;

	set_env("FI_OFI_RXM_MSG_RX_SIZE", "4");
	pair = rdm_pair(NULL);
	send_message(pair.client, 1, SEGMENTED_MAX);
	pair.client->paused = true;
	WAIT_UNTIL(probe(pair.server, 1, &claim, FI_PEEK | FI_CLAIM) > 0);
	pair.client->paused = false;
	RETURNS(probe(pair.server, 1, &claim, FI_CLAIM), SEGMENTED_MAX);
	expect_bytes(pair.server, 1, SEGMENTED_MAX);
}

static void a_discarded_message_is_gone_and_its_send_ends(void **state)
{
	struct fi_context claim;
	struct node *a, *b;
	struct pair pair;

	set_env("FI_OFI_RXM_USE_RNDV_WRITE", *state);
	pair = rdm_pair(NULL);
	a = pair.client;
	b = pair.server;
	for (size_t i = 0; i < 2 * COUNT(each_protocol); i++) {
		send_message(a, i, each_protocol[i / 2]);
		await_arrival(a, b);
		if (i % 2)
			REQUIRE(probe(b, i, &claim, FI_PEEK | FI_CLAIM) > 0);
		REQUIRE(probe(b, i, &claim,
			      FI_DISCARD | (i % 2 ? FI_CLAIM : FI_PEEK)) >= 0);
		expect_entry(a->tx_cq, i);
		RETURNS(probe(b, i, NULL, FI_PEEK), -FI_ENOMSG);
		expect_bytes(b, i, 0);
	}
}

static void only_an_unmatched_receive_is_canceled(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 2);
	recv_tagged_word(b, 2, FI_ADDR_UNSPEC, 7, 0);
	OK(fi_cancel(&b->ep->fid, context(0)));
	OK(fi_cancel(&b->ep->fid, context(2)));
	assert_int_equal(expect_error(b->rx_cq, 0).flags, FI_MSG | FI_RECV);
	expect_canceled(b->rx_cq, 2, 1);
	send_tagged_word(a, 2, 7);
	stream(a, b, 1, 1);

	start_message(a, b, LARGE, LARGE, true);
	OK(fi_cancel(&b->ep->fid, context(STARTED(LARGE, true))));
	expect_message(b, STARTED(LARGE, true), LARGE);
	expect_no_entry(b->rx_cq);
}

static struct pair multi_receive_pair(void)
{
	struct pair pair =
		rdm_pair(OPTIONS(.caps = FI_MSG | FI_TAGGED | FI_MULTI_RECV));
	size_t least = 64;

	OK(fi_setopt(&pair.server->ep->fid, FI_OPT_ENDPOINT,
		     FI_OPT_MIN_MULTI_RECV, &least, sizeof(least)));
	return pair;
}

static void post_multi_receive(struct node *node, size_t i, size_t len)
{
	struct iovec iov = {memset(node->rx, 0, len), len};
	struct fi_msg msg = {&iov,	     &node->desc, 1,
			     FI_ADDR_UNSPEC, context(i),  0};

	OK(fi_recvmsg(node->ep, &msg, FI_MULTI_RECV));
}

static void send_part(struct node *node, size_t offset, size_t len)
{
	OK(RETRY(fi_send(node->ep, (char *) node->tx + offset, len, node->desc,
			 node->peer, context(0))));
}

static void a_multi_receive_is_released_by_its_last_entry(void **state)
{
	struct pair pair = multi_receive_pair();
	struct node *a = pair.client, *b = pair.server;

	for (int early = 0; early < 2; early++) {
		struct fi_cq_data_entry first, last;

		send_part(a, 0, LARGE);
		send_part(a, LARGE, 200);
		if (early)
			await_arrival(a, b);
		post_multi_receive(b, 0, LARGE + 200 + 63);
		first = expect_entry(b->rx_cq, 0);
		last = expect_entry(b->rx_cq, 0);
		assert_int_equal(first.flags, FI_MSG | FI_RECV);
		assert_int_equal(last.flags, FI_MSG | FI_RECV | FI_MULTI_RECV);
		assert_int_equal(first.len + last.len, LARGE + 200);
		assert_ptr_equal(last.buf,
				 (char *) b->rx +
					 (last.len == 200 ? LARGE : 0));
		expect_bytes(b, 0, LARGE + 200);
	}
}

static void a_canceled_multi_receive_is_released_last(void **state)
{
	struct pair pair = multi_receive_pair();
	struct node *a = pair.client, *b = pair.server;

	post_multi_receive(b, 0, 1000);
	OK(fi_cancel(&b->ep->fid, context(0)));
	assert_true(expect_error(b->rx_cq, 0).flags & FI_MULTI_RECV);

	send_part(a, 0, LARGE);
	await_arrival(a, b);
	post_multi_receive(b, 1, LARGE + 200);
	OK(fi_cancel(&b->ep->fid, context(1)));
	assert_int_equal(expect_entry(b->rx_cq, 1).flags, FI_MSG | FI_RECV);
	assert_true(expect_error(b->rx_cq, 1).flags & FI_MULTI_RECV);
	expect_bytes(b, 0, LARGE);
}

static void a_message_that_overfills_a_multi_receive_releases_it(void **state)
{
	struct pair pair = multi_receive_pair();
	struct node *a = pair.client, *b = pair.server;
	struct fi_cq_err_entry error;

	for (size_t i = 0; i < 3; i++)
		send_part(a, 600 * i, 600);
	await_arrival(a, b);
	post_multi_receive(b, 0, 1000);
	assert_int_equal(expect_entry(b->rx_cq, 0).len, 600);
	error = expect_error(b->rx_cq, 0);
	RETURNS(-error.err, -FI_ETRUNC);
	assert_true(error.flags & FI_MULTI_RECV);
	assert_int_equal(error.olen, 200);
	expect_bytes(b, 0, 1000);

	post_multi_receive(b, 1, 1000);
	assert_int_equal(expect_entry(b->rx_cq, 1).flags, FI_MSG | FI_RECV);
	assert_int_equal(b->rx[0], word(1200 / WORD));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(the_oldest_that_fits_is_matched),
		TEST(tagged_and_untagged_messages_stay_apart),
		TEST(a_directed_receive_takes_only_its_peers_message),
		TEST(a_source_is_ignored_without_directed_receives),
		TEST(a_stranger_gets_its_address_once_it_is_inserted),
		TEST(a_claimed_message_is_kept_for_its_claim),
		TEST(a_message_may_be_claimed_while_it_arrives),
		TEST(a_discarded_message_is_gone_and_its_send_ends),
		TEST_WITH(a_discarded_message_is_gone_and_its_send_ends,
			  "by write", "1"),
		TEST(only_an_unmatched_receive_is_canceled),
		TEST(a_multi_receive_is_released_by_its_last_entry),
		TEST(a_canceled_multi_receive_is_released_last),
		TEST(a_message_that_overfills_a_multi_receive_releases_it),
	};

	return RUN_TESTS(tests, argc, argv);
}
