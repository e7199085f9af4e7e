/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A CQ's error entries, and their text. */
#include <string.h>

#include "fid/cq.h"

/* A caller that reuses its entry hands back the pointer that it was given. */
static bool cq_caller_has_buffer(struct sl_cq_fid *cq,
				 const struct fi_cq_err_entry *entry)
{
	if (!entry->err_data || !entry->err_data_size)
		return false;
	if (entry->err_data_size != sizeof(uint32_t) ||
	    entry->err_data == cq->callers_err_data)
		return true;
	return entry->err_data != cq->our_err_data &&
	       !sl_report_store_owns(&cq->domain->fabric->reports,
				     entry->err_data);
}

static void cq_write_err_data(struct sl_cq_fid *cq, uint32_t report,
			      struct fi_cq_err_entry *entry)
{
	struct sl_fabric *fabric = cq->domain->fabric;
	bool has_size = fabric->fid.api_version >= FI_VERSION(1, 5);

	cq->short_err_data = NULL;
	if (has_size && cq_caller_has_buffer(cq, entry)) {
		cq->callers_err_data = entry->err_data;
		if (entry->err_data_size < sizeof(report))
			cq->short_err_data = entry->err_data;
		entry->err_data_size =
			MIN(entry->err_data_size, sizeof(report));
		memcpy(entry->err_data, &report, entry->err_data_size);
		return;
	}
	entry->err_data = sl_report_store_err_data(&fabric->reports, report);
	cq->our_err_data = entry->err_data;
	cq->callers_err_data = NULL;
	if (has_size)
		entry->err_data_size = sizeof(report);
}

/* It writes each field, as the caller's struct may be older than ours. */
static void cq_write_error(struct sl_cq_fid *cq, const struct sl_op *op,
			   struct fi_cq_err_entry *entry)
{
	entry->op_context = op->context;
	entry->flags = op->flags;
	entry->len = op->len;
	entry->buf = NULL;
	entry->data = 0;
	entry->tag = 0;
	entry->olen = op->olen;
	entry->err = sl_status_errno(op->status, op->flags);
	entry->prov_errno = (int) op->status;
	cq_write_err_data(cq, op->report, entry);
	cq->last_report = op->report;
	cq->last_status = (int) op->status;
}

ssize_t sl_cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry,
		      uint64_t flags)
{
	struct sl_cq_fid *cq = sl_cq_of(&fid->fid);
	const struct sl_op *op;

	sl_progress_lock(cq->cq.progress);
	op = sl_cq_error(&cq->cq);
	if (op) {
		cq_write_error(cq, op, entry);
		sl_cq_consume(&cq->cq);
	}
	sl_progress_unlock(cq->cq.progress);
	return op ? 1 : -FI_EAGAIN;
}

/* A provider above passes its own errors here too, with a negative code. */
static const char *cq_plain_text(int prov_errno)
{
	if (prov_errno == -FI_ETRUNC)
		return "a receive failed: the message was longer than its "
		       "buffer; olen says by how much";
	return prov_errno < 0 ? fi_strerror(-prov_errno)
			      : ibv_wc_status_str(prov_errno);
}

const char *sl_cq_strerror(struct fid_cq *fid, int prov_errno,
			   const void *err_data, char *buf, size_t len)
{
	struct sl_cq_fid *cq = sl_cq_of(&fid->fid);
	uint32_t report = 0;

	if (prov_errno > 0 && err_data && err_data != cq->short_err_data)
		memcpy(&report, err_data, sizeof(report));
	else if (prov_errno == cq->last_status)
		report = cq->last_report;
	return sl_report_store_text(&cq->domain->fabric->reports, report,
				    prov_errno == IBV_WC_WR_FLUSH_ERR
					    ? "flushed (status 5), because "
					    : "",
				    cq_plain_text(prov_errno), buf, len);
}
