/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What active endpoints of every type have in common. */
#ifndef SL_EP_H
#define SL_EP_H

#include <rdma/fi_endpoint.h>

#include "rxm/credit.h"
#include "fid/domain.h"
#include "health/ep_diag.h"
#include "queue/qp.h"
#include "verbs/seam/seam.h"

struct sl_ep;

/* What differs between the types of endpoint. */
struct sl_ep_kind {
	struct fi_ops *ops;
	struct fi_ops_msg *msg; /* takes no lock */
	const struct sl_seam_hooks *hooks;
	sl_path_fn *path;
	/* Called when the QP has failed, from any thread. */
	void (*went_down)(struct sl_ep *ep);
};

struct sl_ep {
	struct fid_ep fid;
	/* For calls that take no flags, and what those that do get anyway. */
	uint64_t tx_flags, rx_flags, tx_always, rx_always;
	/* What fid.msg calls, if it is a wrapper. */
	const struct fi_ops_msg *inner;
	struct sl_qp qp;
	struct sl_credits credits;

	const struct sl_ep_kind *kind;
	struct sl_domain *domain;
	struct fid_ep *core;
	struct sl_seam_conn seam;
	struct sl_ext ext;
	/* A bit for each SL in use; may be NULL. */
	const _Atomic uint16_t *levels;
	int tos; /* or SL_UNSET */
	bool enabled;

	struct sl_witness witness;
	atomic_bool carrying; /* a peer may send to it */
	atomic_bool detached; /* its QP takes no more shared receives */
	bool examined;	      /* by the patrol, after it was halted */
	struct sl_vigil sends, receives;
	struct sl_ep *prev, *next;
};

static inline struct sl_ep *sl_ep_of(struct fid *fid)
{
	return container_of(fid, struct sl_ep, fid.fid);
}

/*
 * Sets up @ep, which is zeroed, and opens verbs' endpoint. The caller fills in
 * the tables that are left at -FI_ENOSYS.
 */
int sl_ep_init(struct sl_ep *ep, struct sl_domain *domain,
	       const struct fi_info *info, const struct sl_ep_kind *kind,
	       void *context);

/* Binds a CQ or a shared receive context. */
int sl_ep_bind(struct sl_ep *ep, struct fid *other, uint64_t flags);
int sl_ep_enable(struct sl_ep *ep);
int sl_ep_open_ops(struct fid *fid, const char *name, uint64_t flags,
		   void **ops, void *context);

/* Writes @path's device and source. */
void sl_ep_name_path(const struct sl_ep *ep, const char *source,
		     struct fi_sl_path *path);

/* Closes verbs' endpoint, and ends every operation. */
void sl_ep_cleanup(struct sl_ep *ep);

/* The seam's hooks that give the QP to the queues. */
void sl_ep_prepare_qp(struct sl_seam_conn *seam, struct ibv_qp_init_attr *attr);
int sl_ep_adopt_qp(struct sl_seam_conn *seam, struct ibv_qp *qp);

/* Posts any request, and takes the lock. */
ssize_t sl_ep_post(struct sl_ep *ep, struct sl_send *send);

/* sl_progress_refuse(), with the lock. */
SL_COLD ssize_t sl_ep_refuse(struct sl_ep *ep, ssize_t ret);

/* The data calls of a connected endpoint. */
extern struct fi_ops_msg sl_msg_ops, sl_locked_msg_ops;
extern struct fi_ops_rma sl_rma_ops;
extern struct fi_ops_atomic sl_atomic_ops;

int sl_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
		    enum fi_op op, struct fi_atomic_attr *attr, uint64_t flags);

#endif /* SL_EP_H */
