/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded into fi_sl, this sets up the simulated adapter as the words in
 * SL_SCENE say. Without "root", umad is out of reach.
 */
#include <stdlib.h>
#include <string.h>

#include "sim.h"

static bool has(const char *word)
{
	const char *scene = getenv("SL_SCENE");

	return scene && strstr(scene, word);
}

static int one_sl(int from, int to, const struct ibv_path_record *asked)
{
	return 0;
}

static __attribute__((constructor)) void set_scene(void)
{
	sim_setup(&(struct sim_config){.unprivileged = !has("root")});
	sim_set_sa(&(struct sim_sa){
		.frozen = has("frozen-sa"),
		.sl = has("one-level") ? one_sl : NULL,
	});
	if (has("link-down"))
		sim_set_link(0, 1, false);
	if (has("bad-cable")) {
		sim_set_counter(0, 1, "link_downed", 1);
		sim_set_counter(0, 1, "port_rcv_errors", 125);
	}
	if (has("huge-count"))
		sim_set_counter(0, 1, "port_rcv_errors", UINT64_MAX - 1);
}
