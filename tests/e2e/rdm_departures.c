/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RDM peers that start late, connect at once, close and come back. */
#include <unistd.h>

#include "support/messages.h"

static const bool yes = true;

/* The node has nothing more to tell, and can still talk to another peer. */
static void expect_to_go_on(struct node *node, struct pair bystander)
{
	node->peer = bystander.client->peer;
	transfer_message(bystander.server, node, LARGE, true);
	transfer_message(node, bystander.server, TINY, false);
	expect_no_entry(node->rx_cq);
	expect_no_entry(node->tx_cq);
}

/* Its client is a copy of @node, which remembers the address. */
static struct pair bystander_of(struct node *node)
{
	struct pair pair = rdm_connect(node, rdm_open(NULL));

	pair.client = memcpy(scratch(sizeof(*node)), node, sizeof(*node));
	return pair;
}

static void await_disconnection(struct node *node)
{
	struct fi_sl_path path;

	WAIT_WHILE(!fi_sl_get_path(&node->ep->fid, node->peer, &path))
		nodes_progress();
}

static void a_large_message_whose_sender_closed_fails_once(void **state)
{
	const size_t len = 1 << 20;
	const struct node_options *options = OPTIONS(.words = len / WORD + 64);
	struct node *a = rdm_open(options), *b = rdm_open(options);
	struct pair bystander = bystander_of(b);

	rdm_connect(a, b);
	send_message(a, 1, len);
	await_arrival(a, b);
	close_now(&a->ep->fid);
	if (*state)
		await_disconnection(b);
	recv_message(b, 1, len);
	expect_report(b, b->rx_cq, 1);
	expect_to_go_on(b, bystander);
}

/* A posted receive holds the start of the message, or else a peek finds it. */
static bool has_begun(struct node *node, uint64_t tag, bool is_posted)
{
	struct fi_msg_tagged peek = {.addr = FI_ADDR_UNSPEC, .tag = tag};
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;

	if (is_posted) {
		expect_no_entry(node->rx_cq);
		return node->rx[0];
	}
	OK(fi_trecvmsg(node->ep, &peek, FI_PEEK));
	return fi_cq_readerr(node->rx_cq, &error, 0) != 1 &&
	       poll_entries(node->rx_cq, &entry, 1);
}

/* The sender has credit for only three of the eight segments. */
static void a_message_that_is_cut_short_fails_once(void **state)
{
	const size_t len = 120 << 10;
	struct pair bystander;
	struct node *a, *b;

	set_env("FI_OFI_RXM_MSG_RX_SIZE", "4");
	a = rdm_open(NULL);
	b = rdm_open(NULL);
	bystander = bystander_of(b);
	rdm_connect(a, b);
	if (!*state)
		recv_message(b, 1, len);
	send_message(a, 1, len);
	a->paused = true;
	WAIT_UNTIL(has_begun(b, 1, !*state));
	close_now(&a->ep->fid);
	if (*state) {
		await_disconnection(b);
		recv_message(b, 1, len);
	}
	assert_int_equal(expect_report(b, b->rx_cq, 1).report.cause,
			 FI_SL_CAUSE_PEER_CLOSED);
	expect_to_go_on(b, bystander);
}

static void whole_messages_outlast_their_sender(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;

	b->paused = true;
	send_message(a, 0, SEGMENTED);
	expect_entry(a->tx_cq, 0);
	for (size_t i = 1; i < 20; i++)
		OK(RETRY(fi_tinject(a->ep, message_of(a, i), i, a->peer, i)));
	close_now(&a->ep->fid);
	b->paused = false;
	await_disconnection(b);
	for (size_t i = 0; i < 20; i++) {
		recv_message(b, i, SEGMENTED);
		expect_message(b, i, i ? i : SEGMENTED);
	}
}

static void sends_that_arrived_do_not_fail_as_their_peer_closes(void **state)
{
	struct node *a = rdm_open(OPTIONS(.selective = true));
	struct node *b = rdm_connect(a, rdm_open(NULL)).server;

	for (size_t i = COUNT(each_protocol); i--;) {
		send_message(a, i, each_protocol[i]);
		recv_message(b, i, each_protocol[i]);
		expect_message(b, i, each_protocol[i]);
	}
	close_now(&b->ep->fid);
	await_disconnection(a);
	expect_no_entry(a->tx_cq);
}

static void a_large_send_succeeds_if_its_receiver_closes_at_once(void **state)
{
	struct pair pair = rdm_pair(NULL);

	send_message(pair.client, 1, LARGE);
	pair.client->paused = true;
	recv_message(pair.server, 1, LARGE);
	expect_message(pair.server, 1, LARGE);
	close_now(&pair.server->ep->fid);
	expect_entry(pair.client->tx_cq, 1);
}

