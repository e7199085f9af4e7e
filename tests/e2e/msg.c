/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Every send and receive call of a connected endpoint. */
#include "support/e2e.h"

#define KINDS                                                                  \
	(FI_MSG | FI_RMA | FI_ATOMIC | FI_SEND | FI_RECV | FI_REMOTE_CQ_DATA)

static void expect_sent(struct node *node, size_t i)
{
	assert_int_equal(expect_entry(node->tx_cq, i).flags & KINDS,
			 FI_MSG | FI_SEND);
}

static void expect_received(struct node *node, size_t i, size_t len)
{
	struct fi_cq_data_entry entry = expect_entry(node->rx_cq, i);

	assert_int_equal(entry.flags & KINDS, FI_MSG | FI_RECV);
	assert_int_equal(entry.len, len);
}

static void expect_data(struct node *node, size_t i, size_t len, uint64_t data)
{
	struct fi_cq_data_entry entry = expect_entry(node->rx_cq, i);

	assert_int_equal(entry.flags & KINDS,
			 FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
	assert_int_equal(entry.len, len);
	assert_int_equal(entry.data, data);
}

static void post_whole_buffer(struct node *node, size_t i)
{
	size_t size = node->options.words * WORD;

	memset(node->rx, 0, size);
	OK(fi_recv(node->ep, node->rx, size, node->desc, 0, context(i)));
}

static void messages_of_every_size_arrive_whole(void **state)
{
	const struct node_options *options = OPTIONS(.words = 32768);
	struct pair pair = pair_open(options, options);
	struct node *a = pair.client, *b = pair.server;
	size_t inject = a->info->tx_attr->inject_size;
	size_t sizes[] = {0, 1, inject - 1, inject, inject + 1, 4097, 262143};

	for (size_t i = 0; i < COUNT(sizes); i++) {
		post_whole_buffer(b, i);
		OK(fi_send(a->ep, a->tx, sizes[i], a->desc, 0, context(i)));
		expect_sent(a, i);
		expect_received(b, i, sizes[i]);
		assert_memory_equal(b->rx, a->tx, sizes[i]);
		assert_int_equal(((uint8_t *) b->rx)[sizes[i]], 0);
	}
}

static void both_directions_keep_their_order(void **state)
{
	struct pair pair = pair_open(*state, *state);

	transfer(pair.client, pair.server, 0, 300);
	transfer(pair.server, pair.client, 0, 300);
}

static void vectors_gather_and_scatter(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	void *a_desc[] = {a->desc, a->desc, a->desc};
	void *b_desc[] = {b->desc, b->desc};

	/* Short enough to go inline, and too long. */
	for (size_t n = 1; n <= 256; n *= 256) {
		struct iovec out[] = {{&a->tx[2 * n], n * WORD},
				      {&a->tx[0], n * WORD},
				      {&a->tx[n], n * WORD}};
		struct iovec in[] = {{&b->rx[2 * n], n * WORD},
				     {&b->rx[0], 2 * n * WORD}};

		OK(fi_recvv(b->ep, in, b_desc, COUNT(in), 0, context(n)));
		OK(fi_sendv(a->ep, out, a_desc, COUNT(out), 0, context(n)));
		expect_sent(a, n);
		expect_received(b, n, 3 * n * WORD);
		expect_words(b, 0, 3 * n);
	}
}

static void an_empty_vector_is_an_empty_message(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;

	OK(fi_recvv(b->ep, NULL, NULL, 0, 0, context(0)));
	OK(fi_recv(b->ep, NULL, 0, NULL, 0, context(1)));
	OK(fi_sendv(a->ep, NULL, NULL, 0, 0, context(0)));
	OK(fi_send(a->ep, NULL, 0, NULL, 0, context(1)));
	expect_entries(a->tx_cq, 0, 2);
	expect_received(b, 0, 0);
	expect_received(b, 1, 0);
}

static void remote_data_arrives_with_its_message(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;

	assert_int_equal(a->info->domain_attr->cq_data_size, 4);
	recv_words(b, 0, 5);
	OK(fi_senddata(a->ep, &a->tx[0], WORD, a->desc, 0x81020304, 0,
		       context(0)));
	OK(fi_injectdata(a->ep, &a->tx[1], WORD, 0, 0));
	OK(send_word(a, 2, FI_REMOTE_CQ_DATA));
	OK(send_word(a, 3, 0));
	OK(fi_injectdata(a->ep, NULL, 0, UINT32_MAX, 0));

	expect_data(b, 0, WORD, 0x81020304);
	expect_data(b, 1, WORD, 0);
	expect_data(b, 2, WORD, 2);
	expect_received(b, 3, WORD);
	expect_data(b, 4, 0, UINT32_MAX);
	expect_words(b, 0, 4);
	expect_sent(a, 0);
	expect_entries(a->tx_cq, 2, 2);
}

static void inject_frees_the_buffer_and_makes_no_entry(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	size_t size = a->info->tx_attr->inject_size;
	void *unregistered = memcpy(scratch(size), a->tx, size);

	OK(fi_inject(a->ep, unregistered, size, 0));
	memset(unregistered, 0, size);
	post_whole_buffer(b, 0);
	expect_received(b, 0, size);
	assert_memory_equal(b->rx, a->tx, size);
	settle(a, b);
	expect_no_entry(a->tx_cq);
}

static void the_inject_flag_frees_the_buffer_and_makes_an_entry(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	uint64_t value;
	struct iovec iov = {&value, WORD};

	/* Held sends too, although the device sees them later. */
	for (size_t i = 0; i < 4; i++) {
		struct fi_msg msg = {&iov, NULL, 1, 0, context(i), 0};

		value = word(i);
		OK(fi_sendmsg(a->ep, &msg, FI_INJECT | (i % 3 ? FI_MORE : 0)));
	}
	value = 0;
	recv_words(b, 0, 4);
	expect_entries(b->rx_cq, 0, 4);
	expect_words(b, 0, 4);
	expect_entries(a->tx_cq, 0, 4);
}

static void bad_requests_are_refused_and_harm_nothing(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	size_t tx_count = a->info->tx_attr->iov_limit + 1;
	size_t rx_count = a->info->rx_attr->iov_limit + 1;
	size_t over = a->info->tx_attr->inject_size + 1;
	struct iovec iov[128], large = {a->tx, over};
	void *desc[COUNT(iov)];
	struct fi_msg msg = {&large, &a->desc, 1, 0, context(9), 0};

	REQUIRE(tx_count <= COUNT(iov) && rx_count <= COUNT(iov));
	for (size_t i = 0; i < COUNT(iov); i++) {
		iov[i] = (struct iovec){&a->rx[i], 1};
		desc[i] = a->desc;
	}
	RETURNS(fi_sendv(a->ep, iov, desc, tx_count, 0, NULL), -FI_EINVAL);
	RETURNS(fi_recvv(a->ep, iov, desc, rx_count, 0, NULL), -FI_EINVAL);
	RETURNS(fi_inject(a->ep, a->tx, over, 0), -FI_EMSGSIZE);
	RETURNS(fi_injectdata(a->ep, a->tx, over, 1, 0), -FI_EMSGSIZE);
	RETURNS(fi_sendmsg(a->ep, &msg, FI_INJECT), -FI_EMSGSIZE);
	RETURNS(fi_send(a->ep, a->tx, over, NULL, 0, NULL), -FI_EINVAL);
	/* The device's 32-bit length would make this a message of 8 bytes. */
	RETURNS(fi_send(a->ep, a->tx, (1ULL << 32) + WORD, a->desc, 0, NULL),
		-FI_EMSGSIZE);

	transfer(a, b, 0, 2);
	transfer(b, a, 0, 2);
}

static void selective_sends_report_only_when_asked(void **state)
{
	struct pair pair = pair_open(OPTIONS(.selective = true), NULL);
	struct node *a = pair.client, *b = pair.server;
	struct iovec iov = {&a->tx[2], WORD};

	recv_words(b, 0, 6);
	send_words(a, 0, 1);
	OK(send_word(a, 1, FI_COMPLETION));
	OK(fi_sendv(a->ep, &iov, &a->desc, 1, 0, context(2)));
	OK(fi_senddata(a->ep, &a->tx[3], WORD, a->desc, 7, 0, context(3)));
	OK(send_word(a, 4, 0));
	OK(send_word(a, 5, FI_COMPLETION));

	expect_sent(a, 1);
	expect_sent(a, 5);
	expect_no_entry(a->tx_cq);
	expect_entries(b->rx_cq, 0, 6);
	expect_words(b, 0, 6);
}

static void selective_receives_report_only_when_asked(void **state)
{
	struct pair pair = pair_open(NULL, OPTIONS(.selective = true));
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 1);
	OK(recv_word(b, 1, FI_COMPLETION));
	OK(recv_word(b, 2, 0));
	OK(recv_word(b, 3, FI_COMPLETION));
	send_words(a, 0, 4);

	expect_received(b, 1, WORD);
	expect_received(b, 3, WORD);
	expect_no_entry(b->rx_cq);
	expect_words(b, 0, 4);
}

