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

static struct fi_sl_stats read_meter(struct sl_meter *meter)
{
	struct fi_sl_stats stats = {0};

	meter->count(meter->fid, &stats);
	return stats;
}

static int get_stats(struct fi_sl_ops *ops, struct fi_sl_stats *out,
		     size_t size)
{
	struct sl_meter *meter = container_of(ops, struct sl_meter, ops);
	struct fi_sl_stats stats;

	if (!out)
		return -FI_EINVAL;
	sl_domain_lock(meter->domain);
	stats = read_meter(meter);
	sl_domain_unlock(meter->domain);

	copy_out(out, size, &stats, sizeof(stats));
	return 0;
}

static int get_path(struct fi_sl_ops *ops, fi_addr_t dest,
		    struct fi_sl_path *out, size_t size)
{
	struct sl_meter *meter = container_of(ops, struct sl_meter, ops);
	struct fi_sl_path path = {0};
	int ret;

	if (!meter->path)
		return -FI_ENOSYS;
	if (!out)
		return -FI_EINVAL;
	pthread_mutex_lock(&sl_cm_lock);
	sl_domain_lock(meter->domain);
	ret = meter->path(meter->fid, dest, &path);
	sl_domain_unlock(meter->domain);
	pthread_mutex_unlock(&sl_cm_lock);

	if (!ret)
		copy_out(out, size, &path, sizeof(path));
	return ret;
}

static int get_report(struct fi_sl_ops *ops, const void *err_data,
		      struct fi_sl_report *out, size_t size,
		      struct fi_sl_path *out_path, size_t path_size)
{
	struct sl_meter *meter = container_of(ops, struct sl_meter, ops);
	struct sl_engine *engine = &meter->domain->engine;
	uint32_t serial;
	struct fi_sl_report report;
	struct fi_sl_path path;
	int ret;

	if (!out)
		return -FI_EINVAL;
	sl_domain_lock(meter->domain);
	engine->patrol(engine);
	sl_domain_unlock(meter->domain);
	serial = meter->report;
	if (err_data)
		memcpy(&serial, err_data, sizeof(serial));
	ret = sl_ledger_read(&meter->domain->fabric->ledger, serial, &report,
			     &path);
	if (ret)
		return ret;
	copy_out(out, size, &report, sizeof(report));
	if (out_path)
		copy_out(out_path, path_size, &path, sizeof(path));
	return 0;
}

static void init(struct sl_meter *meter, struct sl_domain *domain,
		 struct fid *fid, sl_count_fn *count)
{
	meter->ops.size = sizeof(meter->ops);
	meter->ops.get_stats = get_stats;
	meter->ops.get_path = get_path;
	meter->ops.get_report = get_report;
	meter->domain = domain;
	meter->fid = fid;
	meter->count = count;
}

static struct fi_sl_stats read_last(struct sl_meter *meter)
{
	struct fi_sl_stats stats = read_meter(meter);

	if (meter->domain->fabric->settings.stats)
		sl_stats_print(&stats, meter->fid->fclass);
	return stats;
}

void sl_meter_start(struct sl_meter *meter, struct sl_domain *domain,
		    struct fid *fid, sl_count_fn *count)
{
	init(meter, domain, fid, count);
	DL_APPEND(domain->meters, meter);
}

void sl_meter_stop(struct sl_meter *meter)
{
	struct fi_sl_stats stats = read_last(meter);

	sl_stats_add(&meter->domain->closed, &stats, true);
	DL_DELETE(meter->domain->meters, meter);
}

static void count_total(struct fid *fid, struct fi_sl_stats *stats)
{
	struct sl_domain *domain = sl_domain_of(fid);
	struct sl_path_counts paths;
	struct sl_meter *meter;

	*stats = domain->closed;
	DL_FOREACH(domain->meters, meter) {
		struct fi_sl_stats part = read_meter(meter);

		sl_stats_add(stats, &part, false);
	}
	sl_resolver_counts(domain->fabric->resolver, &paths);
	stats->path_lookups = paths.lookups;
	stats->path_queries = paths.queries;
	stats->path_failures = paths.failures;
}

void sl_meter_start_total(struct sl_domain *domain)
{
	init(&domain->total, domain, &domain->fid.fid, count_total);
}

void sl_meter_stop_total(struct sl_domain *domain)
{
	read_last(&domain->total);
}

int sl_meter_open_ops(struct sl_meter *meter, const char *name, uint64_t flags,
		      void **ops)
{
	if (!name || strcmp(name, FI_SL_OPS) != 0)
		return -FI_ENOSYS;
	if (flags)
		return -FI_EBADFLAGS;
	*ops = &meter->ops;
	return 0;
}
