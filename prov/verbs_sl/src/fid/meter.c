/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "base/stats.h"
#include "fid/domain.h"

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

	memset(out, 0, size);
	memcpy(out, &stats, MIN(size, sizeof(stats)));
	return 0;
}

static void init(struct sl_meter *meter, struct sl_domain *domain,
		 struct fid *fid, sl_count_fn *count)
{
	meter->ops.size = sizeof(meter->ops);
	meter->ops.get_stats = get_stats;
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

	/* These say what is there now, and the object no longer is. */
	stats.cq_device_cqs = 0;
	stats.rx_backlog = 0;
	sl_stats_add(&meter->domain->closed, &stats);
	DL_DELETE(meter->domain->meters, meter);
}

static void count_total(struct fid *fid, struct fi_sl_stats *stats)
{
	struct sl_domain *domain = sl_domain_of(fid);
	struct sl_meter *meter;

	*stats = domain->closed;
	DL_FOREACH(domain->meters, meter) {
		struct fi_sl_stats part = read_meter(meter);

		sl_stats_add(stats, &part);
	}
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
