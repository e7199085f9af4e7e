/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The completion queue as a libfabric object. queue/cq.h does the work. */
#ifndef SL_FID_CQ_H
#define SL_FID_CQ_H

#include "fid/cq_error.h"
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
	struct sl_cq_errors errors;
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

#endif /* SL_FID_CQ_H */
