/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What datagram endpoints do only on InfiniBand. */
#include "support/hosts.h"

#define DATAGRAM(...) OPTIONS(.type = FI_EP_DGRAM, __VA_ARGS__)

static void the_source_address_picks_one_of_two_active_ports(void **state)
{
	uint8_t name[DATAGRAM_NAME] = {0};
	struct pair pair;

	memcpy(name, sim_gid(0, 2).raw, sizeof(union ibv_gid));
	pair = hosts_pair(DATAGRAM(.datagram_name = name), DATAGRAM());
	transfer(pair.client, pair.server, 0, 1);
	assert_int_equal(sim_flow(0, 1).last.port, 2);
	assert_int_equal(sim_flow(0, 1).last.slid, sim_lid(0, 2));
	transfer(pair.server, pair.client, 0, 1);
	assert_int_equal(sim_flow(1, 0).last.port, 1);
	assert_int_equal(sim_flow(1, 0).last.dlid, sim_lid(0, 2));
}

/* On a device, a datagram that overflows its buffer fails the whole QP. */
static void a_datagram_above_the_pools_size_does_no_harm(void **state)
{
	struct node *a, *b;
	struct pair pair;

	set_env("FI_OFI_SL_RX_POOL", "8x16");
	pair = hosts_pair(DATAGRAM(), DATAGRAM());
	a = pair.client;
	b = pair.server;
	OK(fi_send(a->ep, a->tx, 8 * WORD, a->desc, a->peer, context(0)));
	expect_entry(a->tx_cq, 0);
	OK(fi_recv(b->ep, b->rx, 20 * WORD, b->desc, FI_ADDR_UNSPEC,
		   context(0)));
	assert_int_equal(expect_entry(b->rx_cq, 0).len,
			 sizeof(struct ibv_grh) + 8 * WORD);
	assert_memory_equal((char *) b->rx + sizeof(struct ibv_grh), a->tx,
			    8 * WORD);
	transfer(a, b, 100, 4);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(the_source_address_picks_one_of_two_active_ports),
		SIM_TEST(a_datagram_above_the_pools_size_does_no_harm),
	};

	return RUN_TESTS(tests, argc, argv);
}
