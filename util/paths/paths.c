/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "fi_sl paths": works out which pairs are meant, and looks them up. */
#include <stdlib.h>

#include "common/text.h"
#include "paths.h"

#define FAILURES_SHOWN 10

struct job {
	const struct cli_options *options;
	struct sl_settings settings;
	struct cli_fabric fabric;
	struct sl_table table; /* empty unless the source is a file */
	struct cli_listing listing;
	size_t unknown; /* destinations that could not be found */
	struct sl_reason why;
};

static bool reads_file(const struct job *job)
{
	int source = job->settings.path_source;

	/* On InfiniBand a file counts only if the source says so. */
	return source == SL_SOURCE_FILE ||
	       (source == SL_SOURCE_AUTO && *job->settings.path_file &&
		job->fabric.port.link == SL_LINK_ROCE);
}

static bool lid_in_table(const struct sl_table *table, int lid,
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

/* The SA and a file can name hosts that this machine cannot see. */
static int find_host(struct job *job, const char *text, struct cli_host *host)
{
	int source = job->settings.path_source, lid, ret;
	bool is_lid = cli_parse_number(text, SL_LID_MAX, &lid);

	cli_host_init(&job->fabric.port, host);
	if (is_lid && (source == SL_SOURCE_UMAD || source == SL_SOURCE_QP)) {
		host->query.dlid = lid;
		return 0;
	}
	if (is_lid && lid_in_table(&job->table, lid, &host->query.dgid))
		return 0;
	ret = cli_host_find(&job->fabric, text, host, &job->why);
	if (ret && reads_file(job) && sl_gid_parse(text, &host->query.dgid))
		return 0;
	return ret;
}

static int make_room(struct job *job, struct cli_hosts *hosts, size_t count)
{
	hosts->host = calloc(count + 1, sizeof(*hosts->host));
	return hosts->host ? 0
			   : sl_fail(&job->why, -FI_ENOMEM, "out of memory");
}

static int every_host(struct job *job, struct cli_hosts *hosts)
{
	struct cli_fabric *fabric = &job->fabric;
	struct sl_reason cause;
	int ret = cli_fabric_discover(fabric, &cause);

	if (ret)
		return sl_fail(&job->why, ret,
			       "cannot list the hosts, so name them: %s",
			       cause.text);
	ret = make_room(job, hosts, fabric->host_count);
	for (; !ret && hosts->count < fabric->host_count; hosts->count++)
		cli_host_from_port(fabric, fabric->hosts[hosts->count],
				   &hosts->host[hosts->count]);
	return ret;
}

/* One host that is down does not hide the others' paths. */
static int find_destinations(struct job *job)
{
	const struct cli_options *options = job->options;
	struct cli_hosts *to = &job->listing.to;
	int ret = make_room(job, to, options->operand_count);

	for (int i = 0; !ret && i < options->operand_count; i++) {
		ret = find_host(job, options->operands[i],
				&to->host[to->count]);
		to->count += !ret;
		if (ret && ret != -FI_EINVAL) {
			cli_warn("%s", job->why.text);
			job->unknown++;
			ret = 0;
		}
	}
	return ret;
}

static int find_sources(struct job *job)
{
	const struct cli_options *options = job->options;
	struct cli_hosts *from = &job->listing.from, *to = &job->listing.to;
	const char *text = options->from;
	int ret;

	if (text && !strcmp(text, "all"))
		return reads_file(job) ? 0 : every_host(job, from);
	if (!text && reads_file(job) &&
	    (!to->count || (!options->matrix && !job->fabric.port.device[0])))
		return 0;

	from->count = !text && options->matrix ? to->count : 1;
	ret = make_room(job, from, from->count);
	if (ret)
		return ret;
	if (text)
		return find_host(job, text, from->host);
	if (options->matrix)
		memcpy(from->host, to->host, to->count * sizeof(*to->host));
	else
		cli_host_here(&job->fabric.port, from->host);
	return 0;
}

int cli_listing_pair_up(struct cli_listing *listing, struct sl_reason *why)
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

static size_t report_failures(const struct cli_listing *listing)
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

static enum cli_status give_up(const struct job *job, enum cli_status status)
{
	cli_warn("%s", job->why.text);
	return status;
}

static enum cli_status status_of(int error)
{
	return error == -FI_EINVAL || error == -FI_E2BIG ? CLI_USAGE
							 : CLI_PROBLEM;
}

/* --from may name another port of this machine. */
static int choose_port(struct job *job)
{
	const struct cli_options *options = job->options;
	union ibv_gid gid;
	bool by_gid = options->from && sl_gid_parse(options->from, &gid);
	int ret =
		cli_port_choose(&job->fabric.port, options->device,
				options->port, by_gid ? &gid : NULL, &job->why);

	if (options->device || options->port)
		return ret;
	return cli_settings_bypass_sa(&job->settings) ? 0 : ret;
}

static enum cli_status run(struct job *job)
{
	const struct cli_options *options = job->options;
	struct cli_listing *listing = &job->listing;
	bool grid = options->matrix && options->format == CLI_TABLE;
	bool failed;
	int ret;

	if (cli_settings_read(&options->overrides, &job->settings, &job->why))
		return give_up(job, CLI_USAGE);
	if (choose_port(job))
		return give_up(job, CLI_PROBLEM);
	if (reads_file(job) &&
	    sl_table_load(&job->table, job->settings.path_file, &job->why))
		return give_up(job, CLI_USAGE);

	if (options->operand_count)
		ret = find_destinations(job);
	else
		ret = reads_file(job) ? 0 : every_host(job, &listing->to);
	if (!ret && job->unknown && !listing->to.count)
		return CLI_PROBLEM;
	if (!ret)
		ret = find_sources(job);
	if (ret)
		return give_up(job, status_of(ret));

	if (reads_file(job) && !(listing->from.count && listing->to.count)) {
		ret = cli_listing_from_table(listing, &job->table, grid,
					     &job->why);
		if (!ret && !listing->count)
			ret = sl_fail(&job->why, -FI_ENOENT,
				      "%.256s has no row for that",
				      job->settings.path_file);
		failed = false;
	} else {
		sl_table_free(&job->table);
		ret = cli_listing_pair_up(listing, &job->why);
		if (!ret)
			ret = cli_batch_run(listing->path, listing->count,
					    &job->fabric.port, &job->settings,
					    &job->why);
		failed = report_failures(listing);
	}
	if (ret)
		return give_up(job, status_of(ret));

	if (grid)
		cli_listing_draw(listing, options->color);
	else if (!cli_listing_print(listing, options->format))
		return cli_out_of_memory();
	return failed || job->unknown ? CLI_PROBLEM : CLI_OK;
}

enum cli_status cli_paths(const struct cli_options *options)
{
	struct job job = {.options = options};
	enum cli_status status = run(&job);

	cli_batch_free(job.listing.path, job.listing.count);
	free(job.listing.path);
	free(job.listing.from.host);
	free(job.listing.to.host);
	sl_table_free(&job.table);
	cli_fabric_close(&job.fabric);
	return status;
}