static void message_flags_replace_the_default_flags(void **state)
{
	const struct node_options *options =
		OPTIONS(.selective = true, .tx_flags = FI_COMPLETION,
			.rx_flags = FI_COMPLETION);
	struct pair pair = pair_open(options, options);
	struct node *a = pair.server, *b = pair.client;

	OK(recv_word(b, 0, 0));
	recv_words(b, 1, 1);
	OK(send_word(a, 0, 0));
	send_words(a, 1, 1);
	expect_sent(a, 1);
	expect_received(b, 1, WORD);
	expect_words(b, 0, 2);
	transfer(b, a, 0, 2);
}

/* The test makes no further call until the data is there. */
static void messages_move_without_progress_calls(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;

	OK(recv_word(b, 0, FI_MORE));
	recv_words(b, 1, 2);
	OK(send_word(a, 0, FI_MORE));
	send_words(a, 1, 1);
	OK(fi_inject(a->ep, &a->tx[2], WORD, 0));
	await_word(b, 2);
	expect_entries(b->rx_cq, 0, 3);
}

static void regions_that_overlap_each_have_a_working_key(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	size_t size = 8192;
	void *in = scratch(size);

	/* verbs answers the later rounds from its cache, if it has one. */
	for (size_t i = 0; i < 3; i++) {
		size_t len = size >> i;
		struct fid_mr *out_mr = node_register(a, a->tx, len, FI_SEND);
		struct fid_mr *in_mr = node_register(b, in, len, FI_RECV);

		memset(in, 0, size);
		OK(fi_recv(b->ep, in, len, fi_mr_desc(in_mr), 0, context(i)));
		OK(fi_send(a->ep, a->tx, len, fi_mr_desc(out_mr), 0,
			   context(i)));
		expect_sent(a, i);
		expect_received(b, i, len);
		assert_memory_equal(in, a->tx, len);
		close_now(&out_mr->fid);
		close_now(&in_mr->fid);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(messages_of_every_size_arrive_whole),
		TEST_WITH(both_directions_keep_their_order, "FI_THREAD_SAFE",
			  OPTIONS(.threading = FI_THREAD_SAFE)),
		TEST_WITH(both_directions_keep_their_order, "FI_THREAD_DOMAIN",
			  OPTIONS(.threading = FI_THREAD_DOMAIN)),
		TEST_WITH(both_directions_keep_their_order, "API 1.5",
			  OPTIONS(.api = FI_VERSION(1, 5))),
		TEST_WITH(both_directions_keep_their_order, "queues of 1",
			  OPTIONS(.tx_size = 1, .rx_size = 1)),
		TEST(vectors_gather_and_scatter),
		TEST(an_empty_vector_is_an_empty_message),
		TEST(remote_data_arrives_with_its_message),
		TEST(inject_frees_the_buffer_and_makes_no_entry),
		TEST(the_inject_flag_frees_the_buffer_and_makes_an_entry),
		TEST(bad_requests_are_refused_and_harm_nothing),
		TEST(selective_sends_report_only_when_asked),
		TEST(selective_receives_report_only_when_asked),
		TEST(message_flags_replace_the_default_flags),
		TEST(messages_move_without_progress_calls),
		TEST(regions_that_overlap_each_have_a_working_key),
	};

	return RUN_TESTS(tests, argc, argv);
}
