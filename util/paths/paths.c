/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "fi_sl paths": works out which pairs are meant, and looks them up. */
#include <stdlib.h>

#include "common/hostlist.h"
#include "common/text.h"
#include "paths.h"

#define FAILURES_SHOWN 10

struct paths_run {
	const struct cli_options *options;
	struct sl_settings settings;
	struct cli_fabric fabric;
	/* The table is empty unless the paths come from a file. */
	struct sl_table table;
	struct cli_names sources, destinations;
	struct cli_listing listing;
	/* This counts the hosts that could not be found. */
	size_t unknown;
	struct sl_reason why;
};

static bool paths_use_file(const struct paths_run *run)
{
	int source = run->settings.path_source;

	/* The auto source reads a path file on RoCE, but not on InfiniBand. */
	return source == SL_SOURCE_FILE ||
	       (source == SL_SOURCE_AUTO && *run->settings.path_file &&
		run->fabric.port.link == SL_LINK_ROCE);
}

static bool table_find_lid(const struct sl_table *table, int lid,
			   union ibv_gid *gid)
{
	for (size_t i = 0; i < table->count; i++) {
		const struct ibv_path_record *record = &table->rows[i].record;

		if (be16toh(record->dlid) == lid ||
		    be16toh(record->slid) == lid) {
			*gid = be16toh(record->dlid) == lid ? record->dgid
							    : record->sgid;
			return true;
		}
	}
	return false;
}

/*
 * Finds a host. The SA or the path file may know a LID or a GID that this
 * machine cannot discover, so those are passed on as they are.
 */
static int paths_find_host(struct paths_run *run, const char *text,
			   struct cli_host *host)
{
	int source = run->settings.path_source, lid, ret;
	bool is_lid = cli_parse_number(text, SL_LID_MAX, &lid);

	cli_host_init(&run->fabric.port, host);
	if (is_lid && (source == SL_SOURCE_UMAD || source == SL_SOURCE_QP)) {
		host->query.dlid = lid;
		return 0;
	}
	if (is_lid && table_find_lid(&run->table, lid, &host->query.dgid))
		return 0;
	ret = cli_host_find(&run->fabric, text, host, &run->why);
	if (ret && paths_use_file(run) && sl_gid_parse(text, &host->query.dgid))
		return 0;
	return ret;
}

static int paths_find_all_hosts(struct paths_run *run, struct cli_hosts *hosts)
{
	struct cli_fabric *fabric = &run->fabric;
	struct sl_reason cause;
	int ret = cli_fabric_discover(fabric, &cause);

	if (ret)
		return sl_fail(&run->why, ret,
			       "cannot list the hosts, so name them: %s",
			       cause.text);
	for (size_t i = 0; !ret && i < fabric->host_count; i++) {
		struct cli_host host;

		cli_host_from_port(fabric, fabric->hosts[i], &host);
		ret = cli_hosts_add(hosts, &host, &run->why);
	}
	return ret;
}

/* Warns of a host that cannot be found, and goes on with the others. */
static int paths_find_named_hosts(struct paths_run *run,
				  const struct cli_names *names,
				  struct cli_hosts *hosts)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < names->count; i++) {
		struct cli_host host;

		ret = paths_find_host(run, names->name[i], &host);
		if (!ret) {
			ret = cli_hosts_add_adapters(hosts, &run->fabric,
						     names->name[i], &host,
						     &run->why);
		} else if (ret != -FI_EINVAL) {
			cli_warn("%s", run->why.text);
			run->unknown++;
			ret = 0;
		}
	}
	return ret;
}

static int paths_find_sources(struct paths_run *run)
{
	const struct cli_options *options = run->options;
	struct cli_hosts *from = &run->listing.from, *to = &run->listing.to;
	struct cli_host here;
	int ret = 0;

	if (run->sources.count)
		return paths_find_named_hosts(run, &run->sources, from);
	if (options->from)
		return paths_use_file(run) ? 0
					   : paths_find_all_hosts(run, from);
	if (paths_use_file(run) &&
	    (!to->count || (!options->matrix && !run->fabric.port.device[0])))
		return 0;

	if (!options->matrix) {
		cli_host_init_local(&run->fabric.port, &here);
		return cli_hosts_add(from, &here, &run->why);
	}
	for (size_t i = 0; !ret && i < to->count; i++)
		ret = cli_hosts_add(from, &to->host[i], &run->why);
	return ret;
}

static int paths_expand_lists(struct paths_run *run)
{
	const struct cli_options *options = run->options;
	bool named = options->from && strcmp(options->from, "all") != 0;
	int ret = cli_names_expand(&run->destinations, &run->fabric,
				   (const char *const *) options->operands,
				   options->operand_count, &run->why);

	if (ret)
		return ret;
	return cli_names_expand(&run->sources, &run->fabric, &options->from,
				named, &run->why);
}

