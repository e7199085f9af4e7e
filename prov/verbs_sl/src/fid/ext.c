/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "base/stats.h"
#include "fid/domain.h"

/* The caller's struct may be older or newer than ours. */
static void ext_copy_out(void *out, size_t size, const void *ours, size_t len)
{
	memset(out, 0, size);
	memcpy(out, ours, MIN(size, len));
}

static struct fi_sl_stats ext_count(struct sl_ext *ext)
{
	struct fi_sl_stats stats = {0};

	ext->count(ext->fid, &stats);
	return stats;
}

static int ext_get_stats(struct fi_sl_ops *ops, struct fi_sl_stats *out,
			 size_t size)
{
	struct sl_ext *ext = container_of(ops, struct sl_ext, ops);
	struct fi_sl_stats stats;

	if (!out)
		return -FI_EINVAL;
	sl_domain_lock(ext->domain);
	stats = ext_count(ext);
	sl_domain_unlock(ext->domain);

	ext_copy_out(out, size, &stats, sizeof(stats));
	return 0;
}

static int ext_get_path(struct fi_sl_ops *ops, fi_addr_t dest,
			struct fi_sl_path *out, size_t size)
{
	struct sl_ext *ext = container_of(ops, struct sl_ext, ops);
	struct fi_sl_path path = {0};
	int ret;

	if (!ext->path)
		return -FI_ENOSYS;
	if (!out)
		return -FI_EINVAL;
	sl_domain_lock(ext->domain);
	ret = ext->path(ext->fid, dest, &path);
	sl_domain_unlock(ext->domain);

	if (!ret)
		ext_copy_out(out, size, &path, sizeof(path));
	return ret;
}

static int ext_get_report(struct fi_sl_ops *ops, const void *err_data,
			  struct fi_sl_report *out, size_t size,
			  struct fi_sl_path *out_path, size_t path_size)
{
	struct sl_ext *ext = container_of(ops, struct sl_ext, ops);
	struct sl_domain *domain = ext->domain;
	struct fi_sl_report report;
	struct fi_sl_path path;
	uint32_t serial = 0;
	int ret;

	if (!out)
		return -FI_EINVAL;
	sl_domain_lock(domain);
	domain->progress.watchdog(&domain->progress);
	sl_domain_unlock(domain);
	if (err_data)
		memcpy(&serial, err_data, sizeof(serial));
	else if (ext->report)
		serial = *ext->report;
	ret = sl_report_store_read(&domain->fabric->reports, serial, &report,
				   &path);
	if (ret)
		return ret;
	ext_copy_out(out, size, &report, sizeof(report));
	if (out_path)
		ext_copy_out(out_path, path_size, &path, sizeof(path));
	return 0;
}

static const struct fi_sl_ops ext_ops = {
	.size = sizeof(struct fi_sl_ops),
	.get_stats = ext_get_stats,
	.get_path = ext_get_path,
	.get_report = ext_get_report,
};

/* Counts an object that is closing, and prints that if FI_OFI_SL_STATS asks. */
static struct fi_sl_stats ext_count_final(struct sl_ext *ext)
{
	struct fi_sl_stats stats = ext_count(ext);

	if (ext->domain->fabric->settings.stats)
		sl_stats_print(&stats, ext->fid->fclass);
	return stats;
}

void sl_ext_start(struct sl_ext *ext, struct sl_domain *domain)
{
	SL_ASSERT_HELD(&domain->lock);
	ext->ops = ext_ops;
	ext->domain = domain;
	DL_APPEND(domain->objects, ext);
}

void sl_ext_stop(struct sl_ext *ext)
{
	struct fi_sl_stats stats = ext_count_final(ext);

	SL_ASSERT_HELD(&ext->domain->lock);
	sl_stats_add(&ext->domain->closed, &stats, true);
	DL_DELETE(ext->domain->objects, ext);
}

static void domain_count(struct fid *fid, struct fi_sl_stats *stats)
{
	struct sl_domain *domain = sl_domain_of(fid);
	struct sl_path_counts paths;
	struct sl_ext *ext;

	*stats = domain->closed;
	DL_FOREACH(domain->objects, ext) {
		struct fi_sl_stats part = ext_count(ext);

		sl_stats_add(stats, &part, false);
	}
	sl_resolver_counts(domain->fabric->resolver, &paths);
	stats->path_lookups = paths.lookups;
	stats->path_queries = paths.queries;
	stats->path_failures = paths.failures;
	stats->path_node_hits = paths.node_hits;
	stats->path_node_waits = paths.node_waits;
}

void sl_ext_start_domain(struct sl_domain *domain)
{
	domain->ext = (struct sl_ext){
		.fid = &domain->fid.fid,
		.count = domain_count,
		.report = &domain->health.last_report,
		.ops = ext_ops,
		.domain = domain,
	};
}

void sl_ext_stop_domain(struct sl_domain *domain)
{
	ext_count_final(&domain->ext);
}

int sl_ext_open_ops(struct sl_ext *ext, const char *name, uint64_t flags,
		    void **ops)
{
	if (!name || strcmp(name, FI_SL_OPS) != 0)
		return -FI_ENOSYS;
	if (flags)
		return -FI_EBADFLAGS;
	*ops = &ext->ops;
	return 0;
}
