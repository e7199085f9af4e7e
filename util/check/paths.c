/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks the SA, the job's paths, and the SLs that the fabric uses. */
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

/* The SA answers for all pairs of this many hosts in about a second. */
#define SAMPLE_HOSTS 64
#define NO_MEMORY "out of memory"
#define FIX_SM "Check that a subnet manager is running; sminfo asks it."

static const char *lookup_error_fix(const struct cli_check_run *run, int error)
{
	if (error == -FI_EACCES)
		return "Grant that permission, or unset FI_OFI_SL_PATH_SOURCE.";
	if (run->settings.path_source == SL_SOURCE_FILE)
		return "Write the file again with \"fi_sl paths --from all "
		       "--format tsv\", or add the row.";
	if (run->fabric.port.link != SL_LINK_INFINIBAND)
		return "Check that ping reaches it over the device's "
		       "interface.";
	if (error == -FI_ETIMEDOUT)
		return FIX_SM;
	return "Check that both ports are active and in the job's partition; "
	       "\"fi_sl explain\" looks further.";
}

/*
 * A query that names no partition may be made in the default one. If the port
 * is not a full member of that, jobs run in another. This returns each of the
 * candidates in turn, and then 0. @next starts at 0.
 */
static uint16_t run_next_job_pkey(const struct cli_check_run *run, size_t *next)
{
	const struct cli_port *port = &run->fabric.port;

	if (run->settings.pkey != SL_UNSET ||
	    cli_port_membership(port, SL_PKEY_DEFAULT) == CLI_FULL_MEMBER)
		return 0;
	while (*next < port->pkey_count) {
		uint16_t pkey = port->pkeys[(*next)++];

		if (pkey > SL_PKEY_BASE)
			return pkey;
	}
	return 0;
}

/*
 * The kernel reports a stopped SA as it does a refusal. But no SA that runs
 * refuses a full member the path to itself.
 */
static const char *own_path_fix(const struct cli_check_run *run, uint16_t pkey,
				int error)
{
	if (error == -FI_EHOSTUNREACH &&
	    cli_port_membership(&run->fabric.port, pkey) == CLI_FULL_MEMBER)
		return FIX_SM;
	return lookup_error_fix(run, error);
}

/*
 * Asks the SA for the path to the local port itself, which a full member has.
 */
static void check_sa(struct cli_check_run *run)
{
	const struct cli_port *port = &run->fabric.port;
	struct sl_settings settings = run->settings;
	struct cli_host here;
	struct cli_path path = {.from = &here, .to = &here};
	struct sl_reason why;
	size_t next = 0;
	uint16_t pkey;
	int ret;

	if (port->link != SL_LINK_INFINIBAND) {
		cli_check_record(run, CLI_CHECK_SA, CLI_SKIPPED, NULL,
				 "%s has no subnet administrator",
				 cli_link_name(port->link));
		return;
	}
	cli_settings_ask_sa(&settings, cli_settings_bypass_sa(&settings)
					       ? SL_SOURCE_AUTO
					       : settings.path_source);
	cli_host_init_local(port, &here);
	here.query.pkey = run_next_job_pkey(run, &next);
	pkey = settings.pkey != SL_UNSET ? settings.pkey : here.query.pkey;
	pkey = pkey ? pkey : SL_PKEY_DEFAULT;
	ret = cli_batch_run(&path, 1, port, &settings, &why);
	if (!ret && !path.status)
		cli_check_record(
			run, CLI_CHECK_SA, CLI_PASSED, NULL,
			"the subnet administrator at LID %u answers the %s "
			"source",
			port->sm_lid, path.source);
	else if (path.status == -FI_EHOSTUNREACH &&
		 cli_port_membership(port, pkey) == CLI_LIMITED_MEMBER)
		cli_check_record(
			run, CLI_CHECK_SA, CLI_WARNING,
			"Make the job's hosts full members of a partition, in "
			"the subnet manager's configuration.",
			"the port is a limited member of partition 0x%04x, so "
			"it has paths only to full members, and none to itself",
			pkey & SL_PKEY_BASE);
	else
		cli_check_record(run, CLI_CHECK_SA,
				 cli_settings_bypass_sa(&run->settings)
					 ? CLI_WARNING
					 : CLI_FAILED,
				 own_path_fix(run, pkey, path.status), "%s",
				 ret ? why.text : cli_path_error(&path));
	cli_batch_free(&path, 1);
}

/* Returns a mask of the SLs in @paths, and writes them as text in @list. */
static unsigned int paths_list_sls(const struct cli_path *paths, size_t count,
				   struct cli_text *list)
{
	unsigned int sl_mask = 0;
	int used = 0;

