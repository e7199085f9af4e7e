/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks the subnet administrator, the job's paths, and the fabric's levels. */
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

/* All pairs of so many hosts take the SA about a second. */
#define SAMPLE_HOSTS 64
#define NO_MEMORY "out of memory"

static const char *fix_for(const struct cli_checkup *checkup, int error)
{
	if (error == -FI_EACCES)
		return "Grant that permission, or unset FI_OFI_SL_PATH_SOURCE.";
	if (checkup->settings.path_source == SL_SOURCE_FILE)
		return "Write the file again with \"fi_sl paths --from all "
		       "--format tsv\", or add the row.";
	if (checkup->fabric.port.link != SL_LINK_INFINIBAND)
		return "Check that ping reaches it over the device's "
		       "interface.";
	if (error == -FI_ETIMEDOUT)
		return "Check that a subnet manager is running; sminfo asks "
		       "it.";
	return "Check that both ports are active and in the job's partition; "
	       "\"fi_sl explain\" looks further.";
}

/* Any answer shows that the SA is there, so ask for the one sure path. */
static void check_sa(struct cli_checkup *checkup)
{
	const struct cli_port *port = &checkup->fabric.port;
	struct sl_settings settings = checkup->settings;
	struct cli_host here;
	struct cli_path path = {.from = &here, .to = &here};
	struct sl_reason why;
	int ret;

	if (port->link != SL_LINK_INFINIBAND) {
		cli_find(checkup, CLI_CHECK_SA, CLI_SKIPPED, NULL,
			 "%s has no subnet administrator",
			 cli_link_name(port->link));
		return;
	}
	cli_settings_ask_sa(&settings, cli_settings_bypass_sa(&settings)
					       ? SL_SOURCE_AUTO
					       : settings.path_source);
	cli_host_here(port, &here);
	ret = cli_batch_run(&path, 1, port, &settings, &why);
	if (!ret && !path.status)
		cli_find(checkup, CLI_CHECK_SA, CLI_PASSED, NULL,
			 "the subnet administrator at LID %u answers the %s "
			 "source",
			 port->sm_lid, path.source);
	else
		cli_find(checkup, CLI_CHECK_SA,
			 cli_settings_bypass_sa(&checkup->settings)
				 ? CLI_WARNING
				 : CLI_FAILED,
			 fix_for(checkup, path.status), "%s",
			 ret ? why.text : cli_path_error(&path));
	cli_batch_free(&path, 1);
}

/* The SLs that occur, a bit for each, and as a list. */
static unsigned int levels_of(const struct cli_path *paths, size_t count,
			      struct cli_text *list)
{
	unsigned int levels = 0;
	int used = 0;

	for (size_t i = 0; i < count; i++) {
		if (!paths[i].status)
			levels |= 1U << cli_path_level(&paths[i]);
	}
	list->text[0] = '\0';
	for (int level = 0; levels >> level; level++) {
		if (levels >> level & 1)
			used += sprintf(list->text + used, "%s%d",
					used ? ", " : "SL ", level);
	}
	return levels;
}

static void check_destinations(struct cli_checkup *checkup,
			       struct cli_host *hosts, struct cli_path *paths,
			       size_t count)
{
	const struct cli_port *port = &checkup->fabric.port;
	struct sl_settings settings = checkup->settings;
	struct cli_text list;
	struct sl_reason why;
	int ret = 0;

	for (size_t i = 0; i < count && !ret; i++) {
		paths[i] = (struct cli_path){.from = &hosts[count],
					     .to = &hosts[i]};
		ret = cli_host_find(&checkup->fabric,
				    checkup->options->operands[i], &hosts[i],
				    &why);
	}
	cli_host_here(port, &hosts[count]);
	/* A fallback would hide what this check is for. */
	settings.fallback_level = SL_UNSET;
	if (!ret)
		ret = cli_batch_run(paths, count, port, &settings, &why);
	for (size_t i = 0; i < count && !ret; i++) {
		if (paths[i].status)
			ret = sl_fail(&why, paths[i].status, "%s",
				      cli_path_error(&paths[i]));
	}
	if (ret) {
		cli_find(checkup, CLI_CHECK_PATHS, CLI_FAILED,
			 fix_for(checkup, ret), "%s", why.text);
		return;
	}
	levels_of(paths, count, &list);
	cli_find(checkup, CLI_CHECK_PATHS, CLI_PASSED, NULL,
		 "the %s source has a path to each host named, on %s",
		 paths->source, list.text);
}

/* Of @count paths, so many get another SL from the job's settings. */
static size_t count_strays(struct cli_checkup *checkup,
			   const struct cli_path *paths, size_t count)
{
	struct cli_path *job = calloc(count + 1, sizeof(*job));
	struct sl_reason why;
	size_t strays = 0;

	if (!job)
		return 0;
	for (size_t i = 0; i < count; i++)
		job[i] = (struct cli_path){.from = paths[i].from,
					   .to = paths[i].to};
	if (cli_batch_run(job, count, &checkup->fabric.port, &checkup->settings,
			  &why))
		count = 0;
	for (size_t i = 0; i < count; i++)
		strays += !paths[i].status && !job[i].status &&
			  cli_path_level(&job[i]) != cli_path_level(&paths[i]);
	cli_batch_free(job, count);
	free(job);
	return strays;
}

