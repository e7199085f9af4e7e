/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Making, refusing and ending connections, also with stock verbs. */
#include <utlist.h>

#include "support/e2e.h"

struct ends {
	const char *client, *server;
};

static struct pair open_ends(void **state)
{
	const struct ends *ends = *state;
	struct pair pair;

	pair.client = node_open(OPTIONS(.provider = ends->client));
	pair.server = node_open(OPTIONS(.provider = ends->server));
	return pair;
}

static size_t cm_data_size(struct fid *fid)
{
	size_t size = 0, len = sizeof(size);

	OK(fi_getopt(fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &size, &len));
	assert_in_range(size, 32, 255);
	return size;
}

static void use_every_kind_of_traffic(struct node *a, struct node *b)
{
	struct fi_cq_data_entry entry;

	transfer(a, b, 0, 50);
	recv_words(b, 50, 2);
	OK(fi_senddata(a->ep, &a->tx[50], WORD, a->desc, 0x01020304, 0,
		       context(50)));
	OK(fi_writedata(a->ep, &a->tx[51], 1024 * WORD, a->desc, 0x05060708, 0,
			remote(&b->rx[51]), b->key, context(51)));
	OK(fi_read(a->ep, &a->rx[2000], WORD, a->desc, 0, remote(&b->tx[2000]),
		   b->key, context(52)));
	expect_entries(a->tx_cq, 50, 3);

	entry = expect_entry(b->rx_cq, 50);
	assert_int_equal(entry.data, 0x01020304);
	entry = expect_entry(b->rx_cq, 51);
	assert_int_equal(entry.data, 0x05060708);
	expect_words(b, 50, 1025);
	expect_words(a, 2000, 1);
}

static void traffic_flows_both_ways(void **state)
{
	struct pair pair = open_ends(state);

	connect_nodes(pair.client, pair.server);
	use_every_kind_of_traffic(pair.client, pair.server);
	use_every_kind_of_traffic(pair.server, pair.client);
}

static void connection_data_reaches_the_other_end(void **state)
{
	struct pair pair = open_ends(state);
	struct node *a = pair.client, *b = pair.server;
	struct fi_info *info = info_towards(a, b);
	size_t size = cm_data_size(&node_endpoint(a, info)->fid);
	uint8_t *data = memcpy(scratch(size), a->tx, size);
	struct event *event;

	assert_int_equal(cm_data_size(&b->pep->fid), size);
	RETURNS(fi_connect(a->ep, info->dest_addr, a->tx, size + 1),
		-FI_EINVAL);
	OK(fi_connect(a->ep, info->dest_addr, data, size));
	memset(data, 0, size);
	event = event_expect(b, FI_CONNREQ);
	assert_int_equal(event->len, size);
	assert_memory_equal(event->data, a->tx, size);

	node_endpoint(b, event->info);
	RETURNS(fi_accept(b->ep, b->tx, size + 1), -FI_EINVAL);
	OK(fi_accept(b->ep, memcpy(data, &b->tx[40], size), size));
	memset(data, 0, size);
	event = event_expect(a, FI_CONNECTED);
	assert_int_equal(event->len, size);
	assert_memory_equal(event->data, &b->tx[40], size);
	event_expect(b, FI_CONNECTED);
}

static void a_rejection_carries_its_data(void **state)
{
	struct pair pair = open_ends(state);
	struct node *a = pair.client, *b = pair.server;
	struct event *event;

	connect_start(a, b);
	event = event_expect(b, FI_CONNREQ);
	OK(fi_reject(b->pep, event->info->handle, "not today", 10));
	event = event_expect(a, EVENT_ERROR);
	assert_ptr_equal(event->fid, &a->ep->fid);
	assert_int_equal(event->error.err, FI_ECONNREFUSED);
	assert_int_equal(event->len, 10);
	assert_string_equal(event->error.err_data, "not today");
	assert_non_null(fi_eq_strerror(a->eq, event->error.prov_errno,
				       event->error.err_data, NULL, 0));

	connect_nodes(a, b);
	transfer(a, b, 0, 1);
}

static void the_peer_hears_of_a_shutdown_and_of_a_close(void **state)
{
	struct pair pair = open_ends(state);
	struct node *a = pair.client, *b = pair.server;

	connect_nodes(a, b);
	close_now(&b->ep->fid);
	assert_ptr_equal(event_expect(a, FI_SHUTDOWN)->fid, &a->ep->fid);

	connect_nodes(a, b);
	OK(fi_shutdown(a->ep, 0));
	assert_ptr_equal(event_expect(b, FI_SHUTDOWN)->fid, &b->ep->fid);
}

