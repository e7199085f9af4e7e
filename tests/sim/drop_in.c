/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_HOOK=sl: who serves a program that asks for stock. */
#include <poll.h>

#include "support/e2e.h"

#define STOCK_RDM_NODE(...)                                                    \
	OPTIONS(.provider = STOCK_RDM, .type = FI_EP_RDM, __VA_ARGS__)
#define STOCK_NODE(...) OPTIONS(.provider = STOCK, __VA_ARGS__)

static bool is_ours(struct node *node)
{
	struct fi_sl_stats stats;

	return !fi_sl_get_stats(&node->domain->fid, &stats);
}

static void serve_all_types(void)
{
	set_env("FI_OFI_SL_HOOK_ENDPOINTS", "all");
}

static void use_level_5(void)
{
	set_env("FI_OFI_SL_PATH_SOURCE", "fixed");
	set_env("FI_OFI_SL_SERVICE_LEVEL", "5");
}

static int open_domain(struct node *node)
{
	int ret = fi_domain(node->fabric, node->info, &node->domain, node);

	if (!ret)
		own(&node->domain->fid);
	return ret;
}

static void rdm_runs_on_the_engine_under_stocks_name(void **state)
{
	const struct node_options *options = STOCK_RDM_NODE(.words = RDM_WORDS);
	struct fi_sl_stats stats;
	struct pair pair;

	use_level_5();
	pair = pair_open(options, options);
	transfer_by_every_protocol(pair.client, pair.server);
	stats = stats_of(&pair.client->domain->fid);
	RETURNS(stats.rdm_native, 1);
	RETURNS(stats.path_levels, 1 << 5);
}

static void a_program_that_names_no_provider_gets_the_engine(void **state)
{
	struct node *node = node_open_fabric(STOCK_RDM_NODE());
	struct fi_info *hints = node_hints(STOCK_RDM_NODE());
	struct fid_fabric *fabric;

	free(hints->fabric_attr->prov_name);
	hints->fabric_attr->prov_name = NULL;
	OK(fi_getinfo(API_VERSION, test_address(), NULL, FI_SOURCE, hints,
		      &node->info));
	own_info(node->info);
	assert_string_equal(node->info->fabric_attr->prov_name, STOCK_RDM);
	OK(fi_fabric(node->info->fabric_attr, &fabric, NULL));
	own(&fabric->fid);
	node->fabric = fabric;
	OK(open_domain(node));
	REQUIRE(is_ours(node));
}

static void what_the_engine_lacks_is_stacked_on_ofi_sl(void **state)
{
	const struct node_options *options =
		STOCK_RDM_NODE(.caps = FI_MSG | FI_TAGGED | FI_COLLECTIVE);
	struct pair pair;

	use_level_5();
	pair = pair_open(options, options);
	transfer_tagged(pair.client, pair.server, 100);
	RETURNS(stats_of(&pair.client->domain->fid).rdm_stacked, 1);
	RETURNS(stats_of(&pair.client->domain->fid).path_levels, 1 << 5);
}

/* MPICH asks for all that rxm 2 lists, which has FI_PEER and FI_AV_USER_ID. */
static void capabilities_that_rxm_lists_unasked_keep_the_engine(void **state)
{
	struct node *node = node_open_fabric(STOCK_RDM_NODE());

	node->info->caps |= 1ULL << 43 | 1ULL << 41;
	node_open_domain(node);
	node_endpoint(node, node->info);
	RETURNS(stats_of(&node->domain->fid).rdm_native, 1);
}

static void verbs_is_served_only_with_the_setting(void **state)
{
	const struct node_options *options =
		STOCK_NODE(.type = (uintptr_t) *state);
	struct pair pair;

	use_level_5();
	REQUIRE(!is_ours(node_open(options)));
	serve_all_types();
	pair = pair_open(options, options);
	transfer(pair.client, pair.server, 0, 10);
	RETURNS(stats_of(&pair.client->domain->fid).path_levels, 1 << 5);
}

static void a_request_has_stocks_name(void **state)
{
	struct node *client, *server;
	struct fi_info *request;

	serve_all_types();
	client = node_open(STOCK_NODE());
	server = node_open(STOCK_NODE());
	connect_start(client, server);
	request = event_expect(server, FI_CONNREQ)->info;
	assert_string_equal(request->fabric_attr->prov_name, STOCK);
	RETURNS(request->fabric_attr->prov_version,
		server->info->fabric_attr->prov_version);
	OK(fi_reject(server->pep, request->handle, NULL, 0));
	RETURNS(event_expect(client, EVENT_ERROR)->error.err, FI_ECONNREFUSED);
}

/* Opens a domain, but no endpoint, since that would open a socket for tcp. */
static struct node *open_domain_of(const char *provider)
{
	struct fi_info *hints = own_info(fi_allocinfo());
	struct node *node = scratch(sizeof(*node));

