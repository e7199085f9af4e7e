/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * usage: all_to_all [TRAFFIC...]
 *
 * Runs inside tests/beds/fabric/run and tests/beds/sim/run. For each kind of
 * traffic (msg, dgram, rdm, or all), on stock verbs and on ofi_sl with each SA
 * source, it prints a line:
 *
 *   TRAFFIC  stock|cm|umad|qp  PAIRS  PAIRS-ON-A-WRONG-SL  loop|none
 */
#include <stdio.h>
#include <sys/wait.h>

#include "traffic.h"

static const struct traffic {
	const char *name;
	enum fi_ep_type type;
	const char *stock;
} kinds[] = {
	{"msg", FI_EP_MSG, STOCK},
	{"dgram", FI_EP_DGRAM, STOCK},
	{"rdm", FI_EP_RDM, STOCK ";ofi_rxm"},
};

static const char *const sources[] = {NULL, "cm", "umad", "qp"};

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

static bool is_wrong(struct hop hop)
{
	return sim_flow(hop.from, hop.to).sls & ~sim_sa_sls(hop.from, hop.to);
}

/*
 * An SL is right if the SA gives it for that pair. dfsssp picks among several
 * at random, so ask again until a whole round brings no new answer.
 */
static int count_wrong(void)
{
	bool learned;
	int wrong;

	do {
		learned = false;
		wrong = 0;
		for (struct hop hop = {0}; advance(&hop);) {
			uint16_t known = sim_sa_sls(hop.from, hop.to);

			if (!is_wrong(hop))
				continue;
			REQUIRE(sim_sa_sl(hop.from, hop.to) >= 0);
			learned |= sim_sa_sls(hop.from, hop.to) != known;
			wrong += is_wrong(hop);
		}
	} while (learned);
	return wrong;
}

static const char *check_credit_loops(void)
{
	/* NOLINTNEXTLINE(cert-env33-c): the shell finds the script. */
	FILE *check = popen("\"$SL_FABRIC_CTL\" credit-loops >/dev/null", "we");
	int status;

	REQUIRE(check);
	for (struct hop hop = {0}; advance(&hop);) {
		uint16_t sls = sim_flow(hop.from, hop.to).sls;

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

static void measure(const struct traffic *kind, const char *source)
{
	int pairs = 0;

	set_env("FI_OFI_SL_PATH_SOURCE", source);
	all_to_all(source ? LAYERED : kind->stock, kind->type);
	for (struct hop hop = {0}; advance(&hop);)
		pairs += sim_flow(hop.from, hop.to).messages > 0;
	printf("%s\t%s\t%d\t%d\t%s\n", kind->name, source ? source : "stock",
	       pairs, count_wrong(), check_credit_loops());
	fflush(stdout);
	OK(sim_test_end(NULL));
}

static const struct traffic *kind_named(const char *name)
{
	for (size_t i = 0; i < COUNT(kinds); i++) {
		if (!strcmp(kinds[i].name, name))
			return &kinds[i];
	}
	FAIL("\"%s\" is not msg, dgram or rdm", name);
}

int main(int argc, char **argv)
{
	size_t count = argc > 1 ? (size_t) argc - 1 : COUNT(kinds);

	if (!getenv("SL_FABRIC"))
		FAIL("run this program inside tests/beds/fabric/run");
	/* Stock verbs asks once, and gives OpenSM two seconds to answer. */
	sim_setup(&(struct sim_config){.slow_routes = true});
	/* rxm's defaults take 2 MiB for each of 1,260 ends of connections. */
	setenv("FI_OFI_RXM_BUFFER_SIZE", "256", 1);
	setenv("FI_OFI_RXM_MSG_RX_SIZE", "16", 1);
	setenv("FI_OFI_RXM_MSG_TX_SIZE", "16", 1);

	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < COUNT(sources); j++)
			measure(argc > 1 ? kind_named(argv[1 + i]) : &kinds[i],
				sources[j]);
	}
	return 0;
}
