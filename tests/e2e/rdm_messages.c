/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RDM messages of every size, by every call that sends them. */
#include <malloc.h>

#include "support/messages.h"

struct mode {
	const char *name, *value; /* a setting */
	struct node_options options;
};

#define MODE(...) (&(const struct mode){__VA_ARGS__})
#define BY_WRITE .name = "FI_OFI_RXM_USE_RNDV_WRITE", "1"
#define NO_DESCRIPTORS                                                         \
	.options = {.no_mr_local = true, .threading = FI_THREAD_SAFE}

static struct pair pair_in_mode(const struct mode *mode)
{
	if (!mode)
		return rdm_pair(NULL);
	if (mode->name)
		set_env(mode->name, mode->value);
	return rdm_pair(&mode->options);
}

static void every_size_arrives_whole(void **state)
{
	struct pair pair = pair_in_mode(*state);

	transfer_every_size(pair.client, pair.server);
	transfer_vectors(pair.server, pair.client);
}

static void a_short_receive_is_truncated_once(void **state)
{
	struct pair pair = pair_in_mode(*state);

	truncate_every_size(pair.client, pair.server);
}

static void both_ends_may_send_more_than_their_credits(void **state)
{
	struct pair pair = pair_in_mode(*state);

	exchange_many(pair.client, pair.server, 1000);
	assert_true(stats_of(&pair.client->ep->fid).tx_credit_waits > 0);
}

static void sends_that_need_no_answer_end_in_order(void **state)
{
	const size_t lengths[] = {SEGMENTED, TINY, SEGMENTED, EAGER, TINY};
	struct pair pair = rdm_pair(NULL);

	transfer_message(pair.client, pair.server, SEGMENTED, false);
	for (size_t i = 0; i < COUNT(lengths); i++)
		send_message(pair.client, i, lengths[i]);
	expect_entries(pair.client->tx_cq, 0, COUNT(lengths));
}

/* The receiver reads from the sender's region, or the sender writes to its. */
static void regions_need_only_the_rights_to_send_and_receive(void **state)
{
	struct pair pair = pair_in_mode(*state);
	struct node *a = pair.client, *b = pair.server;

	a->tx = memcpy(scratch(LARGE + 64), a->tx, LARGE + 64);
	a->desc = fi_mr_desc(node_register(a, a->tx, LARGE + 64, FI_SEND));
	b->rx = scratch(LARGE + 200);
	b->desc = fi_mr_desc(node_register(b, b->rx, LARGE + 200, FI_RECV));
	transfer_message(a, b, LARGE, false);
	close_now(&a->ep->fid);
}

static void an_injected_buffer_is_free_at_once(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	const size_t lengths[] = {0, 156, 157, 193, EAGER_MAX};
	char *buf = scratch(EAGER_MAX + 1);

	for (size_t i = 0; i < 2 * COUNT(lengths); i++) {
		struct iovec iov = {buf, lengths[i / 2]};
		struct fi_msg_tagged msg = {&iov, NULL, 1,	    a->peer,
					    i,	  0,	context(i), 0};

		memcpy(buf, message_of(a, i), iov.iov_len);
		OK(RETRY(i % 2 ? fi_tsendmsg(a->ep, &msg, FI_INJECT)
			       : fi_tinject(a->ep, buf, iov.iov_len, a->peer,
					    i)));
		memset(buf, 0, iov.iov_len);
		recv_message(b, i, iov.iov_len);
		expect_message(b, i, iov.iov_len);
		if (i % 2)
			expect_entry(a->tx_cq, i);
	}
	RETURNS(fi_inject(a->ep, buf, EAGER_MAX + 1, a->peer), -FI_EMSGSIZE);
	expect_no_entry(a->tx_cq);
}

static void expect_data(struct node *node, uint64_t kind, uint64_t tag,
			size_t len)
{
	struct fi_cq_tagged_entry entry;

	if (kind == FI_TAGGED)
		recv_message(node, tag, len);
	else
		OK(fi_recv(node->ep, memset(node->rx, 0, len + WORD), len,
			   node->desc, FI_ADDR_UNSPEC, context(tag)));
	WAIT_UNTIL(poll_entries(node->rx_cq, &entry, 1));
	assert_int_equal(entry.flags, kind | FI_RECV | FI_REMOTE_CQ_DATA);
	assert_int_equal(entry.data, word(tag));
	assert_int_equal(entry.tag, kind == FI_TAGGED ? tag : 0);
	expect_bytes(node, tag, len);
}

static void remote_cq_data_comes_with_every_size(void **state)
{
	struct node *a = rdm_open(NULL);
	struct node *b = rdm_open(OPTIONS(.format = FI_CQ_FORMAT_TAGGED));

	rdm_connect(a, b);
	for (size_t i = 0; i < COUNT(each_protocol); i++) {
		const char *buf = message_of(a, i);
		size_t len = each_protocol[i];

		OK(RETRY(fi_tsenddata(a->ep, buf, len, a->desc, word(i),
				      a->peer, i, context(i))));
		OK(RETRY(fi_senddata(a->ep, buf, len, a->desc, word(i), a->peer,
				     context(i))));
		expect_data(b, FI_TAGGED, i, len);
		expect_data(b, FI_MSG, i, len);
		if (len > EAGER_MAX)
			continue;
		OK(RETRY(fi_tinjectdata(a->ep, buf, len, word(i), a->peer, i)));
		OK(RETRY(fi_injectdata(a->ep, buf, len, word(i), a->peer)));
		expect_data(b, FI_TAGGED, i, len);
		expect_data(b, FI_MSG, i, len);
	}
}

