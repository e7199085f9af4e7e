/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks this machine's devices and limits, and the settings. */
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

/* An RDM endpoint's buffer pools alone take tens of MiB. */
#define MEMLOCK_MIN (64UL << 20)

static void check_devices(struct cli_check_run *run)
{
	struct cli_ports ports;
	char list[512] = "";
	size_t used = 0;

	cli_ports_list(&ports);
	for (size_t i = 0; i < ports.count && used < sizeof(list); i++) {
		const struct cli_port *port = &ports.port[i];

		used += snprintf(list + used, sizeof(list) - used,
				 "%s%s port %u (%s, %s)", i ? ", " : "",
				 port->device, port->number,
				 cli_link_name(port->link),
				 cli_port_state(port->state));
	}

	if (ports.count && ports.port->verbs)
		cli_check_record(run, CLI_CHECK_DEVICES, CLI_PASSED, NULL, "%s",
				 list);
	else if (*ports.unusable.text)
		cli_check_record(
			run, CLI_CHECK_DEVICES, CLI_FAILED,
			"Give this user read and write access to "
			"/dev/infiniband/uverbs*, as rdma-core's udev rules "
			"do.",
			"%s", ports.unusable.text);
	else if (ports.count)
		cli_check_record(
			run, CLI_CHECK_DEVICES, CLI_FAILED,
			"Install the adapter's user-space driver (Debian: "
			"ibverbs-providers), and load the ib_uverbs module. "
			"A container needs /dev/infiniband.",
			"libibverbs has no device, though there is %s", list);
	else
		cli_check_record(
			run, CLI_CHECK_DEVICES, CLI_FAILED,
			"Load the adapter's driver, such as mlx5_ib. With no "
			"adapter, \"rdma link add rxe0 type rxe netdev eth0\" "
			"makes a Soft-RoCE device.",
			"this machine has no RDMA device");
	cli_ports_free(&ports);
}

static void check_port(struct cli_check_run *run)
{
	const struct cli_options *options = run->options;
	struct cli_port *port = &run->fabric.port;
	const char *fix = NULL;
	struct sl_reason why;

	if (cli_port_choose(port, options->device, options->port, NULL, &why)) {
		if (cli_check_needs(run, CLI_CHECK_PORT, CLI_CHECK_DEVICES))
			cli_check_record(run, CLI_CHECK_PORT, CLI_FAILED,
					 "Name one of the ports above.", "%s",
					 why.text);
		return;
	}
	if (port->state != IBV_PORT_ACTIVE && port->link != SL_LINK_INFINIBAND)
		fix = "Bring its network interface up, and check the cable. "
		      "\"rdma link\" names the interface.";
	else if (port->state == IBV_PORT_DOWN)
		fix = "Check the cable, and the switch port at its other end.";
	else if (port->state != IBV_PORT_ACTIVE)
		fix = "The link is up, but no subnet manager has set it up. "
		      "Start one, such as opensm.";
	cli_check_record(run, CLI_CHECK_PORT, fix ? CLI_FAILED : CLI_PASSED,
			 fix, "%s port %u is %s, with GID %s", port->device,
			 port->number, cli_port_state(port->state),
			 cli_gid_text(&port->gid).text);
}

static bool process_has_cap_ipc_lock(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3,
						  0};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return !syscall(SYS_capget, &header, sets) &&
	       sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

static void check_memlock(struct cli_check_run *run)
{
	struct rlimit limit = {0};
	bool exempt = process_has_cap_ipc_lock();

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY) {
		cli_check_record(run, CLI_CHECK_MEMLOCK, CLI_PASSED, NULL,
				 "locked memory is unlimited");
		return;
	}
	cli_check_record(
		run, CLI_CHECK_MEMLOCK,
		exempt || limit.rlim_cur >= MEMLOCK_MIN ? CLI_WARNING
							: CLI_FAILED,
		"Run \"ulimit -l unlimited\". To allow that, put \"* - memlock "
		"unlimited\" in /etc/security/limits.conf, and "
		"LimitMEMLOCK=infinity in the batch daemon's systemd unit.",
		"%s can lock only %llu KiB, for all its queues and registered "
		"memory",
		exempt ? "a job without this user's privileges" : "a job",
		(unsigned long long) limit.rlim_cur >> 10);
}