	for (size_t i = 0; i < count; i++) {
		if (!paths[i].status)
			sl_mask |= 1U << cli_path_sl(&paths[i]);
	}
	list->text[0] = '\0';
	for (int sl = 0; sl_mask >> sl; sl++) {
		if (sl_mask >> sl & 1)
			used += sprintf(list->text + used, "%s%d",
					used ? ", " : "SL ", sl);
	}
	return sl_mask;
}

/*
 * Looks up the @paths to @hosts. A host that was named without a partition, and
 * is refused, is tried in each one that a job may use.
 */
static int dests_look_up(const struct cli_check_run *run,
			 const struct sl_settings *settings,
			 struct cli_host *hosts, struct cli_path *paths,
			 size_t count, struct sl_reason *why)
{
	const struct cli_port *port = &run->fabric.port;
	int ret = cli_batch_run(paths, count, port, settings, why);
	size_t next = 0;
	uint16_t pkey;

	while (!ret && (pkey = run_next_job_pkey(run, &next))) {
		bool again = false;

		for (size_t i = 0; i < count; i++) {
			if (paths[i].status != -FI_EHOSTUNREACH ||
			    hosts[i].query.dst.sa.sa_family != AF_UNSPEC)
				continue;
			hosts[i].query.pkey = pkey;
			again = true;
		}
		if (!again)
			break;
		cli_batch_free(paths, count);
		ret = cli_batch_run(paths, count, port, settings, why);
	}
	return ret;
}

static int dests_find(struct cli_check_run *run, struct cli_hosts *dests,
		      struct sl_reason *why)
{
	int ret = 0;

	for (size_t i = 0; i < run->names.count && !ret; i++) {
		const char *name = run->names.name[i];
		struct cli_host host;

		ret = cli_host_find(&run->fabric, name, &host, why);
		if (ret)
			break;
		if (run->source.sa.sa_family == AF_UNSPEC)
			run->source = host.query.src;
		ret = cli_hosts_add_adapters(dests, &run->fabric, name, &host,
					     why);
	}
	return ret;
}

/* Returns the paths from @here to @dests, or NULL unless all were found. */
static struct cli_path *check_dest_paths(struct cli_check_run *run,
					 const struct cli_host *here,
					 struct cli_hosts *dests)
{
	struct sl_settings settings = run->settings;
	struct cli_text list;
	struct sl_reason why;
	int ret = dests_find(run, dests, &why);
	size_t count = dests->count;
	struct cli_path *paths = calloc(count + 1, sizeof(*paths));

	if (!paths) {
		cli_check_record(run, CLI_CHECK_PATHS, CLI_SKIPPED, NULL,
				 NO_MEMORY);
		return NULL;
	}
	for (size_t i = 0; i < count; i++)
		paths[i] =
			(struct cli_path){.from = here, .to = &dests->host[i]};
	/* A fallback SL would hide a failed lookup. */
	settings.fallback_level = SL_UNSET;
	if (!ret)
		ret = dests_look_up(run, &settings, dests->host, paths, count,
				    &why);
	for (size_t i = 0; i < count && !ret; i++) {
		if (paths[i].status)
			ret = sl_fail(&why, paths[i].status, "%s",
				      cli_path_error(&paths[i]));
	}
	if (ret) {
		cli_check_record(run, CLI_CHECK_PATHS, CLI_FAILED,
				 lookup_error_fix(run, ret), "%s", why.text);
		cli_batch_free(paths, count);
		free(paths);
		return NULL;
	}
	paths_list_sls(paths, count, &list);
	cli_check_record(run, CLI_CHECK_PATHS, CLI_PASSED, NULL,
			 "the %s source has a path to each host named, on %s",
			 paths->source, list.text);
	return paths;
}

/* Counts the @paths to which the job gives an SL that the SA does not. */
static size_t paths_count_sl_mismatches(struct cli_check_run *run,
					const struct sl_settings *sa_settings,
					struct cli_path *paths, size_t count)
{
	struct cli_path *job = calloc(count + 1, sizeof(*job));
	struct sl_reason why;
	size_t mismatches = 0;

	if (!job)
		return 0;
	for (size_t i = 0; i < count; i++)
		job[i] = (struct cli_path){.from = paths[i].from,
					   .to = paths[i].to};
	if (cli_batch_run(job, count, &run->fabric.port, &run->settings, &why))
		count = 0;
	cli_batch_confirm_sls(paths, job, count, &run->fabric.port,
			      sa_settings);
	for (size_t i = 0; i < count; i++)
		mismatches += cli_path_sls_differ(&paths[i], &job[i]);
	cli_batch_free(job, count);
	free(job);
	return mismatches;
}

