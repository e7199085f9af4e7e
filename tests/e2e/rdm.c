/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RDM endpoints, with the FI_OFI_RXM_ settings left at their defaults. */
#include "support/e2e.h"

#define RDM(...) OPTIONS(.type = FI_EP_RDM, __VA_ARGS__)

static struct fi_info *offer_of(const char *provider)
{
	struct fi_info *info;

	OK(fi_getinfo(API_VERSION, test_address(), NULL, FI_SOURCE,
		      node_hints(RDM(.provider = provider)), &info));
	return own_info(info);
}

static void it_offers_what_stock_rxm_has(void **state)
{
	struct fi_info *ours = offer_of(LAYERED), *again;

	expect_same_offer(ours, offer_of(STOCK_RDM));
	OK(fi_getinfo(API_VERSION, NULL, NULL, 0, ours, &again));
	expect_same_offer(own_info(again), ours);
	assert_string_equal(again->fabric_attr->prov_name, LAYERED);
}

static void every_protocol_runs_on_the_data_path_of_ofi_sl(void **state)
{
	const struct node_options *options = RDM(.words = RDM_WORDS);
	struct fi_sl_stats a, b;
	struct pair pair;

	set_env("FI_OFI_SL_RDM", *state);
	set_env("FI_OFI_RXM_USE_SRX", "1");
	spy_start();
	pair = pair_open(options, options);
	transfer_by_every_protocol(pair.client, pair.server);
	transfer_by_every_protocol(pair.server, pair.client);
	transfer(pair.client, pair.server, 0, 500);

	a = stats_of(&pair.client->domain->fid);
	b = stats_of(&pair.server->domain->fid);
	assert_true(a.tx_requests > 500);
	assert_int_equal(a.tx_requests + b.tx_requests, spy_calls.sends);
	assert_int_equal(a.rx_requests + b.rx_requests, spy_calls.recvs);
	assert_int_equal(spy_calls.shared_recvs, spy_calls.recvs);
}

static ssize_t recv_tag(struct node *node, size_t i, uint64_t flags)
{
	struct iovec iov = {&node->rx[i], WORD};
	struct fi_msg_tagged msg = {&iov, &node->desc, 1, FI_ADDR_UNSPEC, i,
				    0,	  context(i),  0};

	return fi_trecvmsg(node->ep, &msg, flags | FI_COMPLETION);
}

static void tags_match_in_any_order_and_may_be_cancelled(void **state)
{
	struct pair pair = pair_open(RDM(), RDM());
	struct node *a = pair.client, *b = pair.server;

	for (size_t i = 0; i < 3; i++)
		OK(RETRY(fi_tinject(a->ep, &a->tx[i], WORD, a->peer, i)));
	OK(recv_tag(b, 2, 0));
	expect_entry(b->rx_cq, 2);
	OK(recv_tag(b, 1, FI_PEEK));
	assert_int_equal(expect_entry(b->rx_cq, 1).len, WORD);
	assert_int_equal(b->rx[1], 0);
	for (size_t i = 2; i--;) {
		OK(recv_tag(b, i, 0));
		expect_entry(b->rx_cq, i);
	}
	expect_words(b, 0, 3);

	OK(recv_tag(b, 3, 0));
	OK(fi_cancel(&b->ep->fid, context(3)));
	expect_canceled(b->rx_cq, 3, 1);
}

static void one_receive_takes_many_messages(void **state)
{
	const struct node_options *options =
		RDM(.caps = FI_MSG | FI_MULTI_RECV);
	struct node *a = node_open(options), *b = node_open(options);
	struct iovec iov = {b->rx, 10 * WORD};
	struct fi_msg msg = {&iov, &b->desc, 1, FI_ADDR_UNSPEC, context(0), 0};
	size_t least = WORD;

	OK(fi_setopt(&node_bind_endpoint(b, b->info)->fid, FI_OPT_ENDPOINT,
		     FI_OPT_MIN_MULTI_RECV, &least, sizeof(least)));
	OK(fi_enable(b->ep));
	node_introduce(a, b);
	OK(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV | FI_COMPLETION));
	send_words(a, 0, 10);
	for (size_t i = 0; i < 10; i++)
		assert_ptr_equal(expect_entry(b->rx_cq, 0).buf, &b->rx[i]);
	expect_words(b, 0, 10);
}

static void rma_and_atomics_work_and_are_counted(void **state)
{
	struct node *a = node_open(RDM()), *b = node_open(RDM());
	struct fi_cntr_attr attr = {0};
	struct fid_cntr *counter;
	double half = 0.5, sum;

	OK(fi_cntr_open(a->domain, &attr, &counter, NULL));
	own(&counter->fid);
	OK(fi_ep_bind(node_bind_endpoint(a, a->info), &counter->fid,
		      FI_READ | FI_WRITE));
	OK(fi_enable(a->ep));
	node_introduce(a, b);

	OK(RETRY(fi_write(a->ep, a->tx, 1000 * WORD, a->desc, a->peer,
			  remote(b->rx), b->key, context(0))));
	OK(RETRY(fi_read(a->ep, a->rx, 1000 * WORD, a->desc, a->peer,
			 remote(b->tx), b->key, context(1))));
	expect_entries(a->tx_cq, 0, 2);
	expect_words(a, 0, 1000);
	expect_words(b, 0, 1000);

	/* No adapter adds doubles; the target's provider does. */
	memcpy(a->tx, &half, sizeof(half));
	for (size_t i = 0; i < 3; i++) {
		OK(RETRY(fi_fetch_atomic(a->ep, a->tx, 1, a->desc, a->rx,
					 a->desc, a->peer, remote(&b->rx[1000]),
					 b->key, FI_DOUBLE, FI_SUM,
					 context(i))));
		expect_entry(a->tx_cq, i);
	}
	memcpy(&sum, a->rx, sizeof(sum));
	assert_true(sum == 1.0);
	assert_int_equal(fi_cntr_read(counter), 5);
}

