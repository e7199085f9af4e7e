/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tests the choice of a source, the file and fixed sources, and the fallback.
 */
#include "rig.h"

#define DATAGRAM .use = SL_PATH_DATAGRAM, .dlid = 2

static void open_file(const char *text, const char *fallback)
{
	RIG_OPEN({"path_source", "file"},
		 {"path_file", file_with(text, strlen(text))},
		 {"fallback_level", fallback});
}

static void expect_refusal(enum sl_link link, const char *cause)
{
	struct sl_reason why;

	RETURNS(sl_resolver_serves(rig.resolver, link, &why), -FI_EINVAL);
	CONTAINS(why.text, cause);
	RETURNS(sl_lookup_status(start(QUERY(2, .link = link))), -FI_EINVAL);
}

static void auto_is_cm_on_infiniband_and_the_kernel_elsewhere(void **state)
{
	struct sl_reason why;

	RIG_OPEN({"path_source", "auto"});
	assert_int_equal(start(QUERY(2))->path.source, SL_PATH_SOURCE_CM);
	RETURNS(sl_resolver_serves(rig.resolver, SL_LINK_ROCE, &why), 0);
	RETURNS(sl_resolver_serves(rig.resolver, SL_LINK_IWARP, &why), 0);
}

static void a_stray_sl_does_not_overrule_the_sa(void **state)
{
	RIG_OPEN({"service_level", "5"});
	expect_refusal(SL_LINK_INFINIBAND, "FI_OFI_SL_PATH_SOURCE=fixed");
	RETURNS(sl_of(start(QUERY(2, .link = SL_LINK_ROCE, DATAGRAM))), 5);
}

static void roce_has_no_sa_to_ask(void **state)
{
	RIG_OPEN({"path_source", "umad"});
	expect_refusal(SL_LINK_ROCE, "RoCE has none");
}

static void roce_has_eight_sls(void **state)
{
	struct sl_lookup *lookup;

	open_file("sgid dgid sl\n* * 8\n", NULL);
	lookup = start(QUERY(2, .link = SL_LINK_ROCE, DATAGRAM));
	RETURNS(sl_lookup_status(lookup), -FI_EINVAL);
	CONTAINS(lookup->why.text, ":2: on RoCE, sl must be from 0 to 7");
}

static void the_settings_go_into_the_query(void **state)
{
	const struct ibv_path_record *asked = record_of(&rig.log[0]);

	RIG_OPEN({"path_source", "umad"}, {"pkey", "0x8005"},
		 {"qos_class", "7"}, {"service_id", "99"});
	start(QUERY(2, .pkey = 0xffff, .qos_class = 1, .service_id = 1));
	RETURNS(be16toh(asked->pkey), 0x8005);
	RETURNS(be16toh(asked->qosclass_sl), 7 << 4);
	RETURNS(be64toh(asked->service_id), 99);
}

static void a_fixed_sl_overrides_that_of_the_kernels_route(void **state)
{
	struct sl_lookup *lookup;

	RIG_OPEN({"path_source", "fixed"}, {"service_level", "9"});
	RETURNS(sl_of(start(QUERY(2, DATAGRAM))), 9);
	RETURNS(sl_of(start(QUERY(2, .use = SL_PATH_ACCEPT))), 9);
	RETURNS(rig.sent, 0);
	lookup = start(QUERY(2, .service_id = 1));
	RETURNS(sl_of(lookup), 9);
	RETURNS(lookup->path.record.mtu, 0x80 | IBV_MTU_2048);
	RETURNS(sl_of(start(QUERY(2, .service_id = 2))), 9);
	RETURNS(rig.sent, 1);
}

static void only_a_row_that_lacks_fields_needs_a_query(void **state)
{
	open_file("sgid dgid sl slid dlid mtu rate pkt_life\n"
		  "fe80::1 fe80::2 5 1 2 4096 16 18\n* fe80::3 6 - - - - -\n",
		  NULL);
	RETURNS(sl_of(start(QUERY(2))), 5);
	RETURNS(rig.sent, 0);
	RETURNS(sl_of(start(QUERY(3))), 6);
	RETURNS(rig.sent, 1);
}

static void a_pair_that_the_file_lacks_gets_no_guess(void **state)
{
	struct sl_lookup *lookup;

	open_file("sgid dgid sl dlid\n* fe80::2 5 8\n", NULL);
	lookup = start(QUERY(3, DATAGRAM));
	RETURNS(sl_lookup_status(lookup), -FI_EHOSTUNREACH);
	CONTAINS(lookup->why.text, "to fe80::3 (file source): /proc/self/fd/");
	lookup = start(QUERY(2, .use = SL_PATH_ACCEPT, .slid = 1, .dlid = 9));
	RETURNS(sl_lookup_status(lookup), -FI_EHOSTUNREACH);
	CONTAINS(lookup->why.text, "the connection is from 1 to 9");
}

static void the_fallback_serves_what_is_not_found_and_warns_once(void **state)
{
	const char *warning;

	open_file("sgid dgid sl\n* fe80::2 5\n", "1");
	capture_start();
	RETURNS(sl_of(start(QUERY(2, DATAGRAM))), 5);
	RETURNS(sl_of(start(QUERY(3, DATAGRAM))), 1);
	RETURNS(sl_of(start(QUERY(4))), 1);
	warning = capture_stop();
	CONTAINS(warning, "to fe80::3");
	CONTAINS(warning, "FI_OFI_SL_FALLBACK_LEVEL=1");
	REQUIRE(!strstr(warning, "fe80::4"));
	RETURNS(rig_counts().fallbacks, 2);
}

static void a_fallback_goes_stale_so_that_the_sa_is_asked_again(void **state)
{
	struct sl_lookup *lookup;

	RIG_OPEN({"fallback_level", "1"}, {"path_timeout", "1s"});
	rig.sa = rig_is_silent;
	capture_start();
	lookup = start(QUERY(2, DATAGRAM));
	rig_advance(1005);
	RETURNS(sl_of(lookup), 1);
	assert_int_equal(lookup->path.source, SL_PATH_SOURCE_FALLBACK);
	rig.sa = rig_answers;
	rig_advance(2000);
	RETURNS(*sl_resolver_epoch(rig.resolver), 1);
	RETURNS(sl_of(start(QUERY(2, DATAGRAM))), 3);
}

static void a_lookup_with_a_fallback_still_ends_within_30_s(void **state)
{
	struct sl_lookup *lookup;

	RIG_OPEN({"path_source", "umad"}, {"fallback_level", "1"});
	rig.sa = rig_is_silent;
	lookup = start(QUERY(2));
	rig_advance(SL_LOOKUP_MAX_MS + 5);
	RETURNS(sl_lookup_status(lookup), -FI_ETIMEDOUT);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(auto_is_cm_on_infiniband_and_the_kernel_elsewhere),
		TEST(a_stray_sl_does_not_overrule_the_sa),
		TEST(roce_has_no_sa_to_ask),
		TEST(roce_has_eight_sls),
		TEST(the_settings_go_into_the_query),
		TEST(a_fixed_sl_overrides_that_of_the_kernels_route),
		TEST(only_a_row_that_lacks_fields_needs_a_query),
		TEST(a_pair_that_the_file_lacks_gets_no_guess),
		TEST(the_fallback_serves_what_is_not_found_and_warns_once),
		TEST(a_fallback_goes_stale_so_that_the_sa_is_asked_again),
		TEST(a_lookup_with_a_fallback_still_ends_within_30_s),
	};

	return RUN_TESTS(tests, argc, argv);
}
