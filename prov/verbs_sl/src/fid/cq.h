/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The completion queue as a libfabric object. queue/cq.h does the work. */
#ifndef SL_FID_CQ_H
#define SL_FID_CQ_H

#include "fid/domain.h"
#include "queue/cq.h"

struct sl_cq_fid {
	struct fid_cq fid;
	struct sl_cq cq;
	struct sl_domain *domain;
	struct sl_ext ext;
	struct fi_ops_cq ops;
	size_t entry_size;
	enum fi_wait_obj wait_obj;
	bool threshold; /* fi_cq_sread()'s condition is a count */
	atomic_bool signaled;
	unsigned int users; /* under the domain's lock */

	/* The rest describes the last error that was read. */
	_Atomic uint32_t last_report;
	atomic_int last_status;
	const void *callers_err_data; /* if the caller gave a buffer */
	const void *our_err_data;     /* if it did not */
	/* The caller's buffer, if that was too short for a serial number. */
	const void *_Atomic short_err_data;
};

int sl_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr,
	       struct fid_cq **fid, void *context);
bool sl_is_cq(const struct fid *fid);
int sl_cq_trywait(struct fid *fid);

static inline struct sl_cq_fid *sl_cq_of(struct fid *fid)
{
	return container_of(fid, struct sl_cq_fid, fid.fid);
}

/* cq_read.c: sets @cq's entry size and its read call. */
int sl_cq_choose_read(struct sl_cq_fid *cq, enum fi_cq_format format,
		      bool locking);

/* cq_error.c */
ssize_t sl_cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry,
		      uint64_t flags);
const char *sl_cq_strerror(struct fid_cq *fid, int prov_errno,
			   const void *err_data, char *buf, size_t len);

#endif /* SL_FID_CQ_H */
