/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <sys/wait.h>

#include "verdict.h"

struct hop {
	int from, to;
};

/* Steps from {0, 0} through all pairs of different hosts. */
static bool advance(struct hop *hop)
{
	hop->to += 1 + (hop->to + 1 == hop->from);
	if (hop->to >= sim_hosts())
		*hop = (struct hop){hop->from + 1, 0};
	return hop->from < sim_hosts();
}

static bool is_wrong(const struct levels *levels, struct hop hop)
{
	return levels->of[hop.from][hop.to] & ~sim_sa_sls(hop.from, hop.to);
}

/*
 * An SL is right if the SA gives it for that pair. dfsssp picks among several
 * at random, so ask again until a whole round brings no new answer.
 */
int count_wrong(const struct levels *levels)
{
	bool learned;
	int wrong;

	do {
		learned = false;
		wrong = 0;
		for (struct hop hop = {0}; advance(&hop);) {
			uint16_t known = sim_sa_sls(hop.from, hop.to);

			if (!is_wrong(levels, hop))
				continue;
			REQUIRE(sim_sa_sl(hop.from, hop.to) >= 0);
			learned |= sim_sa_sls(hop.from, hop.to) != known;
			wrong += is_wrong(levels, hop);
		}
	} while (learned);
	return wrong;
}

static const char *check_credit_loops(const struct levels *levels)
{
	/* NOLINTNEXTLINE(cert-env33-c): the shell finds the script. */
	FILE *check = popen("\"$SL_FABRIC_CTL\" credit-loops >/dev/null", "we");
	int status;

	REQUIRE(check);
	for (struct hop hop = {0}; advance(&hop);) {
		uint16_t sls = levels->of[hop.from][hop.to];

		for (int sl = 0; sl < 16; sl++) {
			if (sls & 1 << sl)
				fprintf(check, "%u %u %d\n",
					sim_lid(hop.from, 1),
					sim_lid(hop.to, 1), sl);
		}
	}
	status = pclose(check);
	REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) <= 1);
	return WEXITSTATUS(status) ? "loop" : "none";
}

const struct levels *levels_in_use(void)
{
	struct levels *levels = scratch(sizeof(*levels));

	for (struct hop hop = {0}; advance(&hop);) {
		struct sim_flow flow = sim_flow(hop.from, hop.to);

		levels->of[hop.from][hop.to] = flow.sls;
		levels->pairs += flow.messages > 0;
	}
	return levels;
}

void print_verdict(const char *traffic, const char *variant,
		   const struct levels *levels)
{
	printf("%s\t%s\t%d\t%d\t%s\n", traffic, variant, levels->pairs,
	       count_wrong(levels), check_credit_loops(levels));
	fflush(stdout);
}
