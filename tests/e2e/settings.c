/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the settings and tclass put on a QP, and how bad values are refused. */
#include "support/e2e.h"

/* The accepting end's QP is connected first. */
#define SERVER_QP (&spy.qps[0])
#define CLIENT_QP (&spy.qps[1])

static struct pair connect_watched(const struct node_options *client,
				   const struct node_options *server)
{
	struct pair pair;

	spy_start();
	pair = pair_open(client, server);
	assert_int_equal(spy.qp_count, 2);
	transfer(pair.client, pair.server, 0, 1);
	transfer(pair.server, pair.client, 0, 1);
	return pair;
}

static void fix_sl(const char *sl)
{
	set_env("FI_OFI_SL_PATH_SOURCE", "fixed");
	set_env("FI_OFI_SL_SERVICE_LEVEL", sl);
}

static void a_fixed_sl_reaches_both_qps(void **state)
{
	fix_sl("5");
	connect_watched(NULL, NULL);
	assert_int_equal(CLIENT_QP->path.sl, 5);
	assert_int_equal(SERVER_QP->path.sl, 5);
}

static void each_end_uses_its_own_sl(void **state)
{
	struct node *a, *b;

	spy_start();
	fix_sl("3");
	a = node_open(NULL);
	fix_sl("6");
	b = node_open(NULL);
	connect_nodes(a, b);
	assert_int_equal(CLIENT_QP->path.sl, 3);
	assert_int_equal(SERVER_QP->path.sl, 6);
	transfer(a, b, 0, 1);
}

static void a_stock_server_learns_the_sl_from_the_request(void **state)
{
	fix_sl("5");
	connect_watched(NULL, OPTIONS(.provider = STOCK));
	assert_int_equal(CLIENT_QP->path.sl, 5);
	assert_int_equal(SERVER_QP->path.sl, 5);
}

static void on_roce_an_sl_needs_no_source(void **state)
{
	require_roce();
	set_env("FI_OFI_SL_SERVICE_LEVEL", "4");
	connect_watched(NULL, NULL);
	assert_int_equal(CLIENT_QP->path.sl, 4);
	assert_int_equal(SERVER_QP->path.sl, 4);
}

static void on_roce_an_sl_above_7_is_refused(void **state)
{
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fi_info *info;
	const char *said;
	int ret;

	require_roce();
	fix_sl("8");
	OK(fi_getinfo(API_VERSION, test_address(), NULL, FI_SOURCE,
		      node_hints(NULL), &info));
	OK(fi_fabric(own_info(info)->fabric_attr, &fabric, NULL));
	own(&fabric->fid);
	capture_start();
	ret = fi_domain(fabric, info, &domain, NULL);
	said = capture_stop();
	RETURNS(ret, -FI_EINVAL);
	CONTAINS(said, "FI_OFI_SL_SERVICE_LEVEL");
	CONTAINS(said, "7");
}

static void set_retries(void)
{
	set_env("FI_OFI_SL_RETRY_COUNT", "3");
	set_env("FI_OFI_SL_ACK_TIMEOUT", "21");
	set_env("FI_OFI_SL_RNR_RETRY", "4");
	set_env("FI_OFI_SL_RNR_TIMER", "0x11");
}

static void expect_retries(const struct spy_qp *qp)
{
	assert_int_equal(qp->retry_cnt, 3);
	assert_int_equal(qp->timeout, 21);
	assert_int_equal(qp->rnr_retry, 4);
	assert_int_equal(qp->min_rnr_timer, 17);
}

static void retries_and_timers_reach_the_qps(void **state)
{
	set_retries();
	connect_watched(NULL, NULL);
	expect_retries(CLIENT_QP);
	expect_retries(SERVER_QP);
	connect_watched(NULL, OPTIONS(.provider = STOCK));
	expect_retries(CLIENT_QP);
	connect_watched(OPTIONS(.provider = STOCK), NULL);
	expect_retries(SERVER_QP);
}

static void expect_same(const struct spy_qp *qps)
{
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(spy.qps[i].path.sl, qps[i].path.sl);
		assert_int_equal(spy.qps[i].path.grh.traffic_class,
				 qps[i].path.grh.traffic_class);
		assert_int_equal(spy.qps[i].retry_cnt, qps[i].retry_cnt);
		assert_int_equal(spy.qps[i].timeout, qps[i].timeout);
		assert_int_equal(spy.qps[i].rnr_retry, qps[i].rnr_retry);
		assert_int_equal(spy.qps[i].min_rnr_timer,
				 qps[i].min_rnr_timer);
	}
}

static void defaults_match_stock_and_settings_spare_it(void **state)
{
	const struct node_options *stock = OPTIONS(.provider = STOCK);
	struct spy_qp before[2];

	connect_watched(stock, stock);
	memcpy(before, spy.qps, sizeof(before));
	connect_watched(NULL, NULL);
	expect_same(before);

	fix_sl("5");
	set_retries();
	connect_watched(NULL, NULL);
	connect_watched(stock, stock);
	expect_same(before);
}

static void without_rnr_retries_a_send_to_no_receive_fails(void **state)
{
	struct node *a;

	set_env("FI_OFI_SL_RNR_RETRY", "0");
	a = pair_open(NULL, NULL).client;
	send_words(a, 0, 1);
	assert_int_equal(expect_error(a->tx_cq, 0).prov_errno,
			 IBV_WC_RNR_RETRY_EXC_ERR);
}

static void expect_dscp(const struct node_options *options, int dscp)
{
	connect_watched(options, NULL);
	assert_int_equal(CLIENT_QP->path.grh.traffic_class, dscp << 2);
}

