/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What fi_getinfo offers, and to whom. */
#include <netdb.h>

#include "support/e2e.h"

static struct fi_info *list_for(struct fi_info *hints, const char *provider)
{
	struct fi_info *list = NULL;
	int ret;

	free(hints->fabric_attr->prov_name);
	hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;
	ret = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &list);
	if (ret == -FI_ENODATA)
		return NULL;
	OK(ret);
	return own_info(list);
}

static bool is_xrc(const struct fi_info *info)
{
	return info->ep_attr->protocol == FI_PROTO_RDMA_CM_IB_XRC;
}

static void only_those_who_name_it_get_it(void **state)
{
	const char *const others[] = {NULL, STOCK, "verbs;ofi_rxm", "^tcp",
				      "verbs;^ofi_sl"};
	struct fi_info *hints = node_hints(NULL);

	hints->ep_attr->type = FI_EP_UNSPEC;
	hints->caps = FI_MSG;
	for (size_t i = 0; i < COUNT(others); i++) {
		struct fi_info *info = list_for(hints, others[i]);

		assert_non_null(info);
		for (; info; info = info->next)
			assert_null(
				strstr(info->fabric_attr->prov_name, "ofi_sl"));
	}
}

static void it_answers_to_both_of_its_names(void **state)
{
	const char *const names[] = {LAYERED, "ofi_sl"};

	for (size_t i = 0; i < COUNT(names); i++) {
		struct fi_info *info = list_for(node_hints(NULL), names[i]);

		assert_non_null(info);
		for (; info; info = info->next)
			assert_string_equal(info->fabric_attr->prov_name,
					    LAYERED);
	}
	assert_null(list_for(node_hints(NULL), "tcp;ofi_sl"));
}

static void it_offers_each_connected_endpoint_of_verbs(void **state)
{
	struct fi_info *ours = list_for(node_hints(NULL), LAYERED);
	struct fi_info *stock = list_for(node_hints(NULL), STOCK);

	assert_non_null(stock);
	for (; stock; stock = stock->next) {
		if (is_xrc(stock))
			continue;
		REQUIRE(ours);
		expect_same_offer(ours, stock);
		ours = ours->next;
	}
	assert_null(ours);
}

static void it_offers_neither_xrc_nor_device_memory(void **state)
{
	struct fi_info *hints = node_hints(OPTIONS(.shared_rx = true));
	struct fi_info *info;

	hints->caps = 0;
	hints->domain_attr->mr_mode |= FI_MR_HMEM;
	info = list_for(hints, LAYERED);
	assert_non_null(info);
	for (; info; info = info->next) {
		assert_false(is_xrc(info));
		assert_false((info->caps | info->tx_attr->caps |
			      info->rx_attr->caps) &
			     FI_HMEM);
	}

	hints->caps = FI_MSG | FI_HMEM;
	assert_null(list_for(hints, LAYERED));
}

static void an_entry_serves_as_hints_for_itself(void **state)
{
	struct fi_info *info = node_open(NULL)->info, *again;

	OK(fi_getinfo(API_VERSION, NULL, NULL, 0, info, &again));
	assert_string_equal(own_info(again)->fabric_attr->prov_name, LAYERED);
	expect_same_offer(again, info);
}

static void a_destination_may_be_given_by_name(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct sockaddr_storage name = node_listen(b);
	char port[NI_MAXSERV];
	struct fi_info *info;

	REQUIRE(!getnameinfo((struct sockaddr *) &name, sizeof(name), NULL, 0,
			     port, sizeof(port), NI_NUMERICSERV));
	OK(fi_getinfo(API_VERSION, test_address(), port, 0, node_hints(NULL),
		      &info));
	node_endpoint(a, own_info(info));
	OK(fi_connect(a->ep, info->dest_addr, NULL, 0));
	connect_finish(a, b);
	transfer(a, b, 0, 1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(only_those_who_name_it_get_it),
		TEST(it_answers_to_both_of_its_names),
		TEST(it_offers_each_connected_endpoint_of_verbs),
		TEST(it_offers_neither_xrc_nor_device_memory),
		TEST(an_entry_serves_as_hints_for_itself),
		TEST(a_destination_may_be_given_by_name),
	};

	return RUN_TESTS(tests, argc, argv);
}
