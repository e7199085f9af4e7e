/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Removes a link of the torus under a running RDM all-to-all. It prints:
 *
 *   reroute  quiet  MOVES    while nothing changed, and every path was renewed
 *   reroute  old    VERDICT  on the earlier SLs, under the new routing
 *   reroute  new    VERDICT  on the SLs to which the connections have moved
 */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reroute.h"
#include "traffic.h"
#include "verdict.h"

static void run_rounds_for(int ms)
{
	int64_t end = now_ms() + ms;

	while (now_ms() < end) {
		all_to_all_again();
		usleep(20000);
	}
}

/* A port event stands in for the cache age, which is too long to wait for. */
static void renew_paths_under_traffic(void)
{
	uint64_t pairs = (uint64_t) sim_hosts() * (sim_hosts() - 1), before = 0;

	sim_clear_sa_counts();
	for (int host = 0; host < sim_hosts(); host++)
		sim_raise_port_event(host, 1, IBV_EVENT_CLIENT_REREGISTER);
	WAIT_WHILE(before < pairs || before != sim_sa_counts().queries ||
		   sim_sa_counts().in_flight) {
		before = sim_sa_counts().queries;
		run_rounds_for(300);
	}
}

static void remove_link_under_traffic(void)
{
	const char *argv[] = {"sh", "-c",
			      "unset LD_LIBRARY_PATH; "
			      "\"$SL_FABRIC_CTL\" console 'Unlink "
			      "\"S1_1_0\"[2]' >/dev/null && "
			      "\"$SL_FABRIC_CTL\" sweep",
			      NULL};
	int status = -1;
	pid_t pid;

	OK(posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *) argv,
			environ));
	WAIT_WHILE(!waitpid(pid, &status, WNOHANG))
		run_rounds_for(1);
	OK(status);
}

static uint64_t count_moves(void)
{
	uint64_t moves = 0;

	for (struct node *node = nodes; node; node = node->next)
		moves += stats_of(&node->ep->fid).rdm_moves;
	return moves;
}

static const struct levels *levels_of_a_round(void)
{
	sim_clear_flows();
	all_to_all_again();
	return levels_in_use();
}

int reroute(void)
{
	const struct levels *old, *new;

	all_to_all(LAYERED, FI_EP_RDM);
	renew_paths_under_traffic();
	printf("reroute\tquiet\t%llu\n", (unsigned long long) count_moves());

	old = levels_of_a_round();
	remove_link_under_traffic();
	renew_paths_under_traffic();
	WAIT_WHILE(count_wrong(new = levels_of_a_round()))
		run_rounds_for(300);
	print_verdict("reroute", "old", old);
	print_verdict("reroute", "new", new);
	return sim_test_end(NULL) != 0;
}