	hints->mode = FI_CONTEXT | FI_MSG_PREFIX;
	hints->domain_attr->mr_mode = node_hints(NULL)->domain_attr->mr_mode;
	hints->fabric_attr->prov_name = strdup(provider);
	OK(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &node->info));
	own_info(node->info);
	OK(fi_fabric(node->info->fabric_attr, &node->fabric, NULL));
	own(&node->fabric->fid);
	OK(open_domain(node));
	return node;
}

static void other_providers_are_untouched(void **state)
{
	serve_all_types();
	node_open(STOCK_NODE());
	/* With this setting, any domain that reached ofi_sl would fail. */
	set_env("FI_OFI_SL_CQ_BATCH", "none");
	REQUIRE(!is_ours(open_domain_of(*state)));
}

static void rxd_stays_on_stock_with_a_warning(void **state)
{
	serve_all_types();
	set_env("FI_OFI_SL_STATS", "1");
	capture_start();
	close_now(&open_domain_of("verbs;ofi_rxd")->domain->fid);
	/*
	 * The verbs domain below it would print its statistics if it were ours.
	 */
	REQUIRE(!capture_has("stats"));
	CONTAINS(capture_stop(), "has chosen verbs;ofi_rxd");
}

static void ofi_sl_by_its_own_name_is_as_without_the_hook(void **state)
{
	const struct node_options *options = OPTIONS(.type = FI_EP_RDM);
	struct pair pair;

	serve_all_types();
	set_env("FI_OFI_SL_RDM", *state);
	pair = pair_open(options, options);
	transfer_tagged(pair.client, pair.server, 100);
	REQUIRE(is_ours(pair.client));
}

/* The simulated adapter has no GPU memory, but verbs' domain does not check. */
static struct node *open_fabric_for_gpu_memory(void)
{
	struct node *node = node_open_fabric(STOCK_NODE());

	node->info->caps |= FI_HMEM;
	return node;
}

/* No other test here may fall back for FI_HMEM, as it is warned of once. */
static void gpu_memory_goes_to_stock_with_one_warning(void **state)
{
	struct node *ours, *stock;
	const char *said;

	serve_all_types();
	capture_start();
	for (int i = 0; i < 2; i++) {
		stock = open_fabric_for_gpu_memory();
		node_open_domain(stock);
		REQUIRE(!is_ours(stock));
	}
	said = capture_stop();
	CONTAINS(said, "leaves sim000 to stock");
	CONTAINS(said, "FI_HMEM_DISABLE_P2P=1");
	REQUIRE(!strstr(strstr(said, "leaves") + 1, "leaves"));

	/* The EQ that was opened before the domain works for stock too. */
	ours = node_open(STOCK_NODE());
	stock->info->caps &= ~FI_HMEM;
	connect_nodes(stock, ours);
	transfer(stock, ours, 0, 10);
}

static void a_setting_fails_what_would_go_to_stock(void **state)
{
	struct node *node = node_open_fabric(STOCK_RDM_NODE());

	set_env("FI_OFI_SL_HOOK_FALLBACK", "0");
	if (!strcmp(*state, "XRC")) {
		free(node->info->domain_attr->name);
		node->info->domain_attr->name = strdup("sim000-xrc");
	} else {
		node->info->caps |= FI_HMEM;
	}
	capture_start();
	RETURNS(open_domain(node), -FI_EOPNOTSUPP);
	CONTAINS(capture_stop(), *state);
}

static void a_bad_setting_fails_the_domain_and_is_named(void **state)
{
	struct node *node;

	set_env("FI_OFI_SL_HOOK_ENDPOINTS", "msg");
	node = node_open_fabric(*state);
	capture_start();
	RETURNS(open_domain(node), -FI_EINVAL);
	CONTAINS(capture_stop(), "HOOK_ENDPOINTS=\"msg\" is not valid");
}

static void a_missing_path_file_does_not_fall_back(void **state)
{
	struct node *node = node_open_fabric(STOCK_RDM_NODE());

	set_env("FI_OFI_SL_PATH_SOURCE", "file");
	set_env("FI_OFI_SL_PATH_FILE", "/nonexistent/paths");
	capture_start();
	REQUIRE(open_domain(node) < 0);
	CONTAINS(capture_stop(), "/nonexistent/paths");
}

