/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Datagram endpoints and their address vectors, also with stock verbs. */
#include "support/e2e.h"

#define DGRAM(...) OPTIONS(.type = FI_EP_DGRAM, __VA_ARGS__)

struct name {
	uint8_t bytes[DATAGRAM_NAME];
};

static struct name name_of(struct node *node)
{
	struct name name;
	size_t len = sizeof(name);

	if (!node->ep)
		node_endpoint(node, node->info);
	OK(fi_getname(&node->ep->fid, &name, &len));
	assert_int_equal(len, sizeof(name));
	return name;
}

static void datagrams_flow_both_ways(void **state)
{
	struct pair pair = pair_open(DGRAM(), *state);

	transfer(pair.client, pair.server, 0, 200);
	transfer(pair.server, pair.client, 0, 200);
}

static void every_size_arrives_behind_its_prefix(void **state)
{
	struct pair pair = pair_open(DGRAM(), *state);
	struct node *a = pair.client, *b = pair.server;
	size_t inject = a->info->tx_attr->inject_size;
	struct fi_sl_path path = {0};

	OK(fi_sl_get_path(&a->ep->fid, a->peer, &path));
	assert_int_equal(a->info->ep_attr->msg_prefix_size, PREFIX);
	for (size_t i = 0; i < 5; i++) {
		size_t len = (size_t[]){0, 1, inject, inject + 1, path.mtu}[i];

		memset(b->rx, 0, PREFIX + len);
		OK(fi_recv(b->ep, b->rx, PREFIX + len, b->desc, 0, context(i)));
		OK(fi_send(a->ep, a->tx, len, a->desc, a->peer, context(i)));
		assert_int_equal(expect_entry(a->tx_cq, i).flags,
				 FI_MSG | FI_SEND);
		assert_int_equal(expect_entry(b->rx_cq, i).len, PREFIX + len);
		assert_memory_equal((char *) b->rx + PREFIX, a->tx, len);
	}
	RETURNS(fi_send(a->ep, a->tx, path.mtu + 1, a->desc, a->peer, NULL),
		-FI_EMSGSIZE);
}

static void every_send_call_makes_a_datagram(void **state)
{
	struct pair pair = pair_open(DGRAM(), DGRAM());
	struct node *a = pair.client, *b = pair.server;
	struct iovec iov[] = {{&a->tx[0], 3}, {(char *) a->tx + 3, WORD - 3}};
	void *desc[] = {a->desc, a->desc};

	recv_words(b, 0, 5);
	OK(fi_sendv(a->ep, iov, desc, 2, a->peer, context(0)));
	OK(fi_senddata(a->ep, &a->tx[1], WORD, a->desc, 1, a->peer,
		       context(1)));
	OK(send_word(a, 2, FI_REMOTE_CQ_DATA));
	OK(fi_injectdata(a->ep, &a->tx[3], WORD, 3, a->peer));
	OK(fi_inject(a->ep, &a->tx[4], WORD, a->peer));

	for (size_t i = 0; i < 5; i++) {
		struct fi_cq_data_entry entry = expect_entry(b->rx_cq, i);

		assert_int_equal(entry.data, i % 4);
		assert_int_equal(entry.flags,
				 FI_MSG | FI_RECV |
					 (i % 4 ? FI_REMOTE_CQ_DATA : 0));
	}
	expect_words(b, 0, 5);
	expect_entries(a->tx_cq, 0, 3);
	expect_no_entry(a->tx_cq);
}

static void one_chain_reaches_several_peers(void **state)
{
	struct node *a, *peers[3];
	fi_addr_t addrs[COUNT(peers)];

	spy_start();
	a = node_open(DGRAM());
	for (size_t n = 0; n < COUNT(peers); n++) {
		peers[n] = node_open(DGRAM());
		node_introduce(a, peers[n]);
		addrs[n] = a->peer;
		recv_words(peers[n], 10 * n, 10);
	}
	spy_clear_calls();
	for (size_t i = 0; i < 30; i++) {
		a->peer = addrs[i % 3];
		OK(send_word(a, i % 3 * 10 + i / 3, i < 29 ? FI_MORE : 0));
	}
	assert_int_equal(spy_calls.send_doorbells, 1);
	for (size_t n = 0; n < COUNT(peers); n++) {
		expect_entries(peers[n]->rx_cq, 10 * n, 10);
		expect_words(peers[n], 10 * n, 10);
	}
}

static void reading_64_ready_datagrams_takes_at_most_4_polls(void **state)
{
	struct pair pair;

	spy_start();
	pair = pair_open(DGRAM(), DGRAM(.cq_size = 8));
	recv_words(pair.server, 0, 65);
	send_words(pair.client, 0, 65);
	/* Its data precedes its own entry, but follows the others. */
	await_word(pair.server, 64);
	spy_clear_calls();
	assert_int_equal(poll_in_order(pair.server->rx_cq, 0, 64), 64);
	assert_in_range(spy_calls.polls, 1, 4);
}

