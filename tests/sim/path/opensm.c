/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Faults of a real subnet manager. Runs on the fabric bed, under lash. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/star.h"

static void control(const char *action, const char *argument)
{
	const char *argv[] = {"env",
			      "-u",
			      "LD_LIBRARY_PATH",
			      getenv("SL_FABRIC_CTL"),
			      action,
			      argument,
			      NULL};
	int status;
	pid_t pid;

	REQUIRE(argv[3]);
	OK(posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *) argv,
			environ));
	RETURNS(waitpid(pid, &status, 0), pid);
	RETURNS(status, 0);
}

static void expect_opensms_sls(struct star *star)
{
	for (int to = 1; to < star->hosts; to++)
		RETURNS(star_send(star, to).sl, sim_sa_sl(0, to));
}

static long insert(void *star)
{
	return star_insert(star);
}

static void lookups_end_right_across_an_sm_restart(void **state)
{
	struct thread *thread;
	struct star *star;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "30s");
	star = star_open(sim_hosts());
	control("stop", NULL);
	thread = thread_start(insert, star);
	WAIT_UNTIL(sim_sa_counts().queries >= (uint64_t) star->hosts - 1);
	control("start", "lash");
	RETURNS(thread_result(thread), star->hosts - 1);
	expect_opensms_sls(star);
}

static void a_frozen_opensm_fails_a_lookup_with_its_cause(void **state)
{
	const char *message;
	struct star *star;
	int inserted;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "100ms");
	star = star_open(2);
	control("freeze", NULL);
	capture_start();
	inserted = star_insert(star);
	message = capture_stop();
	control("thaw", NULL);
	RETURNS(inserted, 0);
	CONTAINS(message, destination(1, *state));
	CONTAINS(message, "did not answer");
}

static void datagrams_follow_a_change_of_routing(void **state)
{
	int old[SIM_MAX_HOSTS] = {0}, changed = 0;
	struct star *star;

	use_source(state);
	control("restart", "torus-2QoS");
	star = star_open(sim_hosts());
	RETURNS(star_insert(star), star->hosts - 1);
	for (int to = 1; to < star->hosts; to++)
		old[to] = star_send(star, to).sl;

	control("restart", "lash");
	/* A new SM causes this event, but ibsim passes none on. */
	sim_raise_port_event(0, 1, IBV_EVENT_CLIENT_REREGISTER);
	for (int to = 1; to < star->hosts; to++) {
		int sl = sim_sa_sl(0, to);

		WAIT_UNTIL(star_send(star, to).sl == sl);
		changed += sl != old[to];
	}
	REQUIRE(changed > 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EACH_SOURCE(lookups_end_right_across_an_sm_restart),
		EACH_SOURCE(a_frozen_opensm_fails_a_lookup_with_its_cause),
		EACH_SOURCE(datagrams_follow_a_change_of_routing),
	};

	return RUN_TESTS(tests, argc, argv);
}
