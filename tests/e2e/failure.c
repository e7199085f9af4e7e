/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failures, shutdown and close: every operation ends exactly once. */
#include "support/e2e.h"

/* The peer's region does not cover address 0. */
static void write_out_of_bounds(struct pair pair, size_t i, uint64_t flags)
{
	struct node *a = pair.client;
	struct iovec iov = {a->tx, WORD};
	struct fi_rma_iov target = {0, WORD, pair.server->key};
	struct fi_msg_rma msg = {&iov,	  &a->desc, 1,		0,
				 &target, 1,	    context(i), 0};

	OK(fi_writemsg(a->ep, &msg, flags));
}

static void expect_shutdown(struct node *node)
{
	assert_ptr_equal(event_expect(node, FI_SHUTDOWN)->fid, &node->ep->fid);
}

/* A new connection's events queue behind any that the old one still has. */
static void expect_no_more_events(struct node *node)
{
	connect_nodes(node, node_open(NULL));
	assert_false(event_poll(node));
}

static void a_failure_ends_the_later_operations_in_order(void **state)
{
	struct pair pair = pair_open(OPTIONS(.rx_size = 8), NULL);
	struct node *a = pair.client, *b = pair.server;
	struct fi_cq_err_entry error;
	char text[512];

	recv_words(a, 0, 30);
	recv_words(b, 0, 3);
	send_words(a, 0, 3);
	write_out_of_bounds(pair, 3, FI_MORE);
	OK(send_word(a, 4, FI_MORE));
	OK(send_word(a, 5, 0));

	expect_entries(a->tx_cq, 0, 3);
	error = expect_error(a->tx_cq, 3);
	assert_int_not_equal(error.err, FI_ECANCELED);
	assert_int_equal(error.prov_errno, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(error.flags, FI_RMA | FI_WRITE);
	CONTAINS(fi_cq_strerror(a->tx_cq, error.prov_errno, error.err_data,
				text, sizeof(text)),
		 "access");

	error = expect_error(a->tx_cq, 4);
	assert_int_equal(error.err, FI_ECANCELED);
	assert_int_equal(error.prov_errno, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(error.flags, FI_MSG | FI_SEND);
	expect_canceled(a->tx_cq, 5, 1);
	expect_canceled(a->rx_cq, 0, 30);

	close_now(&a->ep->fid);
	expect_no_entry(a->tx_cq);
	expect_no_entry(a->rx_cq);
}

static void a_failure_raises_shutdown_once(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;

	recv_words(a, 0, 5);
	write_out_of_bounds(pair, 0, 0);
	expect_error(a->tx_cq, 0);
	expect_canceled(a->rx_cq, 0, 5);
	expect_shutdown(a);

	/* The connection manager now reports the end as well. */
	close_now(&pair.server->ep->fid);
	expect_no_more_events(a);
}

static void a_failed_silent_operation_makes_an_error_entry(void **state)
{
	struct pair pair = pair_open(OPTIONS(.selective = true), NULL);
	struct node *a = pair.client;

	recv_words(a, 0, 1);
	recv_words(pair.server, 0, 2);
	send_words(a, 0, 2);
	write_out_of_bounds(pair, 2, FI_MORE);
	send_words(a, 3, 1);

	assert_int_equal(expect_error(a->tx_cq, 2).prov_errno,
			 IBV_WC_REM_ACCESS_ERR);
	expect_canceled(a->rx_cq, 0, 1);
	close_now(&a->ep->fid);
	expect_canceled(a->tx_cq, 3, 1);
	expect_no_entry(a->tx_cq);
}

static void a_failed_inject_makes_no_entry_but_a_shutdown(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;

	OK(fi_inject_write(a->ep, a->tx, WORD, 0, 0, pair.server->key));
	WAIT_WHILE(!event_poll(a))
		expect_no_entry(a->tx_cq);
	expect_shutdown(a);
	close_now(&a->ep->fid);
	expect_no_entry(a->tx_cq);
}

static void a_message_too_long_for_its_receive_fails_both_ends(void **state)
{
	struct pair pair = pair_open(NULL, *state);
	struct node *a = pair.client, *b = pair.server;
	struct fi_cq_err_entry error;

	recv_words(b, 0, 1);
	OK(fi_send(a->ep, a->tx, 2 * WORD, a->desc, 0, context(0)));
	error = expect_error(b->rx_cq, 0);
	assert_int_not_equal(error.err, FI_ECANCELED);
	assert_int_equal(error.flags, FI_MSG | FI_RECV);
	assert_int_equal(b->rx[1], 0);
	expect_shutdown(b);
	expect_error(a->tx_cq, 0);
	expect_shutdown(a);
}

static void expect_dead(struct node *node)
{
	RETURNS(send_word(node, 0, 0), -FI_ENOTCONN);
	RETURNS(send_word(node, 0, FI_MORE), -FI_ENOTCONN);
	RETURNS(fi_inject(node->ep, node->tx, WORD, 0), -FI_ENOTCONN);
	recv_words(node, 100, 2);
	expect_canceled(node->rx_cq, 100, 2);
	expect_no_entry(node->tx_cq);
}

static void after_a_failure_sends_are_refused(void **state)
{
	struct pair pair = pair_open(NULL, NULL);

	write_out_of_bounds(pair, 0, 0);
	expect_error(pair.client->tx_cq, 0);
	expect_dead(pair.client);
}

static void a_shutdown_cancels_the_work_of_both_ends(void **state)
{
	const struct node_options *options = OPTIONS(.rx_size = 8);
	struct pair pair = pair_open(options, options);
	struct node *a = pair.client, *b = pair.server;

	recv_words(a, 0, 30);
	recv_words(b, 0, 30);
	OK(fi_shutdown(a->ep, 0));
	expect_canceled(a->rx_cq, 0, 30);
	expect_dead(a);

	expect_shutdown(b);
	expect_canceled(b->rx_cq, 0, 30);
	expect_dead(b);
	expect_no_more_events(b);
}

/* Stock verbs leaves them open until the retries run out, which is never. */
static void sends_to_a_peer_that_has_gone_end(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;

	send_words(a, 0, 20);
	close_now(&pair.server->ep->fid);
	expect_shutdown(a);
	for (size_t i = 0; i < 20; i++)
		expect_error(a->tx_cq, i);
	expect_dead(a);
}

static void close_delivers_what_completed_and_cancels_the_rest(void **state)
{
	struct pair pair = pair_open(OPTIONS(.rx_size = 8), NULL);
	struct node *a = pair.client, *b = pair.server;

	recv_words(a, 0, 30);
	recv_words(b, 0, 2);
	send_words(a, 0, 2);
	expect_entries(b->rx_cq, 0, 2);
	send_words(b, 0, 3);
	expect_entries(b->tx_cq, 0, 3);
	settle(b, a);

	/* No receive waits for these, and the last is still held. */
	send_words(a, 2, 2);
	OK(fi_inject(a->ep, a->tx, WORD, 0));
	OK(send_word(a, 4, FI_MORE));
	OK(recv_word(a, 30, FI_MORE));
	close_now(&a->ep->fid);

	expect_entries(a->rx_cq, 0, 3);
	expect_canceled(a->rx_cq, 3, 28);
	expect_no_entry(a->rx_cq);
	expect_entries(a->tx_cq, 0, 2);
	expect_canceled(a->tx_cq, 2, 3);
	expect_no_entry(a->tx_cq);
}

static void a_closed_endpoint_has_no_events(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;

	write_out_of_bounds(pair, 0, 0);
	expect_error(a->tx_cq, 0);
	close_now(&a->ep->fid);
	expect_no_more_events(a);
}

static void a_failure_spares_the_other_connections(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct pair live = pair_add(a, b), doomed = pair_add(a, b);

	recv_words(live.server, 0, 20);
	write_out_of_bounds(doomed, 0, 0);
	expect_error(a->tx_cq, 0);
	stream(live.client, b, 0, 10);
	close_now(&doomed.client->ep->fid);
	close_now(&doomed.server->ep->fid);
	stream(live.client, b, 10, 10);
}

static void an_object_in_use_cannot_be_closed(void **state)
{
	struct pair pair = pair_open(NULL, OPTIONS(.shared_rx = true));
	struct node *b = pair.server;

	RETURNS(fi_close(&b->tx_cq->fid), -FI_EBUSY);
	RETURNS(fi_close(&b->rx_cq->fid), -FI_EBUSY);
	RETURNS(fi_close(&b->srx->fid), -FI_EBUSY);
	RETURNS(fi_close(&b->eq->fid), -FI_EBUSY);
	RETURNS(fi_close(&b->domain->fid), -FI_EBUSY);
	RETURNS(fi_close(&b->fabric->fid), -FI_EBUSY);
	transfer(pair.client, b, 0, 3);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_failure_ends_the_later_operations_in_order),
		TEST(a_failure_raises_shutdown_once),
		TEST(a_failed_silent_operation_makes_an_error_entry),
		TEST(a_failed_inject_makes_no_entry_but_a_shutdown),
		TEST(a_message_too_long_for_its_receive_fails_both_ends),
		TEST_WITH(a_message_too_long_for_its_receive_fails_both_ends,
			  "shared receives", OPTIONS(.shared_rx = true)),
		TEST(after_a_failure_sends_are_refused),
		TEST(a_shutdown_cancels_the_work_of_both_ends),
		TEST(sends_to_a_peer_that_has_gone_end),
		TEST(close_delivers_what_completed_and_cancels_the_rest),
		TEST(a_closed_endpoint_has_no_events),
		TEST(a_failure_spares_the_other_connections),
		TEST(an_object_in_use_cannot_be_closed),
	};

	return RUN_TESTS(tests, argc, argv);
}
