/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A CQ's error entries, and their text. */
#include <stdio.h>
#include <string.h>

#include "fid/cq.h"

/* Field by field: the caller's struct may be older or newer than ours. */
static void write_entry(struct sl_cq_fid *cq, const struct sl_op *op,
			struct fi_cq_err_entry *entry)
{
	uint32_t version = cq->meter.domain->fabric->fid.api_version;

	entry->op_context = op->context;
	entry->flags = op->flags;
	entry->len = op->len;
	entry->buf = NULL;
	entry->data = 0;
	entry->tag = 0;
	entry->olen = op->data;
	entry->err = op->status == IBV_WC_WR_FLUSH_ERR ? FI_ECANCELED : FI_EIO;
	if (op->status == IBV_WC_LOC_LEN_ERR && (op->flags & FI_RECV))
		entry->err = FI_ETRUNC;
	entry->prov_errno = (int) op->status;

	cq->err_data = op->vendor_err;
	if (version < FI_VERSION(1, 5)) {
		entry->err_data = &cq->err_data;
	} else if (entry->err_data && entry->err_data_size) {
		entry->err_data_size =
			MIN(entry->err_data_size, sizeof(cq->err_data));
		memcpy(entry->err_data, &cq->err_data, entry->err_data_size);
	} else {
		entry->err_data = &cq->err_data;
		entry->err_data_size = sizeof(cq->err_data);
	}
}

ssize_t sl_cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry,
		      uint64_t flags)
{
	struct sl_cq_fid *cq = sl_cq_of(&fid->fid);
	const struct sl_op *op;

	sl_engine_lock(cq->cq.engine);
	op = sl_cq_error(&cq->cq);
	if (op) {
		write_entry(cq, op, entry);
		sl_cq_consume(&cq->cq);
	}
	sl_engine_unlock(cq->cq.engine);
	return op ? 1 : -FI_EAGAIN;
}

const char *sl_cq_strerror(struct fid_cq *fid, int prov_errno,
			   const void *err_data, char *buf, size_t len)
{
	const char *text = ibv_wc_status_str(prov_errno);

	if (buf && len)
		snprintf(buf, len, "%s", text);
	return text;
}