static void tclass_becomes_the_traffic_class(void **state)
{
	static const struct {
		uint32_t label;
		int dscp;
	} labels[] = {
		{FI_TC_BEST_EFFORT, 0},	      {FI_TC_LOW_LATENCY, 18},
		{FI_TC_DEDICATED_ACCESS, 46}, {FI_TC_BULK_DATA, 10},
		{FI_TC_SCAVENGER, 8},	      {FI_TC_NETWORK_CTRL, 48},
	};

	require_roce();
	expect_dscp(OPTIONS(.tclass = fi_tc_dscp_set(26)), 26);
	for (size_t i = 0; i < COUNT(labels); i++)
		expect_dscp(OPTIONS(.tclass = labels[i].label), labels[i].dscp);
}

static void the_endpoint_tclass_overrides_that_of_the_domain(void **state)
{
	require_roce();
	expect_dscp(OPTIONS(.domain_tclass = FI_TC_BULK_DATA), 10);
	expect_dscp(OPTIONS(.domain_tclass = FI_TC_BULK_DATA,
			    .tclass = fi_tc_dscp_set(63)),
		    63);
}

static void an_accepting_end_uses_its_own_tclass(void **state)
{
	require_roce();
	fix_sl("2");
	connect_watched(OPTIONS(.tclass = fi_tc_dscp_set(26)),
			OPTIONS(.tclass = fi_tc_dscp_set(12)));
	assert_int_equal(CLIENT_QP->path.grh.traffic_class, 26 << 2);
	assert_int_equal(SERVER_QP->path.grh.traffic_class, 12 << 2);
	assert_int_equal(CLIENT_QP->path.sl, 2);
}

static const struct bad {
	const char *name, *value, *range;
} bad_values[] = {
	{"FI_OFI_SL_SERVICE_LEVEL", "16", "0 to 15"},
	{"FI_OFI_SL_SERVICE_LEVEL", "abc", "0 to 15"},
	{"FI_OFI_SL_SERVICE_LEVEL", "-1", "0 to 15"},
	{"FI_OFI_SL_SERVICE_LEVEL", "5x", "0 to 15"},
	{"FI_OFI_SL_SERVICE_LEVEL", "4294967301", "0 to 15"},
	{"FI_OFI_SL_PATH_SOURCE", "guess", "auto"},
	{"FI_OFI_SL_PATH_SOURCE", "fixed", "FI_OFI_SL_SERVICE_LEVEL"},
	{"FI_OFI_SL_CQ_BATCH", "0", "1 to 256"},
	{"FI_OFI_SL_CQ_BATCH", "257", "1 to 256"},
	{"FI_OFI_SL_RETRY_COUNT", "8", "0 to 7"},
	{"FI_OFI_SL_ACK_TIMEOUT", "32", "0 to 31"},
	{"FI_OFI_SL_RNR_RETRY", "8", "0 to 7"},
	{"FI_OFI_SL_RNR_TIMER", "32", "0 to 31"},
	{"FI_OFI_SL_STATS", "maybe", "yes"},
	{"FI_OFI_SL_RX_POOL", "64", "COUNTxSIZE"},
	{"FI_OFI_SL_RX_POOL", "0x64", "1 to 65536"},
	{"FI_OFI_SL_RX_POOL", "64x0", "COUNTxSIZE"},
	{"FI_OFI_SL_RX_POOL", "2048x1m", "1 GiB"},
};

static void expect_complaint(const struct bad *bad, int ret)
{
	const char *said = capture_stop();

	if (!ret)
		FAIL("%s=%s was accepted", bad->name, bad->value);
	CONTAINS(said, bad->name);
	CONTAINS(said, bad->range);
}

static void a_bad_value_is_refused_with_its_name_and_range(void **state)
{
	struct fi_info *good = node_open(NULL)->info, *info;
	struct fid_fabric *fabric;

	for (size_t i = 0; i < COUNT(bad_values); i++) {
		const struct bad *bad = &bad_values[i];

		set_env(bad->name, bad->value);
		capture_start();
		expect_complaint(bad, fi_getinfo(API_VERSION, NULL, NULL, 0,
						 node_hints(NULL), &info));
		capture_start();
		expect_complaint(bad,
				 fi_fabric(good->fabric_attr, &fabric, NULL));
		set_env(bad->name, NULL);
	}
}

static void a_bad_value_does_not_touch_stock_verbs(void **state)
{
	const struct node_options *stock = OPTIONS(.provider = STOCK);
	struct pair pair;

	set_env("FI_OFI_SL_SERVICE_LEVEL", "abc");
	capture_start();
	pair = pair_open(stock, stock);
	transfer(pair.client, pair.server, 0, 10);
	assert_null(strstr(capture_stop(), "ofi_sl"));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(defaults_match_stock_and_settings_spare_it),
		TEST(a_fixed_sl_reaches_both_qps),
		TEST(each_end_uses_its_own_sl),
		TEST(a_stock_server_learns_the_sl_from_the_request),
		TEST(on_roce_an_sl_needs_no_source),
		TEST(on_roce_an_sl_above_7_is_refused),
		TEST(retries_and_timers_reach_the_qps),
		TEST(without_rnr_retries_a_send_to_no_receive_fails),
		TEST(tclass_becomes_the_traffic_class),
		TEST(the_endpoint_tclass_overrides_that_of_the_domain),
		TEST(an_accepting_end_uses_its_own_tclass),
		TEST(a_bad_value_is_refused_with_its_name_and_range),
		TEST(a_bad_value_does_not_touch_stock_verbs),
	};

	return RUN_TESTS(tests, argc, argv);
}
