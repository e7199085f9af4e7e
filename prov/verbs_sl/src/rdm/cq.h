/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The CQ of RDM endpoints: an array of entries, which grows when it is full. */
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
	/* The unread entries are those from @head to before @tail. */
	struct sl_rdm_entry *start, *head, *tail, *end;
	bool may_have_errors;
	struct sl_waitable waitable;

	struct sl_domain *domain;
	struct fi_ops_cq ops;
	struct sl_ext ext;
	struct sl_cq_errors errors;
	size_t entry_size;
	bool overran; /* an entry was lost for lack of memory */
	atomic_bool signaled;
	struct sl_rdm_entry lost; /* such an entry is written here */
};

int sl_rdm_cq_open(struct fid_domain *domain_fid, struct fi_cq_attr *attr,
		   struct fid_cq **fid, void *context);

/* Returns NULL if @fid is another kind of object. */
struct sl_rdm_cq *sl_rdm_cq_of(struct fid *fid);

/* Makes room at the tail. Returns false without memory. */
bool sl_rdm_cq_make_room(struct sl_rdm_cq *cq);

SL_INLINE bool sl_rdm_cq_has_room(const struct sl_rdm_cq *cq)
{
	return cq->tail != cq->end;
}

/* Adds an entry, which may be an error. */
void sl_rdm_cq_add_entry(struct sl_rdm_cq *cq,
			 const struct sl_rdm_entry *entry);

/* Returns a new last entry, which the caller fills in as a success. */
SL_INLINE struct sl_rdm_entry *sl_rdm_cq_add(struct sl_rdm_cq *cq)
{
	sl_waitable_wake(&cq->waitable);
	if (sl_unlikely(!sl_rdm_cq_has_room(cq)) && !sl_rdm_cq_make_room(cq))
		return &cq->lost;
	return cq->tail++;
}

SL_INLINE void sl_rdm_entry_set(struct sl_rdm_entry *entry,
				struct fi_cq_tagged_entry base,
				fi_addr_t source)
{
	entry->base = base;
	entry->source = source;
	entry->err = 0;
}

SL_INLINE void sl_rdm_cq_add_success(struct sl_rdm_cq *cq,
				     struct fi_cq_tagged_entry base,
				     fi_addr_t source)
{
	sl_rdm_entry_set(sl_rdm_cq_add(cq), base, source);
}

#endif /* SL_RDM_CQ_H */