static void judge_levels(struct cli_checkup *checkup, struct cli_path *paths,
			 size_t count, const char *scope)
{
	struct sl_settings settings = checkup->settings;
	int source = settings.path_source;
	unsigned int levels = 0;
	struct cli_text list;
	struct sl_reason why = {"the subnet administrator gave no path"};
	size_t strays = 0;

	cli_settings_ask_sa(&settings,
			    source == SL_SOURCE_UMAD || source == SL_SOURCE_QP
				    ? source
				    : SL_SOURCE_AUTO);
	if (!cli_batch_run(paths, count, &checkup->fabric.port, &settings,
			   &why))
		levels = levels_of(paths, count, &list);
	if (levels && cli_settings_bypass_sa(&checkup->settings))
		strays = count_strays(checkup, paths, count);

	if (!levels)
		cli_find(checkup, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL, "%s",
			 why.text);
	else if (powerof2(levels))
		cli_find(checkup, CLI_CHECK_LEVELS, CLI_PASSED, NULL,
			 "one service level, %s, in %s", list.text, scope);
	else if (!strays)
		cli_find(checkup, CLI_CHECK_LEVELS, CLI_PASSED, NULL,
			 "more than one service level (%s) in %s, so every job "
			 "here must use each path's own, as ofi_sl does",
			 list.text, scope);
	else
		/* Under dfsssp, a file's other SL may be as good. */
		cli_find(checkup, CLI_CHECK_LEVELS,
			 source == SL_SOURCE_FIXED ? CLI_FAILED : CLI_WARNING,
			 "Unset FI_OFI_SL_PATH_SOURCE and its level or file, "
			 "so that the subnet administrator is asked.",
			 "more than one service level (%s) in %s, and the %s "
			 "source gives %zu of them another, which can deadlock "
			 "the fabric",
			 list.text, scope, sl_source_name(source), strays);
}

/* One host's paths can all have SL 0 where the others' do not. */
static void check_all_levels(struct cli_checkup *checkup)
{
	const struct cli_fabric *fabric = &checkup->fabric;
	size_t side = MIN(fabric->host_count, SAMPLE_HOSTS);
	struct cli_path *paths = calloc(side * side + 1, sizeof(*paths));
	struct cli_host hosts[SAMPLE_HOSTS];
	char scope[128];

	if (!paths) {
		cli_find(checkup, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL,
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
	judge_levels(checkup, paths, side * side, scope);
	cli_batch_free(paths, side * side);
	free(paths);
}

static void check_levels(struct cli_checkup *checkup, struct cli_path *named,
			 size_t count)
{
	struct sl_reason why;

	if (checkup->fabric.port.link != SL_LINK_INFINIBAND) {
		cli_find(checkup, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL,
			 "only InfiniBand gives each path a service level");
	} else if (checkup->finding[CLI_CHECK_SA].result != CLI_PASSED) {
		cli_find(checkup, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL,
			 "needs \"sa\" to pass");
	} else if (!cli_fabric_discover(&checkup->fabric, &why)) {
		check_all_levels(checkup);
	} else if (named &&
		   checkup->finding[CLI_CHECK_PATHS].result == CLI_PASSED) {
		judge_levels(checkup, named, count,
			     "the paths from here to the hosts named");
	} else {
		cli_find(checkup, CLI_CHECK_LEVELS, CLI_SKIPPED, NULL,
			 "name some hosts to see their service levels; they "
			 "cannot be listed: %s",
			 why.text);
	}
}

void cli_check_paths(struct cli_checkup *checkup)
{
	size_t count = checkup->options->operand_count;
	struct cli_host *hosts;
	struct cli_path *paths;
	bool ready = true;

	for (int id = CLI_CHECK_SA; id <= CLI_CHECK_LEVELS; id++)
		ready = cli_check_needs(checkup, id, CLI_CHECK_PORT) &&
			cli_check_needs(checkup, id, CLI_CHECK_SETTINGS);
	if (!ready)
		return;
	check_sa(checkup);

	hosts = calloc(count + 1, sizeof(*hosts));
	paths = calloc(count + 1, sizeof(*paths));
	if (!count || !hosts || !paths)
		cli_find(checkup, CLI_CHECK_PATHS, CLI_SKIPPED, NULL,
			 count ? NO_MEMORY : "no host was named");
	else if (checkup->finding[CLI_CHECK_SA].result != CLI_FAILED ||
		 cli_check_needs(checkup, CLI_CHECK_PATHS, CLI_CHECK_SA))
		check_destinations(checkup, hosts, paths, count);
	check_levels(checkup, paths, count);

	if (paths)
		cli_batch_free(paths, count);
	free(paths);
	free(hosts);
}
