/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A user without privileges. */
#include "support/paths.h"

static void the_default_source_needs_no_permission(void **state)
{
	struct pair pair = hosts_pair(NULL, NULL);

	transfer(pair.client, pair.server, 0, 1);
	EXPECT_SA_SL(0, 1);
	EXPECT_SA_SL(1, 0);
}

static void a_source_names_the_permission_that_it_lacks(void **state)
{
	struct node *client;
	struct fi_info *info;
	const char *message;
	int ret;

	use_source(state);
	client = host_open(0, NULL);
	info = info_towards(client, host_open(1, NULL));
	capture_start();
	ret = fi_connect(node_endpoint(client, info), info->dest_addr, NULL, 0);
	if (!ret)
		ret = -event_expect(client, EVENT_ERROR)->error.err;
	message = capture_stop();
	RETURNS(ret, -FI_EACCES);
	CONTAINS(message, strcmp(*state, "qp") ? "/dev/infiniband/umad*"
					       : "CAP_NET_RAW");
	CONTAINS(message, "the cm source needs none");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(the_default_source_needs_no_permission),
		TEST_WITH(a_source_names_the_permission_that_it_lacks, "umad",
			  "umad"),
		TEST_WITH(a_source_names_the_permission_that_it_lacks, "qp",
			  "qp"),
	};

	sim_setup(&(struct sim_config){.unprivileged = true});
	return RUN_TESTS(tests, argc, argv);
}
