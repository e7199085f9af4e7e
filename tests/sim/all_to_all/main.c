/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * usage: all_to_all [TRAFFIC...]
 *        all_to_all reroute
 *
 * Runs inside tests/beds/fabric/run and tests/beds/sim/run. For each kind of
 * traffic (msg, dgram, rdm, or all), on stock verbs and on ofi_sl with each SA
 * source, it prints a line:
 *
 *   TRAFFIC  stock|cm|umad|qp  PAIRS  PAIRS-ON-A-WRONG-SL  loop|none
 *
 * reroute.c describes the second form.
 */
#include <stdio.h>

#include "reroute.h"
#include "traffic.h"
#include "verdict.h"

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

static void measure(const struct traffic *kind, const char *source)
{
	set_env("FI_OFI_SL_PATH_SOURCE", source);
	all_to_all(source ? LAYERED : kind->stock, kind->type);
	print_verdict(kind->name, source ? source : "stock", levels_in_use());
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

	if (argc == 2 && !strcmp(argv[1], "reroute"))
		return reroute();
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < COUNT(sources); j++)
			measure(argc > 1 ? kind_named(argv[1 + i]) : &kinds[i],
				sources[j]);
	}
	return 0;
}
