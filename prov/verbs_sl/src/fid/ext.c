/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "base/stats.h"
#include "fid/domain.h"
#include "fid/eq.h"

/* The caller's struct may be older or newer than ours. */
static void copy_out(void *out, size_t size, const void *ours, size_t len)
{
	memset(out, 0, size);
	memcpy(out, ours, MIN(size, len));
}

static struct fi_sl_stats read_meter(struct sl_ext *ext)
{
	struct fi_sl_stats stats = {0};

	ext->count(ext->fid, &stats);
	return stats;
}

static int get_stats(struct fi_sl_ops *ops, struct fi_sl_stats *out,
		     size_t size)
{
	struct sl_ext *ext = container_of(ops, struct sl_ext, ops);
	struct fi_sl_stats stats;

	if (!out)
		return -FI_EINVAL;
	sl_domain_lock(ext->domain);
	stats = read_meter(ext);
	sl_domain_unlock(ext->domain);

	copy_out(out, size, &stats, sizeof(stats));
	return 0;
}

static int get_path(struct fi_sl_ops *ops, fi_addr_t dest,
		    struct fi_sl_path *out, size_t size)
{
	struct sl_ext *ext = container_of(ops, struct sl_ext, ops);
	struct fi_sl_path path = {0};
	int ret;

	if (!ext->path)
		return -FI_ENOSYS;
	if (!out)
		return -FI_EINVAL;
	pthread_mutex_lock(&sl_cm_lock);
	sl_domain_lock(ext->domain);
	ret = ext->path(ext->fid, dest, &path);
	sl_domain_unlock(ext->domain);
	pthread_mutex_unlock(&sl_cm_lock);

	if (!ret)
		copy_out(out, size, &path, sizeof(path));
	return ret;
}

static int get_report(struct fi_sl_ops *ops, const void *err_data,
		      struct fi_sl_report *out, size_t size,
		      struct fi_sl_path *out_path, size_t path_size)
{
	struct sl_ext *ext = container_of(ops, struct sl_ext, ops);
	struct sl_progress *progress = &ext->domain->progress;
	uint32_t serial;
	struct fi_sl_report report;
	struct fi_sl_path path;
	int ret;

	if (!out)
		return -FI_EINVAL;
	sl_domain_lock(ext->domain);
	progress->patrol(progress);
	sl_domain_unlock(ext->domain);
	serial = ext->report;
	if (err_data)
		memcpy(&serial, err_data, sizeof(serial));
	ret = sl_ledger_read(&ext->domain->fabric->ledger, serial, &report,
			     &path);
	if (ret)
		return ret;
	copy_out(out, size, &report, sizeof(report));
	if (out_path)
		copy_out(out_path, path_size, &path, sizeof(path));
	return 0;
}

static void init(struct sl_ext *ext, struct sl_domain *domain, struct fid *fid,
		 sl_count_fn *count)
{
	ext->ops.size = sizeof(ext->ops);
	ext->ops.get_stats = get_stats;
	ext->ops.get_path = get_path;
	ext->ops.get_report = get_report;
	ext->domain = domain;
	ext->fid = fid;
	ext->count = count;
}

static struct fi_sl_stats read_last(struct sl_ext *ext)
{
	struct fi_sl_stats stats = read_meter(ext);

	if (ext->domain->fabric->settings.stats)
		sl_stats_print(&stats, ext->fid->fclass);
	return stats;
}

void sl_ext_start(struct sl_ext *ext, struct sl_domain *domain, struct fid *fid,
		  sl_count_fn *count)
{
	init(ext, domain, fid, count);
	DL_APPEND(domain->exts, ext);
}

void sl_ext_stop(struct sl_ext *ext)
{
	struct fi_sl_stats stats = read_last(ext);

	sl_stats_add(&ext->domain->closed, &stats, true);
	DL_DELETE(ext->domain->exts, ext);
}

static void count_total(struct fid *fid, struct fi_sl_stats *stats)
{
	struct sl_domain *domain = sl_domain_of(fid);
	struct sl_path_counts paths;
	struct sl_ext *ext;

	*stats = domain->closed;
	DL_FOREACH(domain->exts, ext) {
		struct fi_sl_stats part = read_meter(ext);

		sl_stats_add(stats, &part, false);
	}
	sl_resolver_counts(domain->fabric->resolver, &paths);
	stats->path_lookups = paths.lookups;
	stats->path_queries = paths.queries;
	stats->path_failures = paths.failures;
}

void sl_ext_start_total(struct sl_domain *domain)
{
	init(&domain->total, domain, &domain->fid.fid, count_total);
}

void sl_ext_stop_total(struct sl_domain *domain)
{
	read_last(&domain->total);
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
