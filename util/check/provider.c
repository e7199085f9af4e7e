/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that the provider opens a domain, and connects two local endpoints. */
#include <stdlib.h>

#include "check.h"
#include "library.h"
#include "probe.h"

#define CONNECT_MS 10000

/*
 * Intel's libfabric does not list ofi_sl, so there the hook has to serve the
 * endpoints under stock's name.
 */
static bool probe_open_ours(struct cli_check_run *run, struct cli_probe *probe)
{
	bool by_hook = cli_libfabric_is_intels();

	if (by_hook)
		setenv(SL_SETTING_PREFIX "HOOK_ENDPOINTS", "all", 1);
	return !cli_probe_open(probe, by_hook ? "verbs" : CLI_PROVIDER,
			       FI_EP_MSG, run->fabric.port.device,
			       &run->source) &&
	       cli_probe_is_on_ofi_sl(probe);
}

static void check_bound(struct cli_check_run *run, struct cli_probe *probe)
{
	const char *device = run->fabric.port.device;
	struct sl_reason why;

	if (cli_libfabric_is_intels() && !(run->uses_hook && run->has_hook)) {
		cli_check_record(run, CLI_CHECK_BOUND, CLI_FAILED, CLI_FIX_ENV,
				 "Intel's libfabric reaches ofi_sl only "
				 "through the hook");
		return;
	}
	if (probe_open_ours(run, probe)) {
		cli_check_record(
			run, CLI_CHECK_BOUND, CLI_PASSED, NULL,
			CLI_PROVIDER
			" attached to verbs and registered memory on %s",
			device);
		return;
	}
	why = cli_probe_reason(probe);
	if (!run->has_verbs)
		cli_check_record(
			run, CLI_CHECK_BOUND, CLI_FAILED,
			"Load the rdma_ucm module, and use a libfabric that "
			"was built with --enable-verbs.",
			"libfabric's verbs provider is missing, or did not "
			"start");
	else if (strstr(why.text, "cannot attach"))
		cli_check_record(
			run, CLI_CHECK_BOUND, CLI_FAILED,
			"Use a libfabric that is linked to rdma-core's shared "
			"libraries, as the distributions' are.",
			"%s", why.text);
	else if (probe->error == -FI_ENODATA)
		cli_check_record(
			run, CLI_CHECK_BOUND, CLI_FAILED,
			"Give the device's network interface (IPoIB on "
			"InfiniBand) an IP address, load the rdma_ucm module, "
			"and check FI_VERBS_IFACE.",
			"verbs offers no connected endpoint on %s: %s", device,
			why.text);
	else
		cli_check_record(
			run, CLI_CHECK_BOUND, CLI_FAILED,
			"See \"memlock\" above; FI_LOG_LEVEL=warn says more.",
			"%s", why.text);
}

static void check_connection(struct cli_check_run *run, struct cli_probe *probe)
{
	if (!cli_check_needs(run, CLI_CHECK_CONNECTION, CLI_CHECK_BOUND) ||
	    (run->finding[CLI_CHECK_SA].result == CLI_FAILED &&
	     !cli_check_needs(run, CLI_CHECK_CONNECTION, CLI_CHECK_SA)))
		return;
	if (cli_probe_connect(probe,
			      CONNECT_MS + 2 * run->settings.path_timeout))
		cli_check_record(
			run, CLI_CHECK_CONNECTION, CLI_FAILED,
			"Processes on this host must be able to connect to "
			"each other: a path file needs a row for that, and "
			"FI_VERBS_IFACE must choose an interface in whose "
			"partition the port is a full member. "
			"FI_LOG_LEVEL=warn says more.",
			"%s", cli_probe_reason(probe).text);
	else
		cli_check_record(run, CLI_CHECK_CONNECTION, CLI_PASSED, NULL,
				 "two endpoints on %s connected to each other",
				 run->fabric.port.device);
}

/* The plug-in would still read a setting that the options have unset. */
static bool conf_allows_options(struct cli_check_run *run)
{
	const struct cli_overrides *overrides = &run->options->overrides;

	for (size_t i = 0; i < overrides->count; i++) {
		struct sl_variable_name name =
			sl_setting_variable(overrides->entry[i].name);

		if (overrides->entry[i].text ||
		    !cli_conf_find(&run->conf, name.text))
			continue;
		cli_check_record(run, CLI_CHECK_BOUND, CLI_SKIPPED, NULL,
				 "the options cannot unset %s in %s", name.text,
				 run->conf.path);
		return false;
	}
	return true;
}

void cli_check_provider(struct cli_check_run *run)
{
	static const enum cli_check_id needs[] = {
		CLI_CHECK_LIBFABRIC, CLI_CHECK_PLUGIN,	 CLI_CHECK_DEVICES,
		CLI_CHECK_PORT,	     CLI_CHECK_SETTINGS,
	};
	struct cli_probe probe;
	bool ready = true;

	for (size_t i = 0; i < SL_COUNT(needs) && ready; i++)
		ready = cli_check_needs(run, CLI_CHECK_BOUND, needs[i]);
	cli_probe_start(&probe);
	if (ready && conf_allows_options(run))
		check_bound(run, &probe);
	check_connection(run, &probe);
	cli_probe_end(&probe);
}
