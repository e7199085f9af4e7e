/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Nodes of the end-to-end support library, on chosen simulated hosts. */
#ifndef SIM_HOSTS_H
#define SIM_HOSTS_H

#include "beds/sim/sim.h"
#include "e2e.h"

/*
 * The teardown of a test that changes the simulation: it disarms every fault
 * and brings the links up, closes the test's objects, and clears the records.
 */
int sim_test_end(void **state);

#define SIM_TEST(function) cmocka_unit_test_teardown(function, sim_test_end)
#define SIM_TEST_WITH(function, label, param)                                  \
	{                                                                      \
#function " (" label ")", function, NULL, sim_test_end,        \
			(void *) (param)                                       \
	}

/* A node on the host's first port. */
struct node *host_open(int host, const struct node_options *options);

/* Like pair_open(), with the client on host 0 and the server on host 1. */
struct pair hosts_pair(const struct node_options *client,
		       const struct node_options *server);

#endif /* SIM_HOSTS_H */
