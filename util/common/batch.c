/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "batch.h"
#include "kernel.h"
#include "text.h"

#define IN_FLIGHT 64
#define PROGRESS_POLL_MS 200

struct run {
	const struct cli_port *port;
	struct sl_settings settings;
	struct sl_resolver *resolver;
	struct sl_wake wake;
	size_t done;
	size_t silences; /* since the last lookup that ended otherwise */
	struct slot {
		struct sl_lookup lookup;
		struct cli_path *path; /* NULL while it is free */
	} slot[IN_FLIGHT];
};

/* Only for such a path can the kernel be asked. */
static bool starts_here(const struct cli_port *port,
			const struct cli_path *path)
{
	return port->verbs && path->from->local;
}

static void make_query(const struct run *run, const struct cli_path *path,
		       struct sl_path_query *query)
{
	*query = path->to->query;
	if (!path->from->implied) {
		query->sgid = path->from->query.dgid;
		query->slid = path->from->query.dlid;
		query->src = path->from->query.dst;
	}
	if (!path->from->implied && path->from->local) {
		memcpy(query->device, path->from->query.device,
		       sizeof(query->device));
		query->port = path->from->query.port;
	}
	/* Shows what the file or the setting says, without the rest. */
	if ((cli_settings_bypass_sa(&run->settings) ||
	     query->link != SL_LINK_INFINIBAND) &&
	    !starts_here(run->port, path))
		query->use = SL_PATH_ACCEPT;
}

static void finish(struct run *run, struct cli_path *path, int status,
		   const struct sl_path *found, const struct sl_reason *why)
{
	path->status = status;
	if (status) {
		path->error = strdup(why->text);
	} else {
		sl_row_from_record(&path->row, &found->record);
		path->source = sl_path_source_name(found->source);
	}
	run->done++;
}

/* Leaves the slot free if the path did not need the resolver. */
static void start(struct run *run, struct slot *slot, struct cli_path *path)
{
	struct sl_path_query query;
	struct sl_reason why;
	struct sl_path found = {0};
	int ret;

	make_query(run, path, &query);
	if (run->silences >= IN_FLIGHT) {
		/* Each would take the whole timeout to say the same. */
		ret = sl_fail(&why, -FI_ETIMEDOUT,
			      "did not ask for the path to %s, as the last %d "
			      "lookups timed out",
			      cli_host_label(path->to).text, IN_FLIGHT);
	} else if (sl_resolver_serves(run->resolver, query.link, &why)) {
		slot->path = path;
		sl_lookup_start(&slot->lookup, run->resolver, &query,
				&run->wake);
		return;
	} else if (starts_here(run->port, path)) {
		ret = cli_kernel_path(&query, &found, &why);
	} else {
		ret = sl_fail(&why, -FI_EHOSTUNREACH,
			      "on %s only %s itself knows its paths",
			      cli_link_name(query.link),
			      cli_host_label(path->from).text);
	}
	finish(run, path, ret, &found, &why);
}

static void collect(struct run *run, struct slot *slot)
{
	int status = sl_lookup_status(&slot->lookup);

	if (status == -FI_EINPROGRESS)
		return;
	sl_lookup_cancel(&slot->lookup);
	run->silences = status == -FI_ETIMEDOUT ? run->silences + 1 : 0;
	finish(run, slot->path, status, &slot->lookup.path, &slot->lookup.why);
	slot->path = NULL;
}

static void look_up(struct run *run, struct cli_path *paths, size_t count)
{
	struct cli_progress progress = {0};
	size_t started = 0;

	while (run->done < count) {
		size_t before = run->done + started;

		sl_wake_clear(&run->wake);
		for (size_t i = 0; i < IN_FLIGHT; i++) {
			if (run->slot[i].path)
				collect(run, &run->slot[i]);
		}
		for (size_t i = 0; i < IN_FLIGHT && started < count; i++) {
			if (!run->slot[i].path)
				start(run, &run->slot[i], &paths[started++]);
		}
		cli_progress_show(&progress, run->done, count);
		if (run->done + started == before)
			sl_wake_wait(&run->wake, PROGRESS_POLL_MS);
	}
	cli_progress_end(&progress);
}

static int choose_source(struct run *run, const struct cli_path *paths,
			 size_t count, struct sl_reason *why)
{
	struct sl_settings *settings = &run->settings;
	bool elsewhere = false;

	for (size_t i = 0; i < count; i++) {
		if (paths[i].to->query.link != SL_LINK_INFINIBAND)
			return 0;
		elsewhere |= !starts_here(run->port, &paths[i]);
	}
	if (elsewhere && settings->path_source == SL_SOURCE_AUTO)
		settings->path_source = SL_SOURCE_UMAD;
	if (elsewhere && settings->path_source == SL_SOURCE_CM)
		return sl_fail(why, -FI_EINVAL,
			       "the cm source knows only the paths that start "
			       "at a verbs device of this machine: use "
			       "--source umad");
	return 0;
}

int cli_batch_run(struct cli_path *paths, size_t count,
		  const struct cli_port *port,
		  const struct sl_settings *settings, struct sl_reason *why)
{
	struct run *run = calloc(1, sizeof(*run));
	int ret;

	if (!run)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	run->port = port;
	run->settings = *settings;
	ret = choose_source(run, paths, count, why);
	if (!ret)
		ret = sl_resolver_get(&run->settings, &run->resolver, why);
	if (ret)
		goto free_run;
	if (count &&
	    sl_resolver_serves(run->resolver, paths->to->query.link, why) < 0) {
		ret = -FI_EINVAL;
		goto put_resolver;
	}
	ret = sl_wake_open(&run->wake);
	if (ret) {
		sl_fail(why, ret, "cannot wait for lookups: %s",
			strerror(-ret));
		goto put_resolver;
	}

	look_up(run, paths, count);
	sl_wake_close(&run->wake);
put_resolver:
	sl_resolver_put(run->resolver);
free_run:
	free(run);
	return ret;
}

void cli_batch_free(struct cli_path *paths, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(paths[i].error);
}
