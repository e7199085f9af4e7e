/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RMA: every read and write call. */
#include "support/e2e.h"

/* Words: too many to go inline, and more than one packet. */
#define MANY ((size_t) 600)

static ssize_t post_msg(struct pair pair, uint64_t kind, size_t i,
			uint64_t flags)
{
	struct node *a = pair.client, *b = pair.server;
	bool read = kind == FI_READ;
	struct iovec iov = {read ? &a->rx[i] : &a->tx[i], WORD};
	struct fi_rma_iov target = {remote(read ? &b->tx[i] : &b->rx[i]), WORD,
				    b->key};
	struct fi_msg_rma msg = {&iov,	  &a->desc, 1,		0,
				 &target, 1,	    context(i), i};

	return read ? fi_readmsg(a->ep, &msg, flags)
		    : fi_writemsg(a->ep, &msg, flags);
}

static void expect_done(struct node *node, size_t i, uint64_t kind)
{
	assert_int_equal(expect_entry(node->tx_cq, i).flags, FI_RMA | kind);
}

static void every_write_call_reaches_the_target(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	struct iovec iov[] = {{&a->tx[2], WORD}, {&a->tx[3], MANY * WORD}};
	void *desc[] = {a->desc, a->desc};
	uint64_t value = word(1);

	OK(post_msg(pair, FI_WRITE, 0, 0));
	OK(fi_inject_write(a->ep, &value, WORD, 0, remote(&b->rx[1]), b->key));
	value = 0;
	OK(fi_writev(a->ep, iov, desc, 2, 0, remote(&b->rx[2]), b->key,
		     context(1)));
	OK(fi_write(a->ep, &a->tx[MANY + 3], MANY * WORD, a->desc, 0,
		    remote(&b->rx[MANY + 3]), b->key, context(2)));
	for (size_t i = 0; i < 3; i++)
		expect_done(a, i, FI_WRITE);

	settle(a, b);
	expect_words(b, 0, 2 * MANY + 3);
	assert_int_equal(b->rx[2 * MANY + 3], 0);
	expect_no_entry(b->rx_cq);
}

static void every_read_call_fetches_the_source(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	struct iovec iov[] = {{&a->rx[1], WORD}, {&a->rx[2], MANY * WORD}};
	void *desc[] = {a->desc, a->desc};

	OK(post_msg(pair, FI_READ, 0, 0));
	OK(fi_readv(a->ep, iov, desc, 2, 0, remote(&b->tx[1]), b->key,
		    context(1)));
	OK(fi_read(a->ep, &a->rx[MANY + 2], MANY * WORD, a->desc, 0,
		   remote(&b->tx[MANY + 2]), b->key, context(2)));
	for (size_t i = 0; i < 3; i++)
		expect_done(a, i, FI_READ);
	expect_words(a, 0, 2 * MANY + 2);
	assert_int_equal(a->rx[2 * MANY + 2], 0);
}

/* Even from a silent receive: FI_RX_CQ_DATA says that each takes one. */
static void a_write_with_data_makes_an_entry_at_the_target(void **state)
{
	struct pair pair = pair_open(NULL, *state);
	struct node *a = pair.client, *b = pair.server;
	const uint64_t data[] = {0x81020304, 7, 2};

	recv_words(b, 100, 3);
	OK(fi_writedata(a->ep, &a->tx[0], WORD, a->desc, data[0], 0,
			remote(&b->rx[0]), b->key, context(0)));
	OK(fi_inject_writedata(a->ep, &a->tx[1], WORD, data[1], 0,
			       remote(&b->rx[1]), b->key));
	OK(post_msg(pair, FI_WRITE, 2, FI_REMOTE_CQ_DATA));

	for (size_t i = 0; i < COUNT(data); i++) {
		struct fi_cq_data_entry entry = expect_entry(b->rx_cq, 100 + i);

		assert_int_equal(entry.flags,
				 FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
		assert_int_equal(entry.data, data[i]);
		assert_int_equal(b->rx[100 + i], 0);
	}
	expect_words(b, 0, 3);
	expect_done(a, 0, FI_WRITE);
	expect_done(a, 2, FI_WRITE);
}

static void selective_rma_reports_only_when_asked(void **state)
{
	struct pair pair = pair_open(OPTIONS(.selective = true), NULL);
	struct node *a = pair.client, *b = pair.server;

	OK(fi_write(a->ep, a->tx, WORD, a->desc, 0, remote(b->rx), b->key,
		    context(0)));
	OK(fi_read(a->ep, a->rx, WORD, a->desc, 0, remote(b->tx), b->key,
		   context(0)));
	OK(post_msg(pair, FI_WRITE, 1, FI_COMPLETION));
	OK(post_msg(pair, FI_READ, 1, 0));
	OK(post_msg(pair, FI_WRITE, 2, 0));
	OK(post_msg(pair, FI_READ, 2, FI_COMPLETION));

	expect_done(a, 1, FI_WRITE);
	expect_done(a, 2, FI_READ);
	expect_no_entry(a->tx_cq);
	expect_words(a, 0, 3);
	expect_words(b, 0, 3);
}

/* Chains reuse their requests, so no field may be left from another kind. */
static void chains_may_mix_all_kinds_of_request(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;

	for (size_t i = 0; i < 12; i++) {
		uint64_t flags = i % 4 == 3 ? 0 : FI_MORE;

		if (i % 3 == 0) {
			recv_words(b, i, 1);
			OK(send_word(a, i, flags));
		} else {
			OK(post_msg(pair, i % 3 == 1 ? FI_READ : FI_WRITE, i,
				    flags));
		}
	}
	expect_entries(a->tx_cq, 0, 12);
	settle(a, b);
	for (size_t i = 0; i < 12; i++)
		expect_words(i % 3 == 1 ? a : b, i, 1);
}

static void bad_rma_requests_are_refused(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	size_t over = a->info->tx_attr->inject_size + 1;
	struct iovec iov = {a->tx, 2 * WORD};
	struct fi_rma_iov targets[] = {{remote(&b->rx[0]), WORD, b->key},
				       {remote(&b->rx[8]), WORD, b->key}};
	struct fi_msg_rma msg = {&iov, &a->desc, 1, 0, targets, 2, NULL, 0};

	assert_int_equal(a->info->tx_attr->rma_iov_limit, 1);
	RETURNS(fi_writemsg(a->ep, &msg, 0), -FI_EINVAL);
	RETURNS(fi_readmsg(a->ep, &msg, 0), -FI_EINVAL);
	RETURNS(fi_inject_write(a->ep, a->tx, over, 0, remote(b->rx), b->key),
		-FI_EMSGSIZE);
	RETURNS(fi_read(a->ep, a->rx, WORD, NULL, 0, remote(b->tx), b->key,
			NULL),
		-FI_EINVAL);
	settle(a, b);
	assert_int_equal(b->rx[0], 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(every_write_call_reaches_the_target),
		TEST(every_read_call_fetches_the_source),
		TEST(a_write_with_data_makes_an_entry_at_the_target),
		TEST_WITH(a_write_with_data_makes_an_entry_at_the_target,
			  "selective", OPTIONS(.selective = true)),
		TEST(selective_rma_reports_only_when_asked),
		TEST(chains_may_mix_all_kinds_of_request),
		TEST(bad_rma_requests_are_refused),
	};

	return RUN_TESTS(tests, argc, argv);
}
