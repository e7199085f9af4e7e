/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The SLs of a path file, on a real kernel. The two directions need two
 * addresses: SL_ADDRESS, which the file calls A, and SL_OTHER_ADDRESS, B.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#include "support/e2e.h"

#define A_TO_B 3
#define B_TO_A 6

static const char *other_address(void)
{
	const char *address = getenv("SL_OTHER_ADDRESS");

	if (!address)
		test_skip("SL_OTHER_ADDRESS gives no second address");
	return address;
}

static int remove_file(void *name)
{
	return unlink(name);
}

static void use_file(bool a_to_b, bool b_to_a)
{
	const char *a = test_address(), *b = other_address();
	const char *folder = getenv("TMPDIR");
	char *name = scratch(4096);
	FILE *file;

	require_roce();
	snprintf(name, 4096, "%s/paths.XXXXXX", folder ? folder : "/tmp");
	file = fdopen(mkstemp(name), "w");
	REQUIRE(file);
	defer(remove_file, name);
	fprintf(file, "sgid dgid sl\n%s %s 1\n", a, a);
	if (a_to_b)
		fprintf(file, "%s %s %d\n", a, b, A_TO_B);
	if (b_to_a)
		fprintf(file, "%s %s %d\n", b, a, B_TO_A);
	OK(fclose(file));
	set_env("FI_OFI_SL_PATH_FILE", name);
}

static struct pair open_ends(enum fi_ep_type type)
{
	struct pair pair;

	pair.client = node_open(OPTIONS(.type = type));
	pair.server =
		node_open(OPTIONS(.type = type, .address = other_address()));
	return pair;
}

static void expect_path(struct node *node, const char *source, int sl)
{
	struct fi_sl_path path = {0};

	OK(fi_sl_get_path(&node->ep->fid, node->peer, &path));
	assert_int_equal(path.sl, sl);
	assert_string_equal(path.source, source);
}

static void expect_both_sls(struct pair pair)
{
	transfer(pair.client, pair.server, 0, 10);
	transfer(pair.server, pair.client, 0, 10);
	assert_int_equal(stats_of(&pair.client->domain->fid).path_levels,
			 1 << A_TO_B);
	assert_int_equal(stats_of(&pair.server->domain->fid).path_levels,
			 1 << B_TO_A);
}

static void expect_qp_sls(void)
{
	assert_int_equal(spy.qp_count, 2);
	assert_int_equal(spy.qps[0].path.sl, B_TO_A);
	assert_int_equal(spy.qps[1].path.sl, A_TO_B);
}

static void each_qp_gets_the_sl_of_its_direction(void **state)
{
	struct pair pair;

	use_file(true, true);
	pair = open_ends(FI_EP_MSG);
	connect_nodes(pair.client, pair.server);
	expect_both_sls(pair);
	expect_qp_sls();
	expect_path(pair.client, "file", A_TO_B);
	expect_path(pair.server, "file", B_TO_A);
}

static void each_rdm_qp_gets_the_sl_of_its_direction(void **state)
{
	struct pair pair;

	use_file(true, true);
	pair = open_ends(FI_EP_RDM);
	node_introduce(pair.client, pair.server);
	expect_both_sls(pair);
	expect_qp_sls();
}

/* A datagram address starts with the GID, which on RoCE is the IP address. */
static struct node *open_datagrams_on(const char *address)
{
	uint8_t name[DATAGRAM_NAME] = {[10] = 0xff, [11] = 0xff};

	if (inet_pton(AF_INET, address, &name[12]) != 1)
		REQUIRE(inet_pton(AF_INET6, address, name) == 1);
	return node_open(OPTIONS(.type = FI_EP_DGRAM, .datagram_name = name));
}

static void each_address_handle_gets_the_sl_of_its_direction(void **state)
{
	struct pair pair;

	use_file(true, true);
	pair.client = open_datagrams_on(test_address());
	pair.server = open_datagrams_on(other_address());
	node_introduce(pair.client, pair.server);
	expect_both_sls(pair);
	assert_int_equal(spy.ah_count, 2);
	assert_int_equal(spy.ahs[0].sl, A_TO_B);
	assert_int_equal(spy.ahs[1].sl, B_TO_A);
	expect_path(pair.client, "file", A_TO_B);
}

/* libfabric 1 asks for the route in the call, and libfabric 2 later. */
static int connect_error(struct node *client, struct node *server)
{
	struct fi_info *info = info_towards(client, server);
	int ret = fi_connect(node_endpoint(client, info), info->dest_addr, NULL,
			     0);

	return ret ? -ret : event_expect(client, EVENT_ERROR)->error.err;
}

static void a_missing_row_fails_the_connection(void **state)
{
	const char *message;
	struct pair pair;

	use_file(false, true);
	pair = open_ends(FI_EP_MSG);
	capture_start();
	assert_int_equal(connect_error(pair.client, pair.server),
			 FI_EHOSTUNREACH);
	message = capture_stop();
	CONTAINS(message, other_address());
	CONTAINS(message, getenv("FI_OFI_SL_PATH_FILE"));
	assert_int_equal(spy.qp_count, 0);
}

static void a_missing_way_back_fails_both_ends(void **state)
{
	struct pair pair;
	struct node *a, *b;

	use_file(true, false);
	pair = open_ends(FI_EP_MSG);
	connect_start(a = pair.client, b = pair.server);
	capture_start();
	OK(fi_accept(node_endpoint(b, event_expect(b, FI_CONNREQ)->info), NULL,
		     0));
	assert_int_equal(event_expect(b, EVENT_ERROR)->error.err,
			 FI_EHOSTUNREACH);
	assert_int_equal(event_expect(a, EVENT_ERROR)->error.err,
			 FI_EHOSTUNREACH);
	CONTAINS(capture_stop(), getenv("FI_OFI_SL_PATH_FILE"));
	assert_int_equal(spy.qp_count, 0);
}

static void the_fallback_serves_where_a_row_is_missing(void **state)
{
	struct pair pair;

	use_file(true, false);
	set_env("FI_OFI_SL_FALLBACK_LEVEL", "6");
	pair = open_ends(FI_EP_MSG);
	capture_start();
	connect_nodes(pair.client, pair.server);
	capture_stop();
	expect_qp_sls();
	expect_path(pair.server, "fallback", B_TO_A);
}

static void rdm_reports_a_missing_path_and_serves_other_peers(void **state)
{
	bool forward = !*state;
	struct node *a, *near;
	struct pair pair;

	use_file(!forward, forward);
	pair = open_ends(FI_EP_RDM);
	node_introduce(a = pair.client, pair.server);
	capture_start();
	for (int attempt = 0; attempt < 2; attempt++)
		RETURNS(RETRY(send_word(a, 0, 0)), -FI_EHOSTUNREACH);
	CONTAINS(capture_stop(), other_address());

	near = node_open(OPTIONS(.type = FI_EP_RDM));
	node_introduce(a, near);
	transfer(a, near, 0, 3);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_qp_gets_the_sl_of_its_direction),
		TEST(each_rdm_qp_gets_the_sl_of_its_direction),
		TEST(each_address_handle_gets_the_sl_of_its_direction),
		TEST(a_missing_row_fails_the_connection),
		TEST(a_missing_way_back_fails_both_ends),
		TEST(the_fallback_serves_where_a_row_is_missing),
		TEST(rdm_reports_a_missing_path_and_serves_other_peers),
		TEST_WITH(rdm_reports_a_missing_path_and_serves_other_peers,
			  "the way back", "back"),
	};

	return RUN_TESTS(tests, argc, argv);
}
