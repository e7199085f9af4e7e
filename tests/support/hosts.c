/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "hosts.h"

int sim_test_end(void **state)
{
	int ret;

	for (int call = 0; call < SIM_CALL_KINDS; call++)
		sim_fail_call(call, 0, 0);
	sim_set_sa(&(struct sim_sa){0});
	for (int host = 0; host < sim_hosts(); host++) {
		sim_fail_completion(host, SIM_SEND_QUEUE, 0, 0);
		sim_fail_completion(host, SIM_RECV_QUEUE, 0, 0);
		sim_lose_acknowledgements(host, 0, 0);
		sim_hold_completions(host, false);
		sim_delay_completions(host, 0);
		sim_hold_sends(host, false);
		sim_set_link(host, 1, true);
		sim_set_vendor(host, 0);
	}
	ret = test_end(state);
	sim_clear_flows();
	sim_clear_sa_counts();
	return ret;
}

struct node *host_open(int host, const struct node_options *options)
{
	struct node_options placed = {0};

	if (options)
		placed = *options;
	placed.address = sim_address(host, 1);
	return node_open(&placed);
}

struct pair hosts_pair(const struct node_options *client,
		       const struct node_options *server)
{
	struct pair pair;

	pair.client = host_open(0, client);
	pair.server = host_open(1, server);
	if (pair.client->av)
		node_introduce(pair.client, pair.server);
	else
		connect_nodes(pair.client, pair.server);
	return pair;
}
