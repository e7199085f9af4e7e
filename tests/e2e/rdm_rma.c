/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RMA and atomics on RDM endpoints, and the counters that count them. */
#include "support/messages.h"

static void reads_writes_and_atomics_have_their_effect(void **state)
{
	struct pair pair = rdm_pair(*state);

	transfer_by_rma(pair.client, pair.server);
	transfer_by_atomics(pair.server, pair.client);
}

static void vectors_are_gathered_and_scattered(void **state)
{
	struct pair pair = rdm_pair(*state);
	struct node *a = pair.client, *b = pair.server;
	void *desc[] = {a->desc, a->desc, a->desc};

	for (size_t words = 4; words <= 4096; words *= 4) {
		size_t half = words / 2;
		struct iovec iov[] = {{a->tx + half, half * WORD},
				      {NULL, 0},
				      {a->tx, half * WORD}};

		OK(RETRY(fi_writev(a->ep, iov, desc, 3, a->peer, remote(b->rx),
				   b->key, context(0))));
		iov[0].iov_base = a->rx + half;
		iov[2].iov_base = memset(a->rx, 0, words * WORD);
		OK(RETRY(fi_readv(a->ep, iov, desc, 3, a->peer, remote(b->rx),
				  b->key, context(1))));
		expect_entries(a->tx_cq, 0, 2);
		assert_int_equal(b->rx[0], word(half));
		expect_words(a, 0, words);
	}
}

static void empty_reads_and_writes_complete(void **state)
{
	struct pair pair = rdm_pair(*state);
	struct node *a = pair.client, *b = pair.server;

	OK(RETRY(fi_write(a->ep, a->tx, 0, a->desc, a->peer, remote(b->rx),
			  b->key, context(0))));
	OK(RETRY(fi_read(a->ep, a->rx, 0, a->desc, a->peer, remote(b->tx),
			 b->key, context(1))));
	expect_entries(a->tx_cq, 0, 2);
	assert_int_equal(a->rx[0] | b->rx[0], 0);
}

static void an_injected_write_is_copied_and_makes_no_entry(void **state)
{
	const size_t lengths[] = {1, 220, 221, 257, EAGER_MAX};
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	char *buf = scratch(EAGER_MAX + 1);

	for (size_t i = 0; i < 2 * COUNT(lengths); i++) {
		size_t len = lengths[i / 2];
		struct fi_cq_data_entry entry;

		memcpy(buf, message_of(a, i), len);
		OK(RETRY(i % 2 ? fi_inject_writedata(a->ep, buf, len, i,
						     a->peer, remote(b->rx),
						     b->key)
			       : fi_inject_write(a->ep, buf, len, a->peer,
						 remote(b->rx), b->key)));
		memset(buf, 0, len);
		if (i % 2) {
			WAIT_UNTIL(poll_entries(b->rx_cq, &entry, 1));
			assert_int_equal(entry.data, i);
		}
		await_arrival(a, b);
		expect_bytes(b, i, len);
	}
	RETURNS(fi_inject_write(a->ep, buf, EAGER_MAX + 1, a->peer,
				remote(b->rx), b->key),
		-FI_EMSGSIZE);
	expect_no_entry(a->tx_cq);
}

/* Each takes a buffer of the peer's, and so a credit. */
static void writes_with_data_use_no_posted_receive(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	struct fi_cq_data_entry entry;

	recv_words(b, 600, 1);
	for (size_t i = 0; i < 600; i++)
		OK(RETRY(fi_inject_writedata(a->ep, &a->tx[i], WORD, i, a->peer,
					     remote(&b->rx[i]), b->key)));
	for (size_t i = 0; i < 600; i++) {
		WAIT_UNTIL(poll_entries(b->rx_cq, &entry, 1));
		assert_int_equal(entry.data, i);
	}
	stream(a, b, 600, 1);
	expect_words(b, 0, 601);
}

static void a_bad_key_fails_once_and_the_next_write_connects(void **state)
{
	struct node *a = rdm_open(NULL), *b = rdm_open(NULL);
	struct fid_cntr *writes = rdm_counter(a, FI_WRITE, FI_WAIT_UNSPEC);

	OK(fi_enable(a->ep));
	rdm_connect(a, b);
	OK(RETRY(fi_write(a->ep, a->tx, WORD, a->desc, a->peer, remote(b->rx),
			  ~b->key, context(0))));
	assert_int_equal(expect_report(a, a->tx_cq, 0).report.cause,
			 FI_SL_CAUSE_BAD_KEY);
	assert_int_equal(fi_cntr_readerr(writes), 1);
	assert_int_equal(fi_cntr_read(writes), 0);
	transfer_by_rma(a, b);
}

static void expect_refusal(struct node *node, const void *target, size_t count,
			   uint64_t key)
{
	OK(RETRY(fi_atomic(node->ep, node->tx, count, node->desc, node->peer,
			   remote(target), key, FI_UINT64, FI_SUM,
			   context(0))));
	RETURNS(-expect_error(node->tx_cq, 0).err, -FI_EACCES);
}

