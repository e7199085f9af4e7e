/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The provider knows the devices that need special handling. */
#include "support/hosts.h"

static uint64_t device_cqs_after_many_connections(uint32_t vendor)
{
	struct node *a, *b;

	sim_set_vendor(0, vendor);
	a = host_open(0, NULL);
	b = host_open(1, NULL);
	for (int i = 0; i < 8; i++)
		pair_add(a, b);
	return stats_of(&a->domain->fid).cq_device_cqs;
}

static void broadcom_gets_more_cqs_where_others_resize(void **state)
{
	const uint32_t broadcom = 0x14e4;
	uint64_t usual = device_cqs_after_many_connections(0);

	assert_true(device_cqs_after_many_connections(broadcom) > usual);
}

static void a_close_waits_for_a_late_flush(void **state)
{
	struct node *client =
		hosts_pair(OPTIONS(.selective = true), NULL).client;

	send_words(client, 0, 2);
	sim_delay_completions(0, 50);
	close_now(&client->ep->fid);
	expect_canceled(client->tx_cq, 0, 2);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(broadcom_gets_more_cqs_where_others_resize),
		SIM_TEST(a_close_waits_for_a_late_flush),
	};

	return RUN_TESTS(tests, argc, argv);
}
