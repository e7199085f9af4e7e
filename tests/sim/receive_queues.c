/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What receive queues give the device, and what they do when a call fails. */
#include <rdma/fi_cm.h>

#include "verbs/seam/imports.h"
#include "support/hosts.h"

static _Thread_local bool out_of_memory;

static void *scarce_calloc(size_t count, size_t size)
{
	return out_of_memory ? NULL : calloc(count, size);
}

static void a_failed_post_does_not_let_later_ones_overflow(void **state)
{
	static const struct sl_import import = {
		"calloc", (void (*)(void)) scarce_calloc, true};
	static const char *const plugin[] = {"libverbs_sl-fi", NULL};
	struct node *a = host_open(0, OPTIONS(.rx_size = 1)),
		    *b = host_open(1, NULL);
	struct fi_info *info = info_towards(a, b);
	struct iovec iov[] = {{&a->rx[1], 4}, {&a->rx[2], 4}};
	void *desc[] = {a->desc, a->desc};
	struct sl_reason why;
	ssize_t ret;

	OK(sl_imports_rebind(plugin, &import, 1, &why));
	node_bind_endpoint(a, info);
	recv_words(a, 0, 1);
	out_of_memory = true;
	ret = fi_recvv(a->ep, iov, desc, COUNT(iov), 0, NULL);
	out_of_memory = false;
	RETURNS(ret, -FI_ENOMEM);

	OK(fi_connect(a->ep, info->dest_addr, NULL, 0));
	connect_finish(a, b);
	stream(b, a, 0, 1);
	transfer(b, a, 1, 3);
	RETURNS(sim_counts(0).refused_posts, 0);
}

/* libfabric 1 makes the QP in fi_enable(), and 2 later, in an EQ read. */
static void a_qp_that_refuses_its_first_receives_fails_the_connect(void **state)
{
	struct node *a = host_open(0, NULL);
	struct fi_info *info = info_towards(a, host_open(1, NULL));

	capture_start();
	node_bind_endpoint(a, info);
	recv_words(a, 0, 1);
	sim_fail_call(SIM_CALL_POST_RECV, 1, ENOMEM);
	if (!fi_connect(a->ep, info->dest_addr, NULL, 0))
		event_expect(a, EVENT_ERROR);
	assert_false(sim_fail_call(SIM_CALL_POST_RECV, 0, 0));
	close_now(&a->ep->fid);
	expect_canceled(a->rx_cq, 0, 1);
}

/* The device's queue is empty then, so no completion prompts another try. */
static void a_shared_queue_is_refilled_after_a_refusal(void **state)
{
	struct pair pair =
		hosts_pair(NULL, OPTIONS(.shared_rx = true, .rx_size = 1));

	recv_words(pair.server, 0, 3);
	sim_fail_call(SIM_CALL_POST_RECV, 1, ENOMEM);
	stream(pair.client, pair.server, 0, 3);
	assert_false(sim_fail_call(SIM_CALL_POST_RECV, 0, 0));
}

static void no_empty_buffer_reaches_the_device(void **state)
{
	struct pair pair = hosts_pair(NULL, NULL);
	struct node *b = pair.server;
	struct iovec iov[] = {{b->rx, 0}, {b->rx, sizeof(*b->rx)}};
	void *desc[] = {b->desc, b->desc};
	struct fi_msg msg = {.msg_iov = iov, .desc = desc, .iov_count = 1};
	uint64_t before = sim_counts(1).empty_buffers;

	OK(fi_recvv(b->ep, iov, desc, COUNT(iov), 0, context(0)));
	OK(fi_recv(b->ep, b->rx, 0, b->desc, 0, context(1)));
	for (size_t i = 2; i < 5; i++) {
		msg.context = context(i);
		OK(fi_recvmsg(b->ep, &msg, i < 4 ? FI_MORE : 0));
	}
	RETURNS(sim_counts(1).empty_buffers, before);

	OK(send_word(pair.client, 0, 0));
	for (int i = 1; i < 5; i++)
		OK(fi_inject(pair.client->ep, NULL, 0, 0));
	for (size_t i = 0; i < 5; i++)
		RETURNS(expect_entry(b->rx_cq, i).len, i ? 0 : sizeof(*b->rx));
	expect_words(b, 0, 1);
}

/* The device drops a destroyed QP's completions, and the queue has no flush. */
static void closing_loses_no_shared_receive(void **state)
{
	struct pair pair =
		hosts_pair(NULL, OPTIONS(.shared_rx = true, .one_cq = true));
	uint64_t hasty = sim_counts(1).hasty_destroys;
	enum sim_call call = *state ? SIM_CALL_POLL_CQ : SIM_CALL_MODIFY_QP;

	recv_words(pair.server, 0, 1);
	OK(send_word(pair.client, 0, FI_COMPLETION));
	expect_entry(pair.client->tx_cq, 0);
	sim_fail_call(call, 1, EIO);
	capture_start();
	close_now(&pair.server->ep->fid);
	RETURNS(!!strstr(capture_stop(), "ibv_poll_cq failed on sim001"),
		!!*state);
	assert_false(sim_fail_call(call, 0, 0));
	expect_entry(pair.server->rx_cq, 0);
	RETURNS(sim_counts(1).hasty_destroys, hasty);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(a_failed_post_does_not_let_later_ones_overflow),
		SIM_TEST(
			a_qp_that_refuses_its_first_receives_fails_the_connect),
		SIM_TEST(a_shared_queue_is_refilled_after_a_refusal),
		SIM_TEST(no_empty_buffer_reaches_the_device),
		SIM_TEST_WITH(closing_loses_no_shared_receive, "a poll fails",
			      "poll"),
		SIM_TEST_WITH(closing_loses_no_shared_receive, "halting fails",
			      NULL),
	};

	return RUN_TESTS(tests, argc, argv);
}