static void an_eq_wakes_for_the_events_of_either_side(void **state)
{
	struct node *node = node_open_fabric(STOCK_RDM_NODE());
	struct fi_av_attr attr = {.flags = FI_EVENT};
	struct pollfd wait = {.events = POLLIN};
	struct fi_eq_entry entry = {0};
	struct fid *eq = &node->eq->fid;
	uint32_t type;

	OK(fi_control(eq, FI_GETWAIT, &wait.fd));
	OK(open_domain(node));
	OK(fi_av_open(node->domain, &attr, &node->av, NULL));
	own(&node->av->fid);
	OK(fi_av_bind(node->av, eq, 0));
	RETURNS(fi_close(eq), -FI_EBUSY);

	for (int is_ours = 0; is_ours < 2; is_ours++) {
		OK(fi_trywait(node->fabric, &eq, 1));
		RETURNS(poll(&wait, 1, 0), 0);
		if (is_ours)
			OK(fi_av_insertsvc(node->av, test_address(), "7", NULL,
					   0, NULL));
		else
			RETURNS(fi_eq_write(node->eq, FI_NOTIFY, &entry,
					    sizeof(entry), 0),
				sizeof(entry));
		RETURNS(poll(&wait, 1, 0), 1);
		RETURNS(fi_trywait(node->fabric, &eq, 1), -FI_EAGAIN);
		RETURNS(fi_eq_sread(node->eq, &type, &entry, sizeof(entry), -1,
				    0),
			sizeof(entry));
		RETURNS(type, is_ours ? FI_AV_COMPLETE : FI_NOTIFY);
		RETURNS(fi_eq_sread(node->eq, &type, &entry, sizeof(entry), 1,
				    0),
			-FI_EAGAIN);
	}
}

static void a_wait_set_may_be_opened_before_the_domain(void **state)
{
	struct fi_wait_attr set_attr = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_MSG,
				     .wait_obj = FI_WAIT_SET};
	struct fid_cq *cq;
	struct node *node;

	set_env("FI_OFI_SL_RDM", *state);
	node = node_open_fabric(STOCK_RDM_NODE());
	OK(fi_wait_open(node->fabric, &set_attr, &cq_attr.wait_set));
	own(&cq_attr.wait_set->fid);
	OK(open_domain(node));
	OK(fi_cq_open(node->domain, &cq_attr, &cq, NULL));
	own(&cq->fid);
	RETURNS(fi_wait(cq_attr.wait_set, 0), -FI_ETIMEDOUT);
}

/* rxm would take the engine's wait set for one of its own. */
static void rxm_is_refused_beside_the_engines_wait_set(void **state)
{
	struct node *node = node_open_fabric(STOCK_RDM_NODE());
	struct fi_wait_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
	struct fid_wait *set;

	OK(fi_wait_open(node->fabric, &attr, &set));
	own(&set->fid);
	node->info->caps |= FI_COLLECTIVE;
	capture_start();
	RETURNS(open_domain(node), -FI_EOPNOTSUPP);
	CONTAINS(capture_stop(), "before the fabric's wait sets");
}

static void a_fabric_closes_only_after_its_domain(void **state)
{
	struct node *node = node_open(STOCK_RDM_NODE());

	close_now(&node->eq->fid);
	node->eq = NULL;
	RETURNS(fi_close(&node->fabric->fid), -FI_EBUSY);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(rdm_runs_on_the_engine_under_stocks_name),
		TEST(a_program_that_names_no_provider_gets_the_engine),
		TEST(what_the_engine_lacks_is_stacked_on_ofi_sl),
		TEST(capabilities_that_rxm_lists_unasked_keep_the_engine),
		TEST_WITH(verbs_is_served_only_with_the_setting, "MSG",
			  FI_EP_MSG),
		TEST_WITH(verbs_is_served_only_with_the_setting, "DGRAM",
			  FI_EP_DGRAM),
		TEST(a_request_has_stocks_name),
		TEST_WITH(other_providers_are_untouched, "tcp", "tcp"),
		TEST_WITH(other_providers_are_untouched, "rxm on tcp",
			  "tcp;ofi_rxm"),
		TEST(rxd_stays_on_stock_with_a_warning),
		TEST_WITH(other_providers_are_untouched, "shm", "shm"),
		TEST_WITH(ofi_sl_by_its_own_name_is_as_without_the_hook,
			  "engine", "native"),
		TEST_WITH(ofi_sl_by_its_own_name_is_as_without_the_hook,
			  "stacked", "rxm"),
		TEST(gpu_memory_goes_to_stock_with_one_warning),
		TEST_WITH(a_setting_fails_what_would_go_to_stock, "FI_HMEM",
			  "FI_HMEM"),
		TEST_WITH(a_setting_fails_what_would_go_to_stock, "XRC", "XRC"),
		TEST_WITH(a_bad_setting_fails_the_domain_and_is_named, "RDM",
			  STOCK_RDM_NODE()),
		TEST_WITH(a_bad_setting_fails_the_domain_and_is_named, "MSG",
			  STOCK_NODE()),
		TEST(a_missing_path_file_does_not_fall_back),
		TEST(an_eq_wakes_for_the_events_of_either_side),
		TEST_WITH(a_wait_set_may_be_opened_before_the_domain, "engine",
			  "native"),
		TEST_WITH(a_wait_set_may_be_opened_before_the_domain, "stacked",
			  "rxm"),
		TEST(rxm_is_refused_beside_the_engines_wait_set),
		TEST(a_fabric_closes_only_after_its_domain),
	};

	/* libfabric reads this once, in its first call. */
	setenv("FI_HOOK", "sl", 1);
	return RUN_TESTS(tests, argc, argv);
}
