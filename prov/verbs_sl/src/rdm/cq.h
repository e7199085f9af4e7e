/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The CQ of RDM endpoints: a ring of entries, which grows when it is full. */
#ifndef SL_RDM_CQ_H
#define SL_RDM_CQ_H

#include "fid/cq_error.h"
#include "rdm/waitable.h"

struct sl_rdm_entry {
	struct fi_cq_tagged_entry base;
	fi_addr_t source;
	int err;
	/* The rest is set only if @err is. */
	int prov_errno;
	uint32_t report;
	size_t olen;
};

struct sl_rdm_cq {
	struct fid_cq fid;
	struct sl_rdm_entry *ring;
	/* These two only grow, and are masked to give a place in the ring. */
	size_t head, tail;
	size_t mask;
	struct sl_waitable waitable;

	struct sl_domain *domain;
	struct fi_ops_cq ops;
	struct sl_ext ext;
	struct sl_cq_errors errors;
	size_t entry_size;
	bool threshold; /* fi_cq_sread()'s condition is a count */
	bool overran;	/* an entry was lost for lack of memory */
	atomic_bool signaled;
	struct sl_rdm_entry lost; /* such an entry is written here */
};

int sl_rdm_cq_open(struct fid_domain *domain_fid, struct fi_cq_attr *attr,
		   struct fid_cq **fid, void *context);

/* Returns NULL if @fid is another kind of object. */
struct sl_rdm_cq *sl_rdm_cq_of(struct fid *fid);

/* Doubles the ring. Returns false without memory. */
bool sl_rdm_cq_grow(struct sl_rdm_cq *cq);

/* Returns a new last entry, which the caller fills in. */
SL_INLINE struct sl_rdm_entry *sl_rdm_cq_add(struct sl_rdm_cq *cq)
{
	if (sl_unlikely(cq->tail - cq->head > cq->mask) && !sl_rdm_cq_grow(cq))
		return &cq->lost;
	sl_waitable_wake(&cq->waitable);
	return &cq->ring[cq->tail++ & cq->mask];
}

SL_INLINE void sl_rdm_cq_add_success(struct sl_rdm_cq *cq,
				     struct fi_cq_tagged_entry base,
				     fi_addr_t source)
{
	struct sl_rdm_entry *entry = sl_rdm_cq_add(cq);

	entry->base = base;
	entry->source = source;
	entry->err = 0;
}

#endif /* SL_RDM_CQ_H */
