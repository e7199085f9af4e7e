/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A peer whose LID changes, which raises no event at the other hosts. */
#include "support/paths.h"
#include "support/failures.h"

static void the_connection_after_a_failed_one_reaches_the_new_lid(void **state)
{
	struct pair pair;

	use_source(state);
	pair = hosts_pair(NULL, NULL);
	let_answers_age();
	sim_set_lid(1, 1, sim_lid(1, 1) + 100);
	capture_start();
	connect_start(pair.client, pair.server);
	event_expect(pair.client, EVENT_ERROR);
	capture_stop();
	connect_nodes(pair.client, pair.server);
	transfer(pair.client, pair.server, 0, 1);
	RETURNS(sim_flow(0, 1).last.dlid, sim_lid(1, 1));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EACH_SOURCE(
			the_connection_after_a_failed_one_reaches_the_new_lid),
	};

	return RUN_TESTS(tests, argc, argv);
}
