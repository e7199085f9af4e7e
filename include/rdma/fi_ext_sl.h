/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Extensions of the ofi_sl provider; see fi_ofi_sl(7).
 *
 * Structures here only ever grow at their end, and every call takes the size
 * that the caller was compiled with, so a program works with older and newer
 * providers alike. Fields that the provider does not know read as zero.
 */
#ifndef FI_EXT_SL_H
#define FI_EXT_SL_H

#include <stddef.h>
#include <stdint.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The name for fi_open_ops() on a domain, CQ, endpoint or shared context. */
#define FI_SL_OPS "ofi_sl_ops_v1"

/*
 * A CQ fills the cq_ fields, an endpoint the tx_ and rx_ fields, and a shared
 * receive context the rx_ fields. A domain sums all its objects, closed ones
 * included.
 */
struct fi_sl_stats {
	uint64_t cq_polls;	/* calls of ibv_poll_cq */
	uint64_t cq_entries;	/* completions that those calls returned */
	uint64_t cq_device_cqs; /* device CQs in use now */
	uint64_t tx_requests;	/* sends, RMA and atomics given to the device */
	uint64_t tx_doorbells;	/* calls of ibv_post_send */
	uint64_t tx_signaled;	/* requests that asked for a completion */
	uint64_t rx_requests;	/* receives given to the device */
	uint64_t rx_doorbells;	/* calls of ibv_post_recv or _srq_recv */
	uint64_t rx_backlog;	/* receives waiting in software now */
	uint64_t rx_backlog_max; /* the most that have waited in one queue */
};

/* Belongs to the object that it was opened on, and lives as long. */
struct fi_sl_ops {
	size_t size;
	int (*get_stats)(struct fi_sl_ops *ops, struct fi_sl_stats *stats,
			 size_t size);
};

/* Returns 0, or -FI_ENOSYS if @fid is not an ofi_sl object with statistics. */
static inline int fi_sl_get_stats(struct fid *fid, struct fi_sl_stats *stats)
{
	void *opened;
	struct fi_sl_ops *ops;
	int ret = fi_open_ops(fid, FI_SL_OPS, 0, &opened, NULL);

	if (ret)
		return ret;
	ops = (struct fi_sl_ops *) opened;
	return ops->get_stats(ops, stats, sizeof(*stats));
}

#ifdef __cplusplus
}
#endif

#endif /* FI_EXT_SL_H */
