/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The objects of an RDM domain, and the choice between the engine and rxm. */
#include <arpa/inet.h>
#include <stdio.h>

#include "support/messages.h"

/* The headers of libfabric 2 lack FI_BUFFERED_RECV. */
#define BUFFERED_RECV (1ULL << 51)

static const enum fi_av_type map = FI_AV_MAP, table = FI_AV_TABLE;

static struct node *open_with_av(struct fi_av_attr attr)
{
	struct node *node = rdm_open(NULL);

	OK(fi_av_open(node->domain, &attr, &node->av, node));
	own(&node->av->fid);
	return node;
}

/* Fills @names with the node's own address, at the ports from 1000 up. */
static void make_names(struct node *node, struct sockaddr_in *names,
		       size_t count)
{
	for (size_t i = 0; i < count; i++) {
		memcpy(&names[i], node->info->src_addr, sizeof(*names));
		names[i].sin_port = htons(1000 + i);
	}
}

static void expect_address(struct node *node, fi_addr_t addr,
			   const struct sockaddr_in *name)
{
	struct sockaddr_in found;
	size_t len = sizeof(found);

	OK(fi_av_lookup(node->av, addr, &found, &len));
	assert_int_equal(len, sizeof(found));
	assert_int_equal(found.sin_addr.s_addr, name->sin_addr.s_addr);
	assert_int_equal(found.sin_port, name->sin_port);
}

static void a_vector_grows_under_a_connection(void **state)
{
	const enum fi_av_type *type = *state;
	struct node *a = open_with_av((struct fi_av_attr){*type, .count = 2});
	struct node *b = rdm_connect(a, rdm_open(NULL)).server;
	struct sockaddr_in names[100];
	fi_addr_t addrs[100];
	size_t len = 0;

	make_names(a, names, 100);
	RETURNS(fi_av_insert(a->av, names, 100, addrs, 0, NULL), 100);
	for (size_t i = 0; i < 100; i++) {
		expect_address(a, addrs[i], &names[i]);
		if (*type == FI_AV_TABLE)
			assert_int_equal(addrs[i], 1 + i);
	}
	OK(fi_av_remove(a->av, addrs, 99, 0));
	RETURNS(fi_av_lookup(a->av, addrs[0], names, &len), -FI_ENOENT);
	expect_address(a, addrs[99], &names[99]);
	transfer_message(a, b, TINY, false);
	transfer_message(a, rdm_connect(a, rdm_open(NULL)).server, TINY, false);
}

static void a_removed_address_ends_its_sends_and_may_be_reused(void **state)
{
	struct node *a, *b = rdm_open(NULL), *c = rdm_open(NULL);
	fi_addr_t old;

	set_env("FI_AV_REMOVE_CLEANUP", "1");
	a = open_with_av((struct fi_av_attr){.type = table});
	rdm_connect(a, b);
	old = a->peer;
	send_message(a, 1, LARGE);
	OK(fi_av_remove(a->av, &old, 1, 0));
	expect_canceled(a->tx_cq, 1, 1);
	RETURNS(fi_inject(a->ep, a->tx, 1, old), -FI_EINVAL);

	node_introduce(a, c);
	assert_int_equal(a->peer, old);
	transfer_message(a, c, TINY, false);
	node_introduce(a, b);
	transfer_message(a, b, LARGE, false);
}

static void an_address_may_be_given_as_text(void **state)
{
	struct node *node = rdm_open(NULL);
	struct sockaddr_in names[3];
	char text[64], wanted[64];
	size_t len = sizeof(text);
	fi_addr_t addrs[3];

	make_names(node, names, 3);
	RETURNS(fi_av_insertsvc(node->av, test_address(), "1000", addrs, 0,
				NULL),
		1);
	RETURNS(fi_av_insertsym(node->av, test_address(), 1, "1001", 2,
				addrs + 1, 0, NULL),
		2);
	for (size_t i = 0; i < 3; i++)
		expect_address(node, addrs[i], &names[i]);
	snprintf(wanted, sizeof(wanted), "fi_sockaddr_in://%s:1000",
		 test_address());
	assert_string_equal(fi_av_straddr(node->av, names, text, &len), wanted);
}

static void a_bad_address_fails_alone(void **state)
{
	struct node *node = rdm_open(NULL);
	struct sockaddr_in names[3];
	fi_addr_t addrs[3];
	int errors[3];

	make_names(node, names, 3);
	names[1].sin_port = 0;
	RETURNS(fi_av_insert(node->av, names, 3, addrs, FI_SYNC_ERR, errors),
		2);
	assert_true(!errors[0] && errors[1] && !errors[2]);
	assert_int_equal(addrs[1], FI_ADDR_NOTAVAIL);
	expect_address(node, addrs[2], &names[2]);
}