static void selective_completion_reports_what_asks_or_fails(void **state)
{
	const struct node_options *options = OPTIONS(.selective = true);
	struct node *a = rdm_open(options), *b = rdm_open(options);
	struct fid_cntr *sent = rdm_counter(a, FI_SEND, FI_WAIT_NONE);
	struct fid_cntr *received = rdm_counter(b, FI_RECV, FI_WAIT_NONE);

	OK(fi_enable(a->ep));
	OK(fi_enable(b->ep));
	node_introduce(a, b);
	for (size_t i = 0; i < COUNT(each_protocol); i++) {
		size_t len = each_protocol[i];
		struct iovec out = {a->tx, len}, in = {b->rx, len};
		struct fi_msg send = {&out,    &a->desc,   1,
				      a->peer, context(9), 0};
		struct fi_msg recv = {&in, &b->desc, 1, 0, context(9), 0};

		recv_message(b, i, len);
		send_message(a, i, len);
		WAIT_UNTIL(fi_cntr_read(sent) + fi_cntr_read(received) ==
			   4 * i + 2);
		expect_bytes(b, i, len);

		OK(fi_recvmsg(b->ep, &recv, FI_COMPLETION));
		OK(RETRY(fi_sendmsg(a->ep, &send, FI_COMPLETION)));
		expect_entry(b->rx_cq, 9);
		expect_entry(a->tx_cq, 9);
	}
	recv_message(b, 5, 1);
	send_message(a, 5, 2);
	RETURNS(-expect_error(b->rx_cq, 5).err, -FI_ETRUNC);
	assert_int_equal(fi_cntr_readerr(received), 1);
}

static void bad_arguments_are_refused_without_an_entry(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client;
	size_t too_long = a->info->ep_attr->max_msg_size + 1;
	struct iovec iov[5] = {0};
	void *desc[5] = {0};

	RETURNS(fi_sendv(a->ep, iov, desc, 5, a->peer, NULL), -FI_EINVAL);
	RETURNS(fi_recvv(a->ep, iov, desc, 5, a->peer, NULL), -FI_EINVAL);
	RETURNS(fi_send(a->ep, a->tx, too_long, a->desc, a->peer, NULL),
		-FI_EMSGSIZE);
	RETURNS(fi_inject(a->ep, a->tx, 1, a->peer + 1), -FI_EINVAL);
	RETURNS(fi_inject(a->ep, a->tx, 1, FI_ADDR_UNSPEC), -FI_EINVAL);
	transfer_message(a, pair.server, TINY, true);
	expect_no_entry(a->rx_cq);
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void inject_early(struct node *from, struct node *to, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		OK(RETRY(fi_tinject(from->ep, &i, sizeof(i), from->peer, 1)));
	await_arrival(from, to);
}

static void receive_injected(struct node *node, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		recv_message(node, 1, sizeof(i));
		expect_entry(node->rx_cq, 1);
		assert_memory_equal(node->rx, &i, sizeof(i));
	}
}

static void early_messages_take_little_memory_and_give_it_back(void **state)
{
	const size_t count = 5000;
	struct pair pair = rdm_pair(NULL);
	size_t before;

	inject_early(pair.client, pair.server, 500);
	receive_injected(pair.server, 500);
	before = heap_in_use();
	if (!before)
		test_skip("a sanitizer has replaced the heap");
	inject_early(pair.client, pair.server, count);
	assert_in_range(heap_in_use(), before + 4 * count,
			before + 256 * count);
	receive_injected(pair.server, count);
	assert_in_range(heap_in_use(), 0, before + 8 * count);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(every_size_arrives_whole),
		TEST_WITH(every_size_arrives_whole, "no descriptors",
			  MODE(NO_DESCRIPTORS)),
		TEST_WITH(every_size_arrives_whole, "by write", MODE(BY_WRITE)),
		TEST_WITH(every_size_arrives_whole, "by write, no descriptors",
			  MODE(BY_WRITE, NO_DESCRIPTORS)),
		TEST_WITH(every_size_arrives_whole, "packets of 128 bytes",
			  MODE(.name = "FI_OFI_RXM_BUFFER_SIZE", "128")),
		TEST_WITH(every_size_arrives_whole, "a send queue of 2",
			  MODE(.name = "FI_OFI_RXM_MSG_TX_SIZE", "2")),
		TEST(a_short_receive_is_truncated_once),
		TEST_WITH(a_short_receive_is_truncated_once,
			  "by write, no descriptors",
			  MODE(BY_WRITE, NO_DESCRIPTORS)),
		TEST(both_ends_may_send_more_than_their_credits),
		TEST_WITH(both_ends_may_send_more_than_their_credits,
			  "a window of 4",
			  MODE(.name = "FI_OFI_RXM_MSG_RX_SIZE", "4")),
		TEST(sends_that_need_no_answer_end_in_order),
		TEST(regions_need_only_the_rights_to_send_and_receive),
		TEST_WITH(regions_need_only_the_rights_to_send_and_receive,
			  "by write", MODE(BY_WRITE)),
		TEST(an_injected_buffer_is_free_at_once),
		TEST(remote_cq_data_comes_with_every_size),
		TEST(selective_completion_reports_what_asks_or_fails),
		TEST(bad_arguments_are_refused_without_an_entry),
		TEST(early_messages_take_little_memory_and_give_it_back),
	};

	return RUN_TESTS(tests, argc, argv);
}
