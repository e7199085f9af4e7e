/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What MPIs and libfabric's own tests expect of RDM endpoints. */
#include <rdma/fi_cm.h>

#include "support/messages.h"

#define RDM(...) OPTIONS(.type = FI_EP_RDM, __VA_ARGS__)

static struct fi_info *offer_for(const struct fi_info *hints)
{
	struct fi_info *info;

	OK(fi_getinfo(API_VERSION, test_address(), NULL, FI_SOURCE, hints,
		      &info));
	return own_info(info);
}

/* MPICH lists without caps, and then asks for those of the first entry. */
static void asking_for_all_that_is_listed_gets_the_engine(void **state)
{
	struct fi_info *hints = node_hints(RDM());
	struct fi_sl_stats stats;
	struct pair pair;
	uint64_t listed;

	hints->caps = 0;
	listed = offer_for(hints)->caps;
	pair = pair_open(RDM(.caps = listed), RDM(.caps = listed));
	transfer(pair.client, pair.server, 0, 10);
	stats = stats_of(&pair.client->domain->fid);
	assert_int_equal(stats.rdm_stacked, 0);
	assert_int_equal(stats.rdm_native, 1);
}

static void user_ids_are_left_to_rxm(void **state)
{
	struct fi_info *hints, *info;
	struct sockaddr_storage name;
	size_t len = sizeof(name);
	fi_addr_t id = 77;
	struct node *a, *b;

	hints = node_hints(
		RDM(.provider = STOCK_RDM, .caps = FI_MSG | FI_AV_USER_ID));
	if (fi_getinfo(API_VERSION, test_address(), NULL, FI_SOURCE, hints,
		       &info))
		test_skip("this libfabric's rxm has no FI_AV_USER_ID");
	own_info(info);
	a = node_open(RDM(.caps = hints->caps));
	b = node_open(RDM());
	REQUIRE(a->info->caps & FI_AV_USER_ID);
	OK(fi_getname(&node_endpoint(b, b->info)->fid, &name, &len));
	RETURNS(fi_av_insert(a->av, &name, 1, &id, FI_AV_USER_ID, NULL), 1);
}

/* fabtests' fi_recv_cancel reads into whatever its stack holds. */
static void expect_untouched_err_data(struct node *node, int err)
{
	uint64_t stray = word(0);
	struct fi_cq_err_entry entry = {.err_data = &stray,
					.err_data_size = 12345};

	WAIT_WHILE(fi_cq_readerr(node->rx_cq, &entry, 0) == -FI_EAGAIN)
		nodes_progress();
	assert_int_equal(entry.err, err);
	assert_int_equal(entry.err_data_size, 0);
	assert_int_equal(stray, word(0));
}

static void everyday_errors_write_no_err_data(void **state)
{
	struct pair pair = pair_open(RDM(), RDM());
	struct node *a = pair.client, *b = pair.server;
	struct fi_msg_tagged peek = {.addr = FI_ADDR_UNSPEC};

	OK(fi_trecvmsg(b->ep, &peek, FI_PEEK | FI_COMPLETION));
	expect_untouched_err_data(b, FI_ENOMSG);

	OK(fi_recv(b->ep, b->rx, WORD, b->desc, FI_ADDR_UNSPEC, context(0)));
	OK(fi_cancel(&b->ep->fid, context(0)));
	expect_untouched_err_data(b, FI_ECANCELED);

	OK(fi_recv(b->ep, b->rx, WORD, b->desc, FI_ADDR_UNSPEC, context(1)));
	OK(RETRY(fi_inject(a->ep, a->tx, 2 * WORD, a->peer)));
	expect_untouched_err_data(b, FI_ETRUNC);
}

static void removing_an_address_leaves_its_connection_alone(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server, *c = rdm_open(NULL);
	fi_addr_t old = a->peer;

	send_message(b, 1, LARGE);
	await_arrival(b, a);
	send_message(a, 2, LARGE);
	OK(fi_av_remove(a->av, &old, 1, 0));
	RETURNS(fi_inject(a->ep, a->tx, 1, old), -FI_EINVAL);
	node_introduce(a, c);
	assert_int_equal(a->peer, old);

	recv_message(a, 1, LARGE);
	expect_message(a, 1, LARGE);
	expect_entry(b->tx_cq, 1);
	recv_message(b, 2, LARGE);
	expect_message(b, 2, LARGE);
	expect_entry(a->tx_cq, 2);

	transfer_message(a, c, TINY, false);
	node_introduce(a, b);
	transfer_message(a, b, TINY, false);
}