static void inserts_are_reported_under_fi_event(void **state)
{
	struct node *node =
		open_with_av((struct fi_av_attr){.flags = FI_EVENT});
	struct fi_eq_err_entry error = {0};
	struct sockaddr_in names[3];
	struct fi_eq_entry entry;
	fi_addr_t addrs[3];
	uint32_t type;

	make_names(node, names, 3);
	names[1].sin_port = 0;
	RETURNS(fi_av_insert(node->av, names, 3, addrs, 0, NULL), -FI_ENOEQ);
	OK(fi_av_bind(node->av, &node->eq->fid, 0));
	OK(fi_av_insert(node->av, names, 3, addrs, 0, context(0)));

	RETURNS(fi_eq_read(node->eq, &type, &entry, sizeof(entry), 0),
		-FI_EAVAIL);
	REQUIRE(fi_eq_readerr(node->eq, &error, 0) > 0);
	assert_ptr_equal(error.context, context(0));
	assert_int_equal(error.data, 1);
	RETURNS(fi_eq_read(node->eq, &type, &entry, sizeof(entry), 0),
		sizeof(entry));
	assert_int_equal(type, FI_AV_COMPLETE);
	assert_ptr_equal(entry.context, context(0));
	assert_int_equal(entry.data, 2);
	expect_address(node, addrs[2], &names[2]);
}

static void endpoints_may_share_a_vector_and_cqs(void **state)
{
	struct node *a = rdm_open(NULL), *b = scratch(sizeof(*b));

	node_endpoint(a, a->info);
	*b = *a;
	node_endpoint(b, b->info);
	rdm_connect(a, b);
	transfer_message(a, b, LARGE, true);
	transfer_message(b, a, SEGMENTED, false);
	close_now(&b->ep->fid);
	transfer_message(a, rdm_connect(a, rdm_open(NULL)).server, TINY, false);
}

static void an_object_in_use_stays_open_and_closes_later(void **state)
{
	struct node *a = rdm_open(NULL), *b = rdm_open(NULL);
	struct fid_cntr *counter = rdm_counter(a, FI_SEND, FI_WAIT_NONE);
	struct fid *busy[] = {&a->fabric->fid, &a->domain->fid, &a->av->fid,
			      &a->tx_cq->fid,  &a->rx_cq->fid,	&counter->fid};

	OK(fi_enable(a->ep));
	rdm_connect(a, b);
	for (size_t i = 0; i < COUNT(busy); i++)
		RETURNS(fi_close(busy[i]), -FI_EBUSY);
	transfer_message(a, b, LARGE, false);
	close_now(&a->ep->fid);
	RETURNS(fi_close(&a->domain->fid), -FI_EBUSY);
}

static void an_endpoint_closes_with_work_of_every_kind(void **state)
{
	struct pair pair = rdm_pair(OPTIONS(.no_mr_local = true));
	struct node *a = pair.client, *b = pair.server;
	struct fi_context claim;
	struct fi_msg_tagged peek = {.tag = 3, .context = &claim};
	struct fi_cq_data_entry entry;

	for (size_t i = 0; i < COUNT(each_protocol); i++) {
		send_message(a, i, each_protocol[i]);
		send_message(b, i, each_protocol[i]);
	}
	await_arrival(a, b);
	await_arrival(b, a);
	OK(fi_trecvmsg(a->ep, &peek, FI_PEEK | FI_CLAIM));
	RETURNS(fi_cq_read(a->rx_cq, &entry, 1), 1);
	recv_words(a, 0, 10);
	recv_message(b, 3, LARGE);
	close_now(&a->ep->fid);
	expect_no_entry(a->rx_cq);
}

static void an_endpoint_works_only_once_it_is_enabled(void **state)
{
	struct node *node = rdm_open(NULL);
	struct fid_ep *ep;

	OK(fi_endpoint(node->domain, node->info, &ep, NULL));
	own(&ep->fid);
	RETURNS(fi_enable(ep), -FI_ENOAV);
	RETURNS(fi_inject(ep, node->tx, 1, 0), -FI_EOPBADSTATE);
	OK(fi_ep_bind(ep, &node->av->fid, 0));
	RETURNS(fi_enable(ep), -FI_ENOCQ);
	OK(fi_ep_bind(ep, &node->tx_cq->fid, FI_TRANSMIT | FI_RECV));
	RETURNS(fi_recv(ep, node->rx, 1, node->desc, 0, NULL), -FI_EOPBADSTATE);
	OK(fi_enable(ep));
	RETURNS(fi_ep_bind(ep, &node->rx_cq->fid, FI_RECV), -FI_EOPBADSTATE);
}