int cli_listing_make_pairs(struct cli_listing *listing, struct sl_reason *why)
{
	size_t columns = listing->to.count;
	size_t count = listing->from.count * columns;

	if (count > SL_TABLE_MAX_ROWS)
		return sl_fail(
			why, -FI_E2BIG,
			"that makes %zu pairs, and the limit is %d: name "
			"the hosts, or one source with --from",
			count, SL_TABLE_MAX_ROWS);
	listing->path = calloc(count + 1, sizeof(*listing->path));
	if (!listing->path)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	for (size_t i = 0; i < count; i++) {
		listing->path[i].from = &listing->from.host[i / columns];
		listing->path[i].to = &listing->to.host[i % columns];
	}
	listing->count = count;
	return 0;
}

static size_t listing_report_failures(const struct cli_listing *listing)
{
	size_t failures = 0;

	for (size_t i = 0; i < listing->count; i++) {
		if (listing->path[i].status && failures++ < FAILURES_SHOWN)
			cli_warn("%s", cli_path_error(&listing->path[i]));
	}
	if (failures > FAILURES_SHOWN)
		cli_warn("%zu of %zu lookups failed; --format json lists them",
			 failures, listing->count);
	return failures;
}

static enum cli_status paths_fail(const struct paths_run *run,
				  enum cli_status status)
{
	cli_warn("%s", run->why.text);
	return status;
}

static enum cli_status status_from_error(int error)
{
	return error == -FI_EINVAL || error == -FI_E2BIG ? CLI_USAGE
							 : CLI_PROBLEM;
}

/* Chooses the local port, and prefers the one whose GID --from gives. */
static int paths_choose_port(struct paths_run *run)
{
	const struct cli_options *options = run->options;
	union ibv_gid gid;
	bool by_gid = options->from && sl_gid_parse(options->from, &gid);
	int ret =
		cli_port_choose(&run->fabric.port, options->device,
				options->port, by_gid ? &gid : NULL, &run->why);

	if (options->device || options->port)
		return ret;
	return cli_settings_bypass_sa(&run->settings) ? 0 : ret;
}

static enum cli_status paths_look_up_and_print(struct paths_run *run)
{
	const struct cli_options *options = run->options;
	struct cli_listing *listing = &run->listing;
	bool grid = options->matrix && options->format == CLI_TABLE;
	bool failed;
	int ret;

	if (cli_settings_read(&options->overrides, &run->settings, &run->why))
		return paths_fail(run, CLI_USAGE);
	if (paths_choose_port(run))
		return paths_fail(run, CLI_PROBLEM);
	if (paths_use_file(run) &&
	    sl_table_load(&run->table, run->settings.path_file, &run->why))
		return paths_fail(run, CLI_USAGE);
	ret = paths_expand_lists(run);
	if (ret)
		return paths_fail(run, status_from_error(ret));

	if (run->destinations.count)
		ret = paths_find_named_hosts(run, &run->destinations,
					     &listing->to);
	else
		ret = paths_use_file(run)
			      ? 0
			      : paths_find_all_hosts(run, &listing->to);
	if (!ret && run->unknown && !listing->to.count)
		return CLI_PROBLEM;
	if (!ret)
		ret = paths_find_sources(run);
	if (ret)
		return paths_fail(run, status_from_error(ret));
	if (run->sources.count && !listing->from.count)
		return CLI_PROBLEM;

	if (paths_use_file(run) &&
	    !(listing->from.count && listing->to.count)) {
		ret = cli_listing_from_table(listing, &run->table, grid,
					     &run->why);
		if (!ret && !listing->count)
			ret = sl_fail(&run->why, -FI_ENOENT,
				      "%.256s has no row for that",
				      run->settings.path_file);
		failed = false;
	} else {
		sl_table_free(&run->table);
		ret = cli_listing_make_pairs(listing, &run->why);
		if (!ret)
			ret = cli_batch_run(listing->path, listing->count,
					    &run->fabric.port, &run->settings,
					    &run->why);
		failed = listing_report_failures(listing);
	}
	if (ret)
		return paths_fail(run, status_from_error(ret));

	if (grid)
		cli_listing_draw(listing, options->color);
	else if (!cli_listing_print(listing, options->format))
		return cli_out_of_memory();
	return failed || run->unknown ? CLI_PROBLEM : CLI_OK;
}

static enum cli_status paths_run(const struct cli_options *options)
{
	struct paths_run run = {.options = options};
	enum cli_status status = paths_look_up_and_print(&run);

	cli_batch_free(run.listing.path, run.listing.count);
	free(run.listing.path);
	free(run.listing.from.host);
	free(run.listing.to.host);
	cli_names_free(&run.sources);
	cli_names_free(&run.destinations);
	sl_table_free(&run.table);
	cli_fabric_close(&run.fabric);
	return status;
}

const struct cli_command cli_paths_command = {
	.name = "paths",
	.operands = "[DEST...]",
	.summary = "Print the paths that the provider would use",
	.keys = CLI_PATH_KEYS "fmc",
	.tsv = true,
	.run = paths_run,
};