static void check_sls_of_paths(struct cli_check_run *run,
			       struct cli_path *paths, size_t count,
			       const char *scope)
{
	struct sl_settings settings = run->settings;
	int source = settings.path_source;
	unsigned int sl_mask = 0;
	struct cli_text list;
	struct sl_reason why = {"the subnet administrator gave no path"};
	size_t mismatches = 0;

	cli_settings_ask_sa(&settings,
			    source == SL_SOURCE_UMAD || source == SL_SOURCE_QP
				    ? source
				    : SL_SOURCE_AUTO);
	if (!cli_batch_run(paths, count, &run->fabric.port, &settings, &why))
		sl_mask = paths_list_sls(paths, count, &list);
	if (sl_mask && cli_settings_bypass_sa(&run->settings))
		mismatches =
			paths_count_sl_mismatches(run, &settings, paths, count);

	if (!sl_mask)
		cli_check_record(run, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL, "%s",
				 why.text);
	else if (powerof2(sl_mask))
		cli_check_record(run, CLI_CHECK_LEVELS, CLI_PASSED, NULL,
				 "one service level, %s, in %s", list.text,
				 scope);
	else if (!mismatches)
		cli_check_record(
			run, CLI_CHECK_LEVELS, CLI_PASSED, NULL,
			"more than one service level (%s) in %s, so every job "
			"here must use each path's own, as ofi_sl does",
			list.text, scope);
	else
		cli_check_record(
			run, CLI_CHECK_LEVELS,
			source == SL_SOURCE_FIXED ? CLI_FAILED : CLI_WARNING,
			"Unset FI_OFI_SL_PATH_SOURCE and its level or file, "
			"so that the subnet administrator is asked.",
			"more than one service level (%s) in %s, and the %s "
			"source gives %zu of them another, which can deadlock "
			"the fabric",
			list.text, scope, sl_source_name(source), mismatches);
}

/*
 * Looks at all pairs in a sample of hosts, because one host's paths can all
 * have SL 0 while other hosts' paths do not.
 */
static void check_sls_of_fabric(struct cli_check_run *run)
{
	const struct cli_fabric *fabric = &run->fabric;
	size_t side = MIN(fabric->host_count, SAMPLE_HOSTS);
	struct cli_path *paths = calloc(side * side + 1, sizeof(*paths));
	struct cli_host hosts[SAMPLE_HOSTS];
	char scope[128];

	if (!paths) {
		cli_check_record(run, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL,
				 NO_MEMORY);
		return;
	}
	for (size_t i = 0; i < side; i++) {
		cli_host_from_port(fabric,
				   fabric->hosts[i * fabric->host_count / side],
				   &hosts[i]);
		for (size_t j = 0; j < side; j++)
			paths[i * side + j] = (struct cli_path){
				.from = &hosts[i], .to = &hosts[j]};
	}
	snprintf(scope, sizeof(scope), "the paths between %zu of %zu hosts",
		 side, fabric->host_count);
	check_sls_of_paths(run, paths, side * side, scope);
	cli_batch_free(paths, side * side);
	free(paths);
}

static void check_sls(struct cli_check_run *run, struct cli_path *named,
		      size_t count)
{
	struct sl_reason why;

	if (run->fabric.port.link != SL_LINK_INFINIBAND) {
		cli_check_record(
			run, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL,
			"only InfiniBand gives each path a service level");
	} else if (run->finding[CLI_CHECK_SA].result != CLI_PASSED) {
		cli_check_record(run, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL,
				 "needs \"sa\" to pass");
	} else if (!cli_fabric_discover(&run->fabric, &why)) {
		check_sls_of_fabric(run);
	} else if (named) {
		check_sls_of_paths(run, named, count,
				   "the paths from here to the hosts named");
	} else {
		cli_check_record(
			run, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL,
			"name some hosts to see their service levels; they "
			"cannot be listed: %s",
			why.text);
	}
}

void cli_check_paths(struct cli_check_run *run)
{
	struct cli_hosts dests = {0};
	struct cli_path *paths = NULL;
	struct cli_host here;
	bool ready = true;

	for (int id = CLI_CHECK_SA; id <= CLI_CHECK_LEVELS; id++)
		ready = cli_check_needs(run, id, CLI_CHECK_PORT) &&
			cli_check_needs(run, id, CLI_CHECK_SETTINGS);
	if (!ready)
		return;
	check_sa(run);

	cli_host_init_local(&run->fabric.port, &here);
	if (!run->names.count)
		cli_check_record(run, CLI_CHECK_PATHS, CLI_SKIPPED, NULL,
				 "no host was named");
	else if (run->finding[CLI_CHECK_SA].result != CLI_FAILED ||
		 cli_check_needs(run, CLI_CHECK_PATHS, CLI_CHECK_SA))
		paths = check_dest_paths(run, &here, &dests);
	check_sls(run, paths, dests.count);

	if (paths)
		cli_batch_free(paths, dests.count);
	free(paths);
	free(dests.host);
}