static void an_atomic_outside_its_region_is_refused(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	uint64_t *open = scratch(4 * WORD), *shut = scratch(WORD);
	struct fid_mr *mr =
		node_register(b, open + 1, 2 * WORD, FI_REMOTE_WRITE);
	uint64_t key = fi_mr_key(mr);

	expect_refusal(a, open + 1, 1, ~key);
	expect_refusal(a, open, 2, key);
	expect_refusal(a, open + 2, 2, key);
	expect_refusal(a, shut, 1,
		       fi_mr_key(node_register(b, shut, WORD, FI_REMOTE_READ)));
	close_now(&mr->fid);
	expect_refusal(a, open + 1, 1, key);
	assert_int_equal(open[0] | open[1] | open[2] | open[3] | *shut, 0);
	transfer_by_atomics(a, b);
}

static void atomics_beyond_the_credits_all_count(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	const uint64_t one = 1;

	for (size_t i = 0; i < 400; i++) {
		OK(RETRY(fi_inject_atomic(a->ep, &one, 1, a->peer,
					  remote(b->rx), b->key, FI_UINT64,
					  FI_SUM)));
		OK(RETRY(fi_inject_atomic(b->ep, &one, 1, b->peer,
					  remote(a->rx), a->key, FI_UINT64,
					  FI_SUM)));
	}
	await_arrival(a, b);
	await_arrival(b, a);
	assert_int_equal(a->rx[0], 400);
	assert_int_equal(b->rx[0], 400);
	expect_no_entry(a->tx_cq);
}

static void each_counter_counts_its_own_kind(void **state)
{
	static const struct {
		uint64_t flag;
		bool at_target;
		uint64_t count;
	} rows[] = {
		{FI_SEND, false, 2},	    {FI_RECV, true, 2},
		{FI_WRITE, false, 15},	    {FI_READ, false, 12},
		{FI_REMOTE_WRITE, true, 8}, {FI_REMOTE_READ, true, 6},
	};
	struct node *a = rdm_open(NULL), *b = rdm_open(NULL);
	struct fid_cntr *counters[COUNT(rows)];

	for (size_t i = 0; i < COUNT(rows); i++)
		counters[i] = rdm_counter(rows[i].at_target ? b : a,
					  rows[i].flag, FI_WAIT_UNSPEC);
	OK(fi_enable(a->ep));
	OK(fi_enable(b->ep));
	rdm_connect(a, b);
	transfer_message(a, b, SEGMENTED, false);
	transfer_by_rma(a, b);
	transfer_by_atomics(a, b);
	OK(RETRY(fi_inject_write(a->ep, a->tx, WORD, a->peer, remote(b->rx),
				 b->key)));
	for (size_t i = 0; i < COUNT(rows); i++) {
		OK(fi_cntr_wait(counters[i], rows[i].count, PATIENCE_MS));
		assert_int_equal(fi_cntr_read(counters[i]), rows[i].count);
		assert_int_equal(fi_cntr_readerr(counters[i]), 0);
	}
}

/* As OpenSHMEM does. Reading the counter is all that moves this endpoint. */
static void an_endpoint_may_have_a_counter_and_no_cq(void **state)
{
	struct node *a = rdm_open(NULL);
	struct node *b = rdm_open(OPTIONS(.progress = FI_PROGRESS_AUTO));
	struct fid_cntr *done;

	OK(fi_endpoint(a->domain, a->info, &a->ep, NULL));
	own(&a->ep->fid);
	OK(fi_ep_bind(a->ep, &a->av->fid, 0));
	done = rdm_counter(a, FI_READ | FI_WRITE, FI_WAIT_UNSPEC);
	OK(fi_enable(a->ep));
	node_introduce(a, b);
	for (size_t i = 0; i < 200; i++)
		OK(RETRY(fi_atomic(a->ep, &a->tx[i], 1, a->desc, a->peer,
				   remote(&b->rx[i]), b->key, FI_UINT64,
				   FI_ATOMIC_WRITE, NULL)));
	OK(RETRY(fi_read(a->ep, a->rx, 200 * WORD, a->desc, a->peer,
			 remote(b->tx), b->key, NULL)));
	OK(fi_cntr_wait(done, 201, PATIENCE_MS));
	expect_words(a, 0, 200);
	OK(RETRY(fi_fetch_atomic(a->ep, NULL, 200, NULL, a->rx + 200, a->desc,
				 a->peer, remote(b->rx), b->key, FI_UINT64,
				 FI_ATOMIC_READ, NULL)));
	OK(fi_cntr_wait(done, 202, PATIENCE_MS));
	assert_memory_equal(a->rx + 200, a->tx, 200 * WORD);
}

#define TEST_BOTH(function)                                                    \
	TEST(function), TEST_WITH(function, "no descriptors",                  \
				  OPTIONS(.no_mr_local = true))

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_BOTH(reads_writes_and_atomics_have_their_effect),
		TEST_BOTH(vectors_are_gathered_and_scattered),
		TEST_BOTH(empty_reads_and_writes_complete),
		TEST(an_injected_write_is_copied_and_makes_no_entry),
		TEST(writes_with_data_use_no_posted_receive),
		TEST(a_bad_key_fails_once_and_the_next_write_connects),
		TEST(an_atomic_outside_its_region_is_refused),
		TEST(atomics_beyond_the_credits_all_count),
		TEST(each_counter_counts_its_own_kind),
		TEST(an_endpoint_may_have_a_counter_and_no_cq),
	};

	return RUN_TESTS(tests, argc, argv);
}