static void the_backlog_refills_a_datagram_queue(void **state)
{
	struct pair pair = pair_open(DGRAM(), DGRAM(.rx_size = 16));

	recv_words(pair.server, 0, 200);
	for (size_t i = 0; i < 200; i += 8)
		stream(pair.client, pair.server, i, 8);
}

static void close_cancels_the_receives(void **state)
{
	struct node *b = pair_open(DGRAM(), DGRAM(.rx_size = 8)).server;

	recv_words(b, 0, 20);
	RETURNS(fi_close(&b->av->fid), -FI_EBUSY);
	close_now(&b->ep->fid);
	expect_canceled(b->rx_cq, 0, 20);
	expect_no_entry(b->rx_cq);
}

static void addresses_are_looked_up_removed_and_reused(void **state)
{
	struct node *a = node_open(DGRAM()), *b = node_open(DGRAM());
	struct name names[] = {name_of(a), name_of(b)}, found;
	size_t len = sizeof(found);
	fi_addr_t addrs[2];

	RETURNS(fi_av_insert(a->av, names, 2, addrs, 0, NULL), 2);
	OK(fi_av_lookup(a->av, addrs[1], &found, &len));
	assert_memory_equal(&found, &names[1], sizeof(found));
	a->peer = addrs[0];
	transfer(a, a, 0, 1);

	OK(fi_av_remove(a->av, &addrs[0], 1, 0));
	RETURNS(send_word(a, 1, 0), -FI_ENOENT);
	RETURNS(fi_av_lookup(a->av, addrs[0], &found, &len), -FI_ENOENT);
	RETURNS(fi_av_insert(a->av, &names[1], 1, &a->peer, 0, NULL), 1);
	assert_int_equal(a->peer, addrs[0]);
	transfer(a, b, 1, 1);
}

static void a_held_send_outlives_its_address(void **state)
{
	struct pair pair = pair_open(DGRAM(), DGRAM());
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 1);
	OK(send_word(a, 0, FI_MORE));
	OK(fi_av_remove(a->av, &a->peer, 1, 0));
	expect_entry(a->tx_cq, 0);
	expect_entry(b->rx_cq, 0);
}

static void insert_says_which_addresses_failed(void **state)
{
	struct node *a = node_open(DGRAM()), *b = node_open(DGRAM());
	struct name names[] = {name_of(a), {{0}}, name_of(b)};
	int errors[] = {-1, -1, -1}, inserted;
	fi_addr_t addrs[3];

	capture_start();
	inserted = fi_av_insert(a->av, names, 3, addrs, FI_SYNC_ERR, errors);
	CONTAINS(capture_stop(), "GID");
	assert_int_equal(inserted, 2);
	assert_true(!errors[0] && errors[1] > 0 && !errors[2]);
	assert_int_equal(addrs[1], FI_ADDR_NOTAVAIL);
	a->peer = addrs[2];
	transfer(a, b, 0, 1);
}

static void tclass_reaches_the_address_handle(void **state)
{
	struct pair pair;

	require_roce();
	pair = pair_open(DGRAM(.tclass = fi_tc_dscp_set(26)), DGRAM());
	transfer(pair.client, pair.server, 0, 1);
	assert_int_equal(spy.ah_count, 2);
	assert_int_equal(spy.ahs[0].grh.traffic_class, 26 << 2);
	assert_int_equal(spy.ahs[1].grh.traffic_class, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(datagrams_flow_both_ways, "ofi_sl", DGRAM()),
		TEST_WITH(datagrams_flow_both_ways, "FI_THREAD_DOMAIN",
			  DGRAM(.threading = FI_THREAD_DOMAIN)),
		TEST_WITH(datagrams_flow_both_ways, "stock peer",
			  DGRAM(.provider = STOCK)),
		TEST_WITH(every_size_arrives_behind_its_prefix, "ofi_sl",
			  DGRAM()),
		TEST_WITH(every_size_arrives_behind_its_prefix, "stock peer",
			  DGRAM(.provider = STOCK)),
		TEST(every_send_call_makes_a_datagram),
		TEST(one_chain_reaches_several_peers),
		TEST(reading_64_ready_datagrams_takes_at_most_4_polls),
		TEST(the_backlog_refills_a_datagram_queue),
		TEST(close_cancels_the_receives),
		TEST(addresses_are_looked_up_removed_and_reused),
		TEST(a_held_send_outlives_its_address),
		TEST(insert_says_which_addresses_failed),
		TEST(tclass_reaches_the_address_handle),
	};

	return RUN_TESTS(tests, argc, argv);
}