static void a_write_with_data_gives_its_length(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *a = pair.client, *b = pair.server;
	struct fi_cq_data_entry entry;

	OK(RETRY(fi_writedata(a->ep, a->tx, EAGER, a->desc, 7, a->peer,
			      remote(b->rx), b->key, context(0))));
	WAIT_UNTIL(poll_entries(b->rx_cq, &entry, 1));
	assert_int_equal(entry.len, EAGER);
}

static void an_insert_may_give_a_user_id(void **state)
{
	struct node *a = rdm_open(NULL);
	struct node *b = rdm_open(OPTIONS(.caps = FI_TAGGED | FI_SOURCE));
	struct fi_cq_data_entry entry;
	struct sockaddr_storage name;
	fi_addr_t source;

	node_introduce(a, b);
	OK(fi_av_remove(b->av, &b->peer, 1, 0));
	name = rdm_name(a);
	b->peer = 77;
	RETURNS(fi_av_insert(b->av, &name, 1, &b->peer, FI_AV_USER_ID, NULL),
		1);
	for (size_t i = 0; i < COUNT(each_protocol); i++) {
		recv_message(b, i, each_protocol[i]);
		send_message(a, i, each_protocol[i]);
		RETURNS(RETRY(fi_cq_readfrom(b->rx_cq, &entry, 1, &source)), 1);
		assert_int_equal(source, 77);
		expect_entry(a->tx_cq, i);
	}
	transfer_message(b, a, TINY, false);
}

static void a_threshold_holds_no_entry_back(void **state)
{
	struct node *node = rdm_open(
		OPTIONS(.wait = FI_WAIT_FD, .wait_cond = FI_CQ_COND_THRESHOLD));
	struct fi_cq_data_entry entries[4];
	int64_t start;

	rdm_connect(rdm_open(NULL), node);
	send_message(node, 0, TINY);
	start = now_ms();
	RETURNS(fi_cq_sread(node->tx_cq, entries, 4, (void *) 4, PATIENCE_MS),
		1);
	assert_true(now_ms() - start < PATIENCE_MS / 2);
}

static void a_counter_may_be_bound_to_an_enabled_endpoint(void **state)
{
	const struct node_options *options = OPTIONS(.type = FI_EP_RDM);
	struct node *a = node_open(options), *b = node_open(options);
	struct fid_cntr *counter;

	OK(fi_cntr_open(a->domain, &(struct fi_cntr_attr){0}, &counter, NULL));
	own(&counter->fid);
	node_endpoint(a, a->info);
	node_introduce(a, b);
	transfer(a, b, 0, 2);
	OK(fi_ep_bind(a->ep, &counter->fid, FI_SEND));
	transfer(a, b, 2, 3);
	assert_int_equal(fi_cntr_read(counter), 3);
}

static void the_options_of_buffered_receives_are_kept(void **state)
{
	struct node *node = node_open(OPTIONS(.type = FI_EP_RDM));
	struct fid *ep = &node_bind_endpoint(node, node->info)->fid;
	size_t limit = 4000, len = sizeof(limit);

	OK(fi_setopt(ep, FI_OPT_ENDPOINT, FI_OPT_BUFFERED_LIMIT, &limit, len));
	limit = 0;
	OK(fi_getopt(ep, FI_OPT_ENDPOINT, FI_OPT_BUFFERED_LIMIT, &limit, &len));
	assert_int_equal(limit, 4000);
}

static void an_atomics_result_buffer_may_be_larger(void **state)
{
	const struct node_options *options = OPTIONS(.type = FI_EP_RDM);
	struct pair pair = pair_open(options, options);
	struct node *a = pair.client, *b = pair.server;
	struct fi_ioc operand = {a->tx, 1}, result = {a->rx, 2};

	b->rx[0] = 7;
	OK(RETRY(fi_fetch_atomicv(a->ep, &operand, &a->desc, 1, &result,
				  &a->desc, 1, a->peer, remote(b->rx), b->key,
				  FI_UINT64, FI_SUM, context(0))));
	expect_entry(a->tx_cq, 0);
	assert_int_equal(a->rx[0], 7);
	assert_int_equal(a->rx[1], 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(asking_for_all_that_is_listed_gets_the_engine),
		TEST(user_ids_are_left_to_rxm),
		TEST(everyday_errors_write_no_err_data),
		TEST(removing_an_address_leaves_its_connection_alone),
		TEST(a_write_with_data_gives_its_length),
		TEST(an_insert_may_give_a_user_id),
		TEST(a_threshold_holds_no_entry_back),
		TEST(a_counter_may_be_bound_to_an_enabled_endpoint),
		TEST(the_options_of_buffered_receives_are_kept),
		TEST(an_atomics_result_buffer_may_be_larger),
	};

	return RUN_TESTS(tests, argc, argv);
}