/* The last request is for another peer, so another QP ends the chain. */
static void fi_more_holds_nothing_back_across_peers(void **state)
{
	struct node *a = node_open(RDM()), *peers[2];
	fi_addr_t addrs[2];

	for (size_t n = 0; n < 2; n++) {
		peers[n] = node_open(RDM());
		node_introduce(a, peers[n]);
		transfer(a, peers[n], 0, 1);
		addrs[n] = a->peer;
	}
	for (size_t n = 0; n < 2; n++) {
		struct iovec iov = {&a->tx[1], WORD};
		struct fi_rma_iov target = {remote(&peers[n]->rx[1]), WORD,
					    peers[n]->key};
		struct fi_msg_rma msg = {&iov, &a->desc,   1, addrs[n], &target,
					 1,    context(n), 0};

		OK(fi_writemsg(a->ep, &msg, n ? 0 : FI_MORE));
	}
	await_word(peers[0], 1);
	await_word(peers[1], 1);
}

/* nodes_progress() leaves such nodes alone. */
static void automatic_progress_needs_no_call(void **state)
{
	const struct node_options *options =
		RDM(.progress = FI_PROGRESS_AUTO, .words = RDM_WORDS);
	struct pair pair = pair_open(options, options);
	struct node *a = pair.client, *b = pair.server;

	assert_int_equal(b->info->domain_attr->data_progress, FI_PROGRESS_AUTO);
	OK(fi_trecv(b->ep, b->rx, RDM_WORDS * WORD, b->desc, FI_ADDR_UNSPEC, 1,
		    0, context(0)));
	recv_words(a, 0, 500);
	OK(RETRY(fi_tsend(a->ep, a->tx, RDM_WORDS * WORD, a->desc, a->peer, 1,
			  context(0))));
	await_word(b, RDM_WORDS - 1);
	/* More than the credits that a connection starts with. */
	send_words(b, 0, 500);
	await_word(a, 499);
}

static long sleep_for_one(void *cq)
{
	struct fi_cq_data_entry entry;

	return fi_cq_sread(cq, &entry, 1, NULL, 2 * PATIENCE_MS);
}

static void a_sleeper_accepts_a_connection_and_wakes(void **state)
{
	struct node *a = node_open(RDM());
	struct node *b = node_open(RDM(.wait = FI_WAIT_UNSPEC));
	struct thread *sleeper;

	node_introduce(a, b);
	recv_words(b, 0, 1);
	sleeper = thread_start(sleep_for_one, b->rx_cq);
	thread_wait_asleep(sleeper);
	WAIT_WHILE(send_word(a, 0, 0) == -FI_EAGAIN)
		(void) fi_cq_read(a->tx_cq, NULL, 0);
	RETURNS(thread_result(sleeper), 1);
}

static void tclass_reaches_the_qps(void **state)
{
	struct pair pair;

	require_roce();
	pair = pair_open(RDM(.tclass = fi_tc_dscp_set(26)),
			 RDM(.domain_tclass = FI_TC_BULK_DATA));
	transfer(pair.client, pair.server, 0, 1);
	assert_int_equal(spy.qps[0].path.grh.traffic_class, 10 << 2);
	assert_int_equal(spy.qps[1].path.grh.traffic_class, 26 << 2);
}

/* The spy lowers the device's limit to less than the peers' windows. */
static void all_connections_share_one_small_device_cq(void **state)
{
	struct node *hub;

	spy_start();
	spy.max_cqe = 256;
	hub = node_open(RDM());
	for (size_t i = 0; i < 3; i++) {
		struct node *peer = node_open(RDM());

		node_introduce(hub, peer);
		transfer(peer, hub, 0, 150);
		transfer(hub, peer, 0, 150);
	}
	assert_int_equal(stats_of(&hub->domain->fid).cq_device_cqs, 1);
}

static void an_endpoint_may_send_to_itself(void **state)
{
	struct node *node = node_open(RDM(.words = RDM_WORDS));

	node_introduce(node, node);
	transfer_by_every_protocol(node, node);
}

/* Stock verbs can crash here, as rxm reposts to the endpoint that it closed. */
static void a_peer_may_close_with_messages_unread(void **state)
{
	struct pair pair = pair_open(RDM(), RDM());
	struct node *a = pair.client, *b = pair.server;

	transfer(a, b, 0, 1);
	for (size_t i = 0; i < 50; i++)
		OK(fi_inject(a->ep, a->tx, WORD, a->peer));
	close_now(&b->ep->fid);

	node_endpoint(b, b->info);
	node_introduce(a, b);
	transfer(a, b, 0, 10);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(it_offers_what_stock_rxm_has),
		TEST(every_protocol_runs_on_the_data_path_of_ofi_sl),
		TEST_WITH(every_protocol_runs_on_the_data_path_of_ofi_sl,
			  "on rxm", "rxm"),
		TEST(tags_match_in_any_order_and_may_be_cancelled),
		TEST(one_receive_takes_many_messages),
		TEST(rma_and_atomics_work_and_are_counted),
		TEST(automatic_progress_needs_no_call),
		TEST(a_sleeper_accepts_a_connection_and_wakes),
		TEST(tclass_reaches_the_qps),
		TEST(all_connections_share_one_small_device_cq),
		TEST(an_endpoint_may_send_to_itself),
		TEST(a_peer_may_close_with_messages_unread),
		TEST(fi_more_holds_nothing_back_across_peers),
	};

	return RUN_TESTS(tests, argc, argv);
}
