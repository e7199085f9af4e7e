/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that the hook is on if that is meant, and that it serves a domain. */
#include <rdma/fi_ext_sl.h>

#include "check.h"
#include "common/plugin.h"
#include "library.h"
#include "probe.h"

static bool hooks_include_ours(const char *hooks, const char *delimiters)
{
	return cli_list_has(hooks, delimiters, "sl") ||
	       cli_list_has(hooks, delimiters, CLI_HOOK);
}

static bool conf_has_hook_setting(const struct cli_conf *conf)
{
	return cli_conf_getenv(conf, SL_SETTING_PREFIX "HOOK_ENDPOINTS") ||
	       cli_conf_getenv(conf, SL_SETTING_PREFIX "HOOK_FALLBACK");
}

void cli_check_hook_is_on(struct cli_check_run *run)
{
	const char *hooks = cli_conf_getenv(&run->conf, "FI_HOOK");

	run->uses_hook = hooks_include_ours(hooks, ";");
	if (run->uses_hook)
		return;
	if (hooks_include_ours(hooks, ";,: \t\r\"'"))
		cli_check_record(
			run, CLI_CHECK_HOOK, CLI_WARNING,
			"Set FI_HOOK=sl, and join any other hooks to it "
			"with \";\" alone.",
			"the hook is off, as libfabric finds no \"sl\" "
			"in FI_HOOK=%s",
			hooks);
	else if (conf_has_hook_setting(&run->conf))
		cli_check_record(
			run, CLI_CHECK_HOOK, CLI_WARNING,
			"Run: export FI_HOOK=sl",
			"the hook is off, so its settings have no effect");
	else
		cli_check_record(
			run, CLI_CHECK_HOOK, CLI_PASSED, NULL,
			"the hook is off; FI_HOOK=sl would turn it on");
}

static void check_hooked_domain(struct cli_check_run *run,
				struct cli_probe *probe)
{
	const char *device = run->fabric.port.device;
	/* Intel's libfabric takes no layered name, and adds rxm by itself. */
	const char *name =
		cli_libfabric_is_intels() ? "verbs" : CLI_STOCK_PROVIDER;

	if (cli_probe_open(probe, name, FI_EP_RDM, device, &run->source))
		cli_check_record(
			run, CLI_CHECK_HOOK, CLI_FAILED,
			"Check that libfabric has its ofi_rxm provider; "
			"FI_LOG_LEVEL=warn says more.",
			"cannot open " CLI_STOCK_PROVIDER " on %s: %s", device,
			cli_probe_reason(probe).text);
	else if (!cli_probe_is_on_ofi_sl(probe))
		cli_check_record(
			run, CLI_CHECK_HOOK, CLI_FAILED,
			"Install " CLI_HOOK_PLUGIN " and " CLI_PROVIDER_PLUGIN
			" from one release, and only once.",
			"stock serves " CLI_STOCK_PROVIDER " on %s: %s", device,
			cli_probe_reason(probe).text);
	else
		cli_check_record(run, CLI_CHECK_HOOK, CLI_PASSED, NULL,
				 "ofi_sl serves " CLI_STOCK_PROVIDER
				 "%s on %s, through %s",
				 run->settings.hook_endpoints == SL_HOOK_ALL
					 ? " and verbs"
					 : "",
				 device, cli_library_path(CLI_HOOK_PLUGIN));
}

void cli_check_hook(struct cli_check_run *run)
{
	struct cli_probe probe;

	if (!run->uses_hook)
		return;
	if (!run->has_hook) {
		cli_check_record(run, CLI_CHECK_HOOK, CLI_FAILED,
				 cli_check_plugin_fix(),
				 "FI_HOOK names it, but libfabric loaded "
				 "no " CLI_HOOK_PLUGIN
				 ", and runs jobs on stock without a word");
		return;
	}
	if (!cli_check_needs(run, CLI_CHECK_HOOK, CLI_CHECK_BOUND))
		return;
	cli_probe_start(&probe);
	check_hooked_domain(run, &probe);
	cli_probe_end(&probe);
}