static void a_request_names_the_provider_and_both_ends(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct sockaddr_storage name = {0}, peer = {0};
	size_t name_len = sizeof(name), peer_len = sizeof(peer);
	struct fi_info *info;

	connect_start(a, b);
	info = event_expect(b, FI_CONNREQ)->info;
	assert_string_equal(info->fabric_attr->prov_name,
			    b->info->fabric_attr->prov_name);
	assert_string_equal(info->domain_attr->name,
			    b->info->domain_attr->name);
	OK(fi_accept(node_endpoint(b, info), NULL, 0));
	event_expect(a, FI_CONNECTED);
	event_expect(b, FI_CONNECTED);

	OK(fi_getname(&a->ep->fid, &name, &name_len));
	OK(fi_getpeer(b->ep, &peer, &peer_len));
	assert_int_equal(name_len, peer_len);
	assert_memory_equal(&name, &peer, name_len);
	assert_memory_equal(&name, info->dest_addr, name_len);
	OK(fi_getpeer(a->ep, &peer, &peer_len));
	name = node_listen(b);
	assert_memory_equal(&name, &peer, peer_len);

	name_len = 0;
	RETURNS(fi_getname(&a->ep->fid, NULL, &name_len), -FI_ETOOSMALL);
	assert_int_equal(name_len, peer_len);
}

/* As libfabric's own examples do. */
static void a_server_may_open_its_domain_from_the_request(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct fi_info *info;

	connect_start(a, b);
	info = event_expect(b, FI_CONNREQ)->info;
	OK(fi_domain(b->fabric, info, &b->domain, NULL));
	own(&b->domain->fid);
	node_open_cqs(b);
	b->desc = fi_mr_desc(node_register(b, b->rx, 10 * WORD, FI_RECV));
	OK(fi_accept(node_endpoint(b, info), NULL, 0));
	event_expect(a, FI_CONNECTED);
	event_expect(b, FI_CONNECTED);
	transfer(a, b, 0, 10);
}

static void sends_wait_for_the_connection(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);

	connect_start(a, b);
	RETURNS(send_word(a, 0, 0), -FI_EAGAIN);
	RETURNS(fi_inject(a->ep, a->tx, WORD, 0), -FI_EAGAIN);
	connect_finish(a, b);
	transfer(a, b, 0, 2);
}

static void a_port_without_a_listener_refuses(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct fi_info *info = info_towards(a, b);
	struct event *event;

	close_now(&b->pep->fid);
	node_endpoint(a, info);
	recv_words(a, 0, 3);
	OK(fi_connect(a->ep, info->dest_addr, NULL, 0));
	event = event_expect(a, EVENT_ERROR);
	assert_ptr_equal(event->fid, &a->ep->fid);
	assert_int_equal(event->error.err, FI_ECONNREFUSED);

	RETURNS(send_word(a, 0, 0), -FI_ENOTCONN);
	close_now(&a->ep->fid);
	expect_canceled(a->rx_cq, 0, 3);
}

static void many_requests_may_be_in_flight(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	size_t connected = 0;
	struct fid_ep *eps[6];

	for (size_t i = 0; i < COUNT(eps); i++) {
		connect_start(a, b);
		eps[i] = a->ep;
	}
	while (connected < COUNT(eps)) {
		struct event *event;

		WAIT_WHILE(!event_poll(b))
			event_poll(a);
		event = event_expect(b, b->events->info ? FI_CONNREQ
							: FI_CONNECTED);
		if (event->info)
			OK(fi_accept(node_endpoint(b, event->info), NULL, 0));
		else
			connected++;
	}
	for (size_t n = 0; n < COUNT(eps); n++) {
		struct fid *fid = event_expect(a, FI_CONNECTED)->fid;
		size_t i = 0;

		while (i < COUNT(eps) && (!eps[i] || &eps[i]->fid != fid))
			i++;
		REQUIRE(i < COUNT(eps));
		eps[i] = NULL;
	}
}

static void an_endpoint_may_close_at_any_step_of_connecting(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct fi_info *info = info_towards(a, b);

	for (int steps = 0; steps < 4; steps++) {
		node_bind_endpoint(a, info);
		recv_words(a, 0, 2);
		if (steps > 0)
			OK(fi_enable(a->ep));
		if (steps > 1)
			OK(fi_connect(a->ep, info->dest_addr, NULL, 0));
		if (steps > 2)
			event_poll(a);
		close_now(&a->ep->fid);
		expect_canceled(a->rx_cq, 0, 2);
		assert_false(event_poll(a));
	}

	/* The first listener may have had a request; it is not read again. */
	LL_DELETE(nodes, b);
	connect_nodes(a, node_open(NULL));
}

int main(int argc, char **argv)
{
	const struct ends layered = {NULL, NULL};
	const struct ends stock_client = {STOCK, NULL};
	const struct ends stock_server = {NULL, STOCK};
#define WITH_EACH_PEER(test)                                                   \
	TEST_WITH(test, "ofi_sl at both ends", &layered),                      \
		TEST_WITH(test, "stock client", &stock_client),                \
		TEST_WITH(test, "stock server", &stock_server)
	const struct CMUnitTest tests[] = {
		WITH_EACH_PEER(traffic_flows_both_ways),
		WITH_EACH_PEER(connection_data_reaches_the_other_end),
		WITH_EACH_PEER(a_rejection_carries_its_data),
		WITH_EACH_PEER(the_peer_hears_of_a_shutdown_and_of_a_close),
		TEST(a_request_names_the_provider_and_both_ends),
		TEST(a_server_may_open_its_domain_from_the_request),
		TEST(sends_wait_for_the_connection),
		TEST(a_port_without_a_listener_refuses),
		TEST(many_requests_may_be_in_flight),
		TEST(an_endpoint_may_close_at_any_step_of_connecting),
	};

	return RUN_TESTS(tests, argc, argv);
}
