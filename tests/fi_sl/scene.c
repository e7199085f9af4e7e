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

/* Every port gets these two entries in its partition table. */
static void set_pkeys(uint16_t first, uint16_t second)
{
	for (int host = 0; host < sim_hosts(); host++) {
		for (int port = 1; port <= SIM_MAX_PORTS; port++) {
			sim_set_pkey(host, port, 0, first);
			sim_set_pkey(host, port, 1, second);
		}
	}
}

static __attribute__((constructor)) void set_scene(void)
{
	sim_setup(&(struct sim_config){.unprivileged = !has("root")});
	sim_set_sa(&(struct sim_sa){
		.frozen = has("frozen-sa"),
		.stopped = has("stopped-sa"),
		.sl = has("one-level") ? one_sl : NULL,
	});
	/* IPoIB is in the partition of the first entry. */
	if (has("limited-default"))
		set_pkeys(0x8005, 0x7fff);
	if (has("limited-only"))
		set_pkeys(0x7fff, 0);
	if (has("link-down"))
		sim_set_link(0, 1, false);
	if (has("bad-cable")) {
		sim_set_counter(0, 1, "link_downed", 1);
		sim_set_counter(0, 1, "port_rcv_errors", 125);
	}
	if (has("huge-count"))
		sim_set_counter(0, 1, "port_rcv_errors", UINT64_MAX - 1);
}