static void an_unmatched_send_fails_once_if_its_peer_closes(void **state)
{
	struct pair bystander;
	struct node *a, *b;

	set_env("FI_OFI_RXM_USE_RNDV_WRITE", *state);
	a = rdm_open(NULL);
	b = rdm_open(NULL);
	bystander = bystander_of(a);
	rdm_connect(a, b);
	send_message(a, 1, LARGE);
	await_arrival(a, b);
	close_now(&b->ep->fid);
	assert_int_equal(expect_report(a, a->tx_cq, 1).report.cause,
			 FI_SL_CAUSE_PEER_CLOSED);
	expect_to_go_on(a, bystander);
}

static void an_unanswered_atomic_fails_once_if_its_peer_closes(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;

	b->paused = true;
	OK(RETRY(fi_atomic(a->ep, a->tx, 1, a->desc, a->peer, remote(b->rx),
			   b->key, FI_UINT64, FI_SUM, context(1))));
	settle(a, b);
	close_now(&b->ep->fid);
	expect_report(a, a->tx_cq, 1);
	expect_no_entry(a->tx_cq);
}

/* The send's descriptor is that of another region. */
static void a_failed_transfer_ends_at_both_ends(void **state)
{
	struct node *a = rdm_open(NULL), *b = rdm_open(NULL);
	struct fid_mr *mr = node_register(a, scratch(LARGE), WORD, FI_SEND);

	rdm_connect(a, b);
	OK(RETRY(fi_tsend(a->ep, a->tx, LARGE, fi_mr_desc(mr), a->peer, 1,
			  context(1))));
	recv_message(b, 1, LARGE);
	expect_report(b, b->rx_cq, 1);
	expect_report(a, a->tx_cq, 1);
	transfer_message(a, b, LARGE, false);
	transfer_message(b, a, LARGE, false);
}

static ssize_t inject(struct node *node)
{
	return fi_tinject(node->ep, node->tx, 0, node->peer, 99);
}

static void a_peer_that_is_gone_is_an_error_until_it_restarts(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	struct sockaddr_storage name = rdm_name(b);
	struct fi_sl_report report = {0};

	close_now(&b->ep->fid);
	await_disconnection(a);
	for (int i = 0; i < 3; i++)
		RETURNS(RETRY(inject(a)), -FI_ECONNREFUSED);
	OK(fi_sl_get_report(&a->ep->fid, NULL, &report, NULL));
	assert_int_equal(report.cause, FI_SL_CAUSE_REFUSED);

	rdm_start_at(b, name);
	transfer_message(a, b, LARGE, true);
	transfer_message(b, a, LARGE, true);
}

static void a_peer_that_restarts_may_connect_first(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	struct sockaddr_storage name = rdm_name(b);

	for (int i = 0; i < 3; i++) {
		close_now(&b->ep->fid);
		OK(fi_setname(&node_bind_endpoint(b, b->info)->fid, &name,
			      sizeof(name)));
		OK(fi_enable(b->ep));
		transfer_message(b, a, SEGMENTED, false);
		transfer_message(a, b, SEGMENTED, false);
	}
}

/* Returns the name of the server, whose endpoint is closed. */
static struct sockaddr_storage pair_unstarted(struct pair *pair)
{
	struct sockaddr_storage name;

	pair->client = rdm_open(NULL);
	pair->server = rdm_open(NULL);
	node_introduce(pair->client, pair->server);
	name = rdm_name(pair->server);
	close_now(&pair->server->ep->fid);
	return name;
}

static void sends_wait_for_a_peer_that_has_not_started(void **state)
{
	struct sockaddr_storage name;
	struct pair pair;

	set_env("FI_OFI_SL_STALL_TIMEOUT", "50ms");
	name = pair_unstarted(&pair);
	capture_start();
	WAIT_WHILE(!capture_has("refused"))
		RETURNS(inject(pair.client), -FI_EAGAIN);
	capture_stop();
	rdm_start_at(pair.server, name);
	transfer_message(pair.client, pair.server, TINY, false);
}

static void sends_fail_after_the_connect_timeout(void **state)
{
	struct sockaddr_storage name;
	struct pair pair;
	int64_t start;

	set_env("FI_OFI_SL_CONNECT_TIMEOUT", "200ms");
	name = pair_unstarted(&pair);
	start = now_ms();
	RETURNS(RETRY(inject(pair.client)), -FI_ECONNREFUSED);
	assert_true(now_ms() - start >= 200);
	rdm_start_at(pair.server, name);
	transfer_message(pair.client, pair.server, TINY, false);
}

static void a_peer_with_another_packet_size_is_refused(void **state)
{
	struct node *a = rdm_open(NULL), *b;

	set_env("FI_OFI_RXM_BUFFER_SIZE", "4096");
	b = rdm_open(NULL);
	node_introduce(a, b);
	capture_start();
	RETURNS(RETRY(inject(a)), -FI_ECONNREFUSED);
	CONTAINS(capture_stop(), "FI_OFI_RXM_BUFFER_SIZE");
}

