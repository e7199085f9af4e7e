/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "batch.h"
#include "kernel.h"
#include "text.h"

#define IN_FLIGHT 64
#define PROGRESS_POLL_MS 200
/* So many answers miss one of 8 equally likely SLs once in 26 million times. */
#define ANSWERS_WITHOUT_NEWS 128

struct batch {
	const struct cli_port *port;
	struct sl_settings settings;
	struct sl_resolver *resolver;
	struct sl_wake wake;
	size_t done;
	/* This counts the lookups that have timed out in a row. */
	size_t timeouts;
	struct batch_slot {
		struct sl_lookup lookup;
		/* The slot is free while this is NULL. */
		struct cli_path *path;
	} slot[IN_FLIGHT];
};

/* The kernel knows only the paths that start at a local verbs device. */
static bool path_starts_here(const struct cli_port *port,
			     const struct cli_path *path)
{
	return port->verbs && path->from->local;
}

static void batch_make_query(const struct batch *batch,
			     const struct cli_path *path,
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
	/*
	 * The kernel cannot resolve a route that starts elsewhere, so the
	 * lookup returns only the fields that the file or the fixed SL gives.
	 */
	if ((cli_settings_bypass_sa(&batch->settings) ||
	     query->link != SL_LINK_INFINIBAND) &&
	    !path_starts_here(batch->port, path))
		query->use = SL_PATH_ACCEPT;
}

static void batch_finish_path(struct batch *batch, struct cli_path *path,
			      int status, const struct sl_path *found,
			      const struct sl_reason *why)
{
	path->status = status;
	if (status) {
		path->error = strdup(why->text);
	} else {
		sl_row_from_record(&path->row, &found->record);
		path->source = sl_path_source_name(found->source);
	}
	batch->done++;
}

/* Starts a lookup, or finishes @path at once and leaves @slot free. */
static void batch_start_lookup(struct batch *batch, struct batch_slot *slot,
			       struct cli_path *path)
{
	struct sl_path_query query;
	struct sl_reason why;
	struct sl_path found = {0};
	int ret;

	batch_make_query(batch, path, &query);
	if (batch->timeouts >= IN_FLIGHT) {
		/* Each further lookup would also wait for the whole timeout. */
		ret = sl_fail(&why, -FI_ETIMEDOUT,
			      "did not ask for the path to %s, as the last %d "
			      "lookups timed out",
			      cli_host_label(path->to).text, IN_FLIGHT);
	} else if (sl_resolver_serves(batch->resolver, query.link, &why)) {
		slot->path = path;
		sl_lookup_start(&slot->lookup, batch->resolver, &query,
				&batch->wake);
		return;
	} else if (path_starts_here(batch->port, path)) {
		ret = cli_kernel_path(&query, &found, &why);
	} else {
		ret = sl_fail(&why, -FI_EHOSTUNREACH,
			      "on %s only %s itself knows its paths",
			      cli_link_name(query.link),
			      cli_host_label(path->from).text);
	}
	batch_finish_path(batch, path, ret, &found, &why);
}

static void batch_collect_lookup(struct batch *batch, struct batch_slot *slot)
{
	int status = sl_lookup_status(&slot->lookup);

	if (status == -FI_EINPROGRESS)
		return;
	sl_lookup_cancel(&slot->lookup);
	batch->timeouts = status == -FI_ETIMEDOUT ? batch->timeouts + 1 : 0;
	batch_finish_path(batch, slot->path, status, &slot->lookup.path,
			  &slot->lookup.why);
	slot->path = NULL;
}

static void batch_look_up_all(struct batch *batch, struct cli_path *paths,
			      size_t count)
{
	struct cli_progress progress = {.what = "paths looked up"};
	size_t started = 0;

	while (batch->done < count) {
		size_t before = batch->done + started;

		sl_wake_clear(&batch->wake);
		for (size_t i = 0; i < IN_FLIGHT; i++) {
			if (batch->slot[i].path)
				batch_collect_lookup(batch, &batch->slot[i]);
		}
		for (size_t i = 0; i < IN_FLIGHT && started < count; i++) {
			if (!batch->slot[i].path)
				batch_start_lookup(batch, &batch->slot[i],
						   &paths[started++]);
		}
		cli_progress_show(&progress, batch->done, count);
		if (batch->done + started == before)
			sl_wake_wait(&batch->wake, PROGRESS_POLL_MS);
	}
	cli_progress_end(&progress);
}

static int batch_choose_source(struct batch *batch,
			       const struct cli_path *paths, size_t count,
			       struct sl_reason *why)
{
	struct sl_settings *settings = &batch->settings;
	bool elsewhere = false;

	for (size_t i = 0; i < count; i++) {
		if (paths[i].to->query.link != SL_LINK_INFINIBAND)
			return 0;
		elsewhere |= !path_starts_here(batch->port, &paths[i]);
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
	struct batch *batch = calloc(1, sizeof(*batch));
	int ret;

	if (!batch)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	batch->port = port;
	batch->settings = *settings;
	/* The commands show what the SA answers now. */
	batch->settings.node_cache = false;
	ret = batch_choose_source(batch, paths, count, why);
	if (!ret)
		ret = sl_resolver_get(&batch->settings, &batch->resolver, why);
	if (ret)
		goto free_batch;
	if (count && sl_resolver_serves(batch->resolver, paths->to->query.link,
					why) < 0) {
		ret = -FI_EINVAL;
		goto put_resolver;
	}
	ret = sl_wake_open(&batch->wake);
	if (ret) {
		sl_fail(why, ret, "cannot wait for lookups: %s",
			strerror(-ret));
		goto put_resolver;
	}

	batch_look_up_all(batch, paths, count);
	sl_wake_close(&batch->wake);
put_resolver:
	sl_resolver_put(batch->resolver);
free_batch:
	free(batch);
	return ret;
}

void cli_batch_free(struct cli_path *paths, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(paths[i].error);
		paths[i].error = NULL;
	}
}

void cli_batch_confirm_sls(struct cli_path *sa, const struct cli_path *job,
			   size_t count, const struct cli_port *port,
			   const struct sl_settings *settings)
{
	struct cli_path *again = calloc(count + 1, sizeof(*again));
	uint16_t *seen = calloc(count + 1, sizeof(*seen));
	bool failed = !again || !seen;
	struct sl_reason why;

	for (size_t repeats = 0; !failed && repeats < ANSWERS_WITHOUT_NEWS;) {
		const struct cli_path *answer = again;
		bool news = false;
		size_t asked = 0;

		for (size_t i = 0; i < count; i++) {
			if (cli_path_sls_differ(&sa[i], &job[i]))
				again[asked++] = (struct cli_path){
					.from = sa[i].from, .to = sa[i].to};
		}
		failed = !asked ||
			 cli_batch_run(again, asked, port, settings, &why);
		for (size_t i = 0; i < count && !failed; i++) {
			int sl;

			if (!cli_path_sls_differ(&sa[i], &job[i]))
				continue;
			sl = cli_path_sl(answer++);
			failed = sl < 0;
			if (failed || sl == cli_path_sl(&sa[i]))
				continue;
			news |= !(seen[i] >> sl & 1);
			seen[i] |= 1U << sl;
			if (sl == cli_path_sl(&job[i]))
				sl_record_set(&sa[i].row.record, SL_RECORD_SL,
					      sl);
		}
		cli_batch_free(again, asked);
		repeats = news ? 0 : repeats + asked;
	}
	free(seen);
	free(again);
}