static void the_extension_calls_work_on_endpoints_and_cqs(void **state)
{
	struct node *a = rdm_open(NULL), *b = rdm_open(NULL);
	struct fi_sl_path path = {0}, back = {0};
	struct fi_sl_report report = {0};
	struct fi_sl_stats stats;
	uint32_t serial;

	node_introduce(a, b);
	RETURNS(fi_sl_get_path(&a->ep->fid, a->peer, &path), -FI_ENOTCONN);
	RETURNS(fi_sl_get_path(&a->ep->fid, a->peer + 1, &path), -FI_ENOENT);
	transfer(a, b, 0, 50);
	OK(fi_sl_get_path(&a->ep->fid, a->peer, &path));
	OK(fi_sl_get_path(&b->ep->fid, b->peer, &back));
	assert_string_equal(path.peer.address, test_address());
	assert_int_equal(path.peer.qp_num, back.local.qp_num);
	stats = stats_of(&a->ep->fid);
	assert_in_range(stats.tx_requests, 50, 55);
	assert_int_equal(stats.path_levels, 1U << path.sl);
	RETURNS(fi_sl_get_report(&a->ep->fid, NULL, &report, NULL), -FI_ENOENT);

	OK(fi_read(a->ep, a->rx, WORD, a->desc, a->peer, remote(b->tx), ~b->key,
		   context(0)));
	serial = expect_report(a, a->tx_cq, 0).report.serial;
	OK(fi_sl_get_report(&a->tx_cq->fid, NULL, &report, &back));
	assert_int_equal(report.serial, serial);
	assert_int_equal(back.peer.qp_num, path.peer.qp_num);
	OK(fi_sl_get_report(&a->ep->fid, NULL, &report, NULL));
	assert_int_equal(report.serial, serial);
	assert_true(stats_of(&a->ep->fid).tx_requests > stats.tx_requests);
}

struct choice {
	const char *setting;
	uint64_t caps, mode;
	bool stacked;
};

#define CHOICE(...) (&(const struct choice){__VA_ARGS__})

static void the_statistics_say_which_implementation_ran(void **state)
{
	const struct choice *choice = *state;
	const struct node_options *options =
		OPTIONS(.caps = FI_MSG | FI_TAGGED | choice->caps,
			.mode = choice->mode);
	struct fi_sl_stats stats;
	struct node *a, *b;

	if (choice->mode && FI_MAJOR(fi_version()) > 1)
		test_skip("libfabric 2 has no buffered receives");
	b = rdm_open(NULL);
	set_env("FI_OFI_SL_RDM", choice->setting);
	a = rdm_open(options);
	node_introduce(a, b);
	transfer_message(a, b, SEGMENTED, false);
	close_now(&a->ep->fid);
	stats = stats_of(&a->domain->fid);
	assert_int_equal(stats.rdm_native, !choice->stacked);
	assert_int_equal(stats.rdm_stacked, choice->stacked);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(a_vector_grows_under_a_connection, "map", &map),
		TEST_WITH(a_vector_grows_under_a_connection, "table", &table),
		TEST(a_removed_address_ends_its_sends_and_may_be_reused),
		TEST(an_address_may_be_given_as_text),
		TEST(a_bad_address_fails_alone),
		TEST(inserts_are_reported_under_fi_event),
		TEST(endpoints_may_share_a_vector_and_cqs),
		TEST(an_object_in_use_stays_open_and_closes_later),
		TEST(an_endpoint_closes_with_work_of_every_kind),
		TEST(an_endpoint_works_only_once_it_is_enabled),
		TEST(the_extension_calls_work_on_endpoints_and_cqs),
		TEST_WITH(the_statistics_say_which_implementation_ran,
			  "by default", CHOICE(.stacked = false)),
		TEST_WITH(the_statistics_say_which_implementation_ran,
			  "FI_OFI_SL_RDM=rxm",
			  CHOICE(.setting = "rxm", .stacked = true)),
		TEST_WITH(the_statistics_say_which_implementation_ran,
			  "FI_COLLECTIVE",
			  CHOICE(.caps = FI_COLLECTIVE, .stacked = true)),
		TEST_WITH(the_statistics_say_which_implementation_ran,
			  "FI_BUFFERED_RECV",
			  CHOICE(.mode = BUFFERED_RECV, .stacked = true)),
	};

	return RUN_TESTS(tests, argc, argv);
}
