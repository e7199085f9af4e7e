/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The completion queue as a libfabric object; queue/cq.h does the work. */
#ifndef SL_FID_CQ_H
#define SL_FID_CQ_H

#include "fid/domain.h"
#include "queue/cq.h"

struct sl_cq_fid {
	struct fid_cq fid;
	struct sl_cq cq;
	struct sl_ext ext;
	struct fi_ops_cq ops;
	size_t entry_size;
	enum fi_wait_obj wait_obj;
	bool threshold; /* fi_cq_sread()'s condition is a count */
	atomic_bool signaled;
	unsigned int users; /* under the domain's lock */
	/*
	 * The last error read: its status, and a buffer too short for its data.
	 */
	atomic_int last_status;
	const void *_Atomic short_buffer;
	const void *last_buffer,
		*last_token; /* its err_data: the caller's, or ours */
	/* The latest endpoints that rxm has closed; see sl_conn_bury(). */
	void *graves[16];
	unsigned int next_grave;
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
