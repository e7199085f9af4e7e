/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Checks that FI_PROVIDER and FI_HOOK give a program ofi_sl first. libfabric
 * lists its providers in an order of its own, whatever FI_PROVIDER's is: a
 * plug-in with a new name comes last, and the hook has the place of rxm.
 */
#include <stdio.h>

#include "check.h"
#include "library.h"

#define FIX_NAME "Run: export FI_PROVIDER=\"" CLI_PROVIDER "\""

/* These reach other hosts, as shm does not, and come before rxm over verbs. */
static const char *const before_rxm[] = {
	"efa", "psm2", "opx", "cxi", "psm3", "ucx", "mlx", NULL,
};

/* These come after that, but before "verbs;ofi_sl". */
static const char *const before_plugins[] = {
	"tcp",	   "tcp;ofi_rxm",   "net",	   "net;ofi_rxm",
	"sockets", "udp",	    "udp;ofi_rxd", "verbs;ofi_rxm",
	"verbs",   "verbs;ofi_rxd", NULL,
};

/* Returns the first of @names that is in @filter, or NULL. */
static const char *filter_find(const char *filter, const char *const *names)
{
	while (*names && !cli_list_has(filter, ",", *names))
		names++;
	return *names;
}

static bool filter_allows_stock(const char *filter)
{
	bool excludes = filter && *filter == '^';

	if (!filter)
		return true;
	filter += excludes;
	if (cli_list_has(filter, ",", "verbs") ||
	    cli_list_has(filter, ",", CLI_STOCK_PROVIDER))
		return !excludes;
	return excludes && !cli_list_has(filter, ",", "ofi_rxm");
}

static void check_first(struct cli_check_run *run, const char *described,
			const char *rival, bool by_hook)
{
	if (!rival)
		cli_check_record(
			run, CLI_CHECK_SELECTED, CLI_PASSED, NULL, "%s%s",
			described,
			by_hook ? ", and the hook serves " CLI_STOCK_PROVIDER
				: "");
	else
		cli_check_record(
			run, CLI_CHECK_SELECTED, CLI_WARNING,
			by_hook ? "Take that provider out of FI_PROVIDER."
				: FIX_NAME
				". To keep tcp as a second choice, "
				"set FI_HOOK=sl and FI_PROVIDER=verbs,tcp,shm.",
			"%s, but libfabric lists %s before ofi_sl whatever the "
			"order there, so a program that takes the first, as "
			"MPICH does, runs over %s",
			described, rival, rival);
}

void cli_check_selected(struct cli_check_run *run)
{
	const char *filter = cli_conf_getenv(&run->conf, "FI_PROVIDER");
	const char *named = filter && *filter != '^' ? filter : NULL;
	const char *rival = filter_find(named, before_rxm);
	struct cli_text described = {"FI_PROVIDER is not set"};

	if (filter)
		snprintf(described.text, sizeof(described.text),
			 "FI_PROVIDER is \"%.256s\"%s", filter,
			 cli_conf_decides(&run->conf, "FI_PROVIDER")
				 ? " in libfabric.conf"
				 : "");

	if (run->uses_hook && filter_allows_stock(filter))
		check_first(run, described.text, rival, true);
	else if (cli_libfabric_is_intels())
		cli_check_record(run, CLI_CHECK_SELECTED, CLI_WARNING,
				 CLI_FIX_ENV,
				 "%s, but Intel's libfabric gives ofi_sl only "
				 "with FI_HOOK=sl and FI_PROVIDER=verbs",
				 described.text);
	else if (cli_list_has(named, ",", CLI_PROVIDER))
		check_first(run, described.text,
			    rival ? rival : filter_find(named, before_plugins),
			    false);
	else
		cli_check_record(run, CLI_CHECK_SELECTED, CLI_WARNING, FIX_NAME,
				 "%s, which does not select ofi_sl%s",
				 described.text,
				 filter ? ""
					: ", so only a program that asks for "
					  "it by name gets it");
}