static bool variable_is_setting(const struct fi_param *params, int count,
				const char *variable)
{
	size_t len = strcspn(variable, "=");

	for (int i = 0; i < count; i++) {
		if (strlen(params[i].name) == len &&
		    !strncmp(params[i].name, variable, len))
			return true;
	}
	return false;
}

/* Adds a variable of ours to @given. Returns false if it is no setting. */
static bool variable_note(const struct fi_param *params, int count,
			  const char *variable, struct cli_text *given)
{
	if (strncmp(variable, SL_SETTING_PREFIX, strlen(SL_SETTING_PREFIX)) !=
	    0)
		return true;
	if (params && !variable_is_setting(params, count, variable)) {
		snprintf(given->text, sizeof(given->text), "%s", variable);
		return false;
	}
	cli_text_append(given, " ", "%s", variable);
	return true;
}

static bool settings_note_all(const struct cli_conf *conf,
			      const struct fi_param *params, int count,
			      struct cli_text *given)
{
	const struct cli_conf_line *line;
	struct cli_text text;
	bool known = true;

	for (char **each = environ; *each && known; each++) {
		snprintf(text.text, sizeof(text.text), "%.*s",
			 (int) strcspn(*each, "="), *each);
		if (!cli_conf_decides(conf, text.text))
			known = variable_note(params, count, *each, given);
	}
	for (line = conf->lines; line && known; line = line->next) {
		if (cli_conf_find(conf, line->name) != line ||
		    !cli_conf_decides(conf, line->name))
			continue;
		snprintf(text.text, sizeof(text.text),
			 "%.128s=%.512s (libfabric.conf:%zu)", line->name,
			 line->value, line->number);
		known = variable_note(params, count, text.text, given);
	}
	return known;
}

/* Warns of a misspelt FI_OFI_SL_* variable, which the provider ignores. */
static void check_setting_names(struct cli_check_run *run)
{
	struct cli_text given = {""};
	struct fi_param *params;
	int count;

	if (fi_getparams(&params, &count)) {
		params = NULL;
		count = 0;
	}
	if (settings_note_all(&run->conf, params, count, &given))
		cli_check_record(
			run, CLI_CHECK_SETTINGS, CLI_PASSED, NULL, "%s",
			*given.text ? given.text : "all have their defaults");
	else
		cli_check_record(run, CLI_CHECK_SETTINGS, CLI_WARNING,
				 "Correct its name; \"fi_info -g " SL_NAME
				 "\" lists the settings.",
				 "%s is not a setting, and has no effect",
				 given.text);
	if (params)
		fi_freeparams(params);
}

static void check_settings(struct cli_check_run *run)
{
	const struct cli_port *port = &run->fabric.port;
	struct sl_resolver *resolver;
	struct sl_reason why;
	int ret = cli_settings_read(&run->options->overrides, &run->settings,
				    &why);

	if (!ret)
		ret = sl_resolver_get(&run->settings, &resolver, &why);
	if (!ret) {
		if (port->device[0])
			ret = sl_resolver_serves(resolver, port->link, &why);
		sl_resolver_put(resolver);
	}
	if (ret < 0)
		cli_check_record(run, CLI_CHECK_SETTINGS, CLI_FAILED,
				 "Correct that, or unset the variable; see "
				 "fi_ofi_sl(7).",
				 "%s", why.text);
	else
		check_setting_names(run);
}

void cli_check_host(struct cli_check_run *run)
{
	check_devices(run);
	check_port(run);
	check_memlock(run);
	check_settings(run);
}