static void requests_that_cross_lose_no_message(void **state)
{
	struct node *a = rdm_open(NULL), *b = rdm_open(NULL);

	for (int lead = 0; lead < 6; lead++) {
		cross_requests(a, b, lead);
		close_now(&a->ep->fid);
		close_now(&b->ep->fid);
		a->ep = b->ep = NULL;
	}
}

/*
 * With shared receives rxm gives no credits, so what does not fit its queue
 * stays with the sender. Returns the number of messages.
 */
static size_t flood_a_sleeper(struct pair *pair)
{
	const struct node_options *options = OPTIONS(.rx_size = 64);
	size_t count = 0;

	set_env("FI_OFI_RXM_USE_SRX", "1");
	pair->client = rdm_open(NULL);
	pair->server = rdm_open_stacked(options);
	rdm_connect(pair->client, pair->server);
	pair->server->paused = true;
	for (int refusals = 0; refusals < 200; refusals++) {
		while (!fi_tinject(pair->client->ep, &count, sizeof(count),
				   pair->client->peer, 1)) {
			count++;
			refusals = 0;
		}
		usleep(200);
	}
	return count;
}

static long close_endpoint(void *ep)
{
	return fi_close(ep);
}

static void closing_waits_until_injects_are_acknowledged(void **state)
{
	struct thread *closer;
	struct pair pair;
	size_t count;

	set_env("FI_OFI_SL_LINGER_TIMEOUT", "2min");
	count = flood_a_sleeper(&pair);
	pair.client->paused = true;
	disown(&pair.client->ep->fid);
	closer = start_sleeper(close_endpoint, &pair.client->ep->fid);
	for (size_t i = 0; i < count; i++) {
		recv_message(pair.server, 1, WORD);
		expect_entry(pair.server->rx_cq, 1);
		assert_int_equal(pair.server->rx[0], i);
	}
	OK(thread_result(closer));
}

static void closing_waits_for_a_large_send_that_makes_no_entry(void **state)
{
	struct thread *closer;
	struct node *a, *b;

	set_env("FI_OFI_SL_LINGER_TIMEOUT", "2min");
	a = rdm_open(OPTIONS(.selective = true));
	b = rdm_connect(a, rdm_open(NULL)).server;
	send_message(a, 1, LARGE);
	settle(a, b);
	a->paused = true;
	disown(&a->ep->fid);
	closer = start_sleeper(close_endpoint, &a->ep->fid);
	recv_message(b, 1, LARGE);
	expect_message(b, 1, LARGE);
	OK(thread_result(closer));
}

static void closing_says_so_if_injects_are_not_acknowledged(void **state)
{
	struct pair pair;
	int64_t start;

	set_env("FI_OFI_SL_LINGER_TIMEOUT", "100ms");
	flood_a_sleeper(&pair);
	capture_start();
	start = now_ms();
	close_now(&pair.client->ep->fid);
	assert_true(now_ms() - start >= 100);
	CONTAINS(capture_stop(), "FI_OFI_SL_LINGER_TIMEOUT");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_large_message_whose_sender_closed_fails_once),
		TEST_WITH(a_large_message_whose_sender_closed_fails_once,
			  "known to be gone", &yes),
		TEST(a_message_that_is_cut_short_fails_once),
		TEST_WITH(a_message_that_is_cut_short_fails_once, "early",
			  &yes),
		TEST(whole_messages_outlast_their_sender),
		TEST(sends_that_arrived_do_not_fail_as_their_peer_closes),
		TEST(a_large_send_succeeds_if_its_receiver_closes_at_once),
		TEST(an_unmatched_send_fails_once_if_its_peer_closes),
		TEST_WITH(an_unmatched_send_fails_once_if_its_peer_closes,
			  "by write", "1"),
		TEST(an_unanswered_atomic_fails_once_if_its_peer_closes),
		TEST(a_failed_transfer_ends_at_both_ends),
		TEST(a_peer_that_is_gone_is_an_error_until_it_restarts),
		TEST(a_peer_that_restarts_may_connect_first),
		TEST(sends_wait_for_a_peer_that_has_not_started),
		TEST(sends_fail_after_the_connect_timeout),
		TEST(a_peer_with_another_packet_size_is_refused),
		TEST(requests_that_cross_lose_no_message),
		TEST(closing_waits_until_injects_are_acknowledged),
		TEST(closing_waits_for_a_large_send_that_makes_no_entry),
		TEST(closing_says_so_if_injects_are_not_acknowledged),
	};

	return RUN_TESTS(tests, argc, argv);
}
