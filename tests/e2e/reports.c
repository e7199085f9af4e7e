/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each kind of failure gets its own report, and traffic resumes where it can.
 */
#include <stdio.h>
#include <unistd.h>

#include "support/e2e.h"

#define RDM OPTIONS(.type = FI_EP_RDM)

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void write_to_no_region(struct pair pair, size_t i)
{
	struct node *a = pair.client;

	OK(RETRY(fi_write(a->ep, a->tx, WORD, a->desc, a->peer, remote(NULL),
			  pair.server->key, context(i))));
}

static void expect_qp(const struct told *told, const struct fi_sl_end *end,
		      const struct spy_qp *seen)
{
	char number[32];

	assert_int_equal(end->qp_num, seen->number);
	assert_string_equal(end->address, test_address());
	snprintf(number, sizeof(number), "QP %u", seen->number);
	CONTAINS(told->report.text, number);
}

static void a_report_gives_the_facts_and_then_the_advice(void **state)
{
	struct pair pair;
	struct told told;
	const char *text = told.report.text;

	set_env("FI_OFI_SL_PATH_SOURCE", "fixed");
	set_env("FI_OFI_SL_SERVICE_LEVEL", "5");
	use_few_retries();
	spy_start();
	pair = pair_open(*state, *state);
	transfer(pair.client, pair.server, 0, 1);
	write_to_no_region(pair, 1);
	told = expect_report(pair.client, pair.client->tx_cq, 1);

	assert_int_equal(told.report.err, FI_EACCES);
	assert_int_equal(told.report.prov_errno, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(told.report.cause, FI_SL_CAUSE_BAD_KEY);
	assert_int_equal(told.report.op_flags, FI_RMA | FI_WRITE);
	assert_int_equal(told.report.port_state, IBV_PORT_ACTIVE);
	assert_int_equal(told.report.ack_timeout_us, (4096ULL << 18) / 1000);
	assert_true(told.report.worked);
	assert_int_equal(told.path.retry_count, 1);
	assert_int_equal(told.path.sl, 5);
	assert_string_equal(told.path.source, "fixed");
	assert_string_equal(told.path.device, spy.device->device->name);
	expect_qp(&told, &told.path.peer, &spy.qps[0]);
	expect_qp(&told, &told.path.local, &spy.qps[1]);

	CONTAINS(text, "status 10");
	CONTAINS(text, test_address());
	CONTAINS(text, told.path.device);
	CONTAINS(strstr(text, "SL 5"), "ikely");
}

static void flushed_operations_point_to_the_one_logged_error(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;
	uint32_t first;

	recv_words(a, 0, 3);
	capture_start();
	write_to_no_region(pair, 0);
	first = expect_report(a, a->tx_cq, 0).report.serial;
	for (size_t i = 0; i < 2; i++)
		assert_int_equal(expect_report(a, a->rx_cq, i).report.serial,
				 first);
	close_now(&a->ep->fid);
	assert_int_equal(expect_report(a, a->rx_cq, 2).report.serial, first);
	assert_int_equal(occurrences(capture_stop(), "status 10"), 1);
}

static void the_buffers_of_the_caller_are_respected(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct fid_cq *cq = pair.client->tx_cq;
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;
	uint8_t data[8];
	char text[32];

	write_to_no_region(pair, 0);
	RETURNS(RETRY(fi_cq_read(cq, &entry, 1)), -FI_EAVAIL);
	error.err_data = memset(data, 0xa5, sizeof(data));
	error.err_data_size = 4;
	RETURNS(fi_cq_readerr(cq, &error, 0), 1);
	assert_ptr_equal(error.err_data, data);
	assert_int_equal(data[4], 0xa5);

	memset(text, 'x', sizeof(text));
	fi_cq_strerror(cq, error.prov_errno, data, text, 16);
	assert_int_equal(strlen(text), 15);
	assert_int_equal(text[16], 'x');
	CONTAINS(fi_cq_strerror(cq, error.prov_errno, data, NULL, 0),
		 "bad key");
}

static void a_buffer_outside_its_region_is_a_bad_descriptor(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;
	struct told told;

	OK(fi_write(a->ep, scratch(4096), 4096, a->desc, 0,
		    remote(pair.server->rx), pair.server->key, context(0)));
	told = expect_report(a, a->tx_cq, 0);
	assert_int_equal(told.report.err, FI_EFAULT);
	assert_int_equal(told.report.cause, FI_SL_CAUSE_BAD_BUFFER);
}

static void a_long_message_names_the_pool_if_there_is_one(void **state)
{
	struct pair pair;
	struct told told;

	set_env("FI_OFI_SL_RX_POOL", *state);
	pair = pair_open(NULL, NULL);
	recv_words(pair.server, 0, 1);
	OK(fi_inject(pair.client->ep, pair.client->tx, 2 * WORD, 0));
	told = expect_report(pair.server, pair.server->rx_cq, 0);
	assert_int_equal(told.report.cause, FI_SL_CAUSE_TOO_LONG);
	assert_int_equal(occurrences(told.report.text, "FI_OFI_SL_RX_POOL"),
			 *state != NULL);
}

static void a_refusal_is_explained_by_the_eq(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct fi_eq_err_entry error;
	const char *text;

	connect_start(a, b);
	OK(fi_reject(b->pep, event_expect(b, FI_CONNREQ)->info->handle, "", 0));
	error = event_expect(a, EVENT_ERROR)->error;
	text = fi_eq_strerror(a->eq, error.prov_errno, error.err_data, NULL, 0);
	CONTAINS(text, test_address());
	CONTAINS(text, "rejected");
	assert_int_equal(await_report(a).report.cause, FI_SL_CAUSE_REFUSED);
}

static void a_receiver_without_buffers_uses_up_the_retries(void **state)
{
	struct pair pair;
	struct told told;

	set_env("FI_OFI_SL_RNR_RETRY", "2");
	pair = pair_open(NULL, NULL);
	send_words(pair.client, 0, 1);
	told = expect_report(pair.client, pair.client->tx_cq, 0);
	assert_int_equal(told.report.err, FI_ENORX);
	assert_int_equal(told.report.cause, FI_SL_CAUSE_NOT_READY);
	event_expect(pair.client, FI_SHUTDOWN);
}

static void a_receiver_without_buffers_is_a_stall_at_both_ends(void **state)
{
	struct node *a, *b;
	struct told sender, receiver;

	set_env("FI_OFI_SL_STALL_TIMEOUT", "200ms");
	a = node_open(NULL);
	b = node_open(NULL);
	connect_nodes(a, b);
	/* Without a receive, the sender would report its own dry queue. */
	recv_words(a, 0, 1);
	capture_start();
	send_words(a, 0, 10);
	sender = await_report(a);
	receiver = await_report(b);
	/* Empty reads drive the watchdog. Give it three more timeouts. */
	for (int timeouts = 0; timeouts < 3; timeouts++) {
		usleep(200 * 1000);
		for (int reads = 0; reads < 256; reads++)
			expect_no_entry(a->tx_cq);
	}
	assert_int_equal(occurrences(capture_stop(), "peer has no receive"), 1);

	assert_int_equal(sender.report.err, FI_EAGAIN);
	assert_int_equal(sender.report.cause, FI_SL_CAUSE_NOT_READY);
	assert_int_equal(receiver.report.cause, FI_SL_CAUSE_DRY);
	recv_words(b, 0, 10);
	expect_entries(a->tx_cq, 0, 10);
	expect_entries(b->rx_cq, 0, 10);
	assert_false(event_poll(a));
}

static void an_rdm_peer_that_makes_no_calls_is_a_stall(void **state)
{
	struct pair pair;
	struct node *a;
	struct told told;
	size_t sent = 0;

	/* An endpoint warns once, so a slow first message must not count. */
	set_env("FI_OFI_SL_STALL_TIMEOUT", "3s");
	pair = pair_open(RDM, RDM);
	transfer(a = pair.client, pair.server, 0, 1);
	recv_words(pair.server, 0, 1000);
	while (!fi_inject(a->ep, &a->tx[sent], WORD, a->peer))
		REQUIRE(++sent < 1000);
	told = await_report(a);
	assert_int_equal(told.report.cause, FI_SL_CAUSE_NOT_READY);
	CONTAINS(told.report.text, "credit");

	send_words(a, sent, 1);
	expect_entries(pair.server->rx_cq, 0, sent + 1);
}

static void a_silent_peer_times_out_and_may_be_reached_again(void **state)
{
	struct node *a, *b, *other;
	bool worked = *state;
	struct pair spared;
	struct told told;

	use_few_retries();
	spy_start();
	a = node_open(NULL);
	b = node_open(NULL);
	other = node_open(NULL);
	spared = pair_add(a, other);
	connect_nodes(a, b);
	if (worked)
		transfer(a, b, 0, 1);
	spy_silence(&spy.qps[2]);

	send_words(a, 0, 5);
	told = expect_report(a, a->tx_cq, 0);
	assert_int_equal(told.report.err, FI_ETIMEDOUT);
	assert_int_equal(told.report.prov_errno, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(told.report.cause, worked ? FI_SL_CAUSE_STOPPED
						   : FI_SL_CAUSE_NEVER_WORKED);
	expect_canceled(a->tx_cq, 1, 4);
	event_expect(a, FI_SHUTDOWN);

	transfer(spared.client, other, 0, 5);
	close_now(&a->ep->fid);
	close_now(&b->ep->fid);
	connect_nodes(a, b);
	transfer(a, b, 0, 5);
}

static void rdm_sends_again_what_a_silent_qp_has_lost(void **state)
{
	struct pair pair;

	use_few_retries();
	spy_start();
	pair = pair_open(RDM, RDM);
	transfer(pair.client, pair.server, 0, 1);
	spy_silence(&spy.qps[0]);
	transfer(pair.client, pair.server, 1, 10);
	transfer(pair.server, pair.client, 1, 10);
	assert_int_equal(stats_of(&pair.client->ep->fid).rdm_replays, 1);
}

static void without_replay_rdm_connects_again_by_itself(void **state)
{
	struct pair pair;
	struct node *a, *b;
	struct told told;

	use_few_retries();
	set_env("FI_OFI_SL_RECONNECT_TIMEOUT", "0");
	spy_start();
	pair = pair_open(RDM, RDM);
	transfer(a = pair.client, b = pair.server, 0, 1);
	spy_silence(&spy.qps[0]);
	send_words(a, 1, 1);
	/* If the peer made progress now, it would notice and disconnect. */
	WAIT_UNTIL(fi_cq_read(a->tx_cq, NULL, 0) != -FI_EAGAIN);
	told = expect_report(a, a->tx_cq, 1);
	assert_int_equal(told.report.err, FI_ETIMEDOUT);
	assert_int_equal(told.report.cause, FI_SL_CAUSE_STOPPED);

	transfer(a, b, 2, 10);
	transfer(b, a, 2, 10);
	assert_int_equal(spy.qp_count, 4);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_report_gives_the_facts_and_then_the_advice),
		TEST_WITH(a_report_gives_the_facts_and_then_the_advice, "RDM",
			  RDM),
		TEST(flushed_operations_point_to_the_one_logged_error),
		TEST(the_buffers_of_the_caller_are_respected),
		TEST(a_buffer_outside_its_region_is_a_bad_descriptor),
		TEST(a_long_message_names_the_pool_if_there_is_one),
		TEST_WITH(a_long_message_names_the_pool_if_there_is_one, "pool",
			  "4x8"),
		TEST(a_refusal_is_explained_by_the_eq),
		TEST(a_receiver_without_buffers_uses_up_the_retries),
		TEST(a_receiver_without_buffers_is_a_stall_at_both_ends),
		TEST(an_rdm_peer_that_makes_no_calls_is_a_stall),
		TEST_WITH(a_silent_peer_times_out_and_may_be_reached_again,
			  "it never answered", NULL),
		TEST_WITH(a_silent_peer_times_out_and_may_be_reached_again,
			  "it had answered", "worked"),
		TEST(rdm_sends_again_what_a_silent_qp_has_lost),
		TEST(without_replay_rdm_connects_again_by_itself),
	};

	return RUN_TESTS(tests, argc, argv);
}
