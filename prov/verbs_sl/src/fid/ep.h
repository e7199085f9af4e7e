/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The base of the endpoints that have one QP, connected or datagram. */
#ifndef SL_EP_H
#define SL_EP_H

#include "fid/domain.h"
#include "verbs/seam/seam.h"

struct sl_ep;

/* What differs between the kinds of endpoint. */
struct sl_ep_kind {
	struct fi_ops *ops;
	struct fi_ops_cm *cm;
	/* The first is for FI_THREAD_DOMAIN, and the second for the rest. */
	struct fi_ops_msg *msg, *locked_msg;
	const struct sl_seam_hooks *hooks;
	/* Posts any request of the program's, under the progress lock. */
	ssize_t (*post)(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest);
	/* This adds to the statistics of the QP. */
	sl_count_fn *count;
	sl_path_fn *path;
	/* This may be NULL. It is called from any thread, and maybe twice. */
	void (*qp_failed)(struct sl_ep *ep);
};

struct sl_ep {
	struct fid_ep fid;
	uint64_t tx_flags; /* for the calls that take no flags */
	uint64_t rx_flags;
	uint32_t rx_op_flags; /* sl_rq_op_flags() of @rx_flags */
	/* FI_COMPLETION, unless the CQ is bound for selective completion. */
	uint64_t tx_forced_flags, rx_forced_flags;
	struct sl_domain *domain;
	const struct sl_ep_kind *kind;
	struct sl_qp qp;

	struct fid_ep *core;
	struct sl_seam_conn seam;
	struct sl_ext ext;
	struct sl_ep_diag diag;
	int tos; /* or SL_UNSET */
	bool enabled;
};

static inline struct sl_ep *sl_ep_of(struct fid *fid)
{
	return container_of(fid, struct sl_ep, fid.fid);
}

/*
 * Opening takes these steps, and only the last needs undoing. The first sets up
 * @ep, which is zeroed, with -FI_ENOSYS in the tables that @kind does not have.
 */
int sl_ep_init(struct sl_ep *ep, struct sl_domain *domain,
	       const struct fi_info *info, const struct sl_ep_kind *kind,
	       void *context);

/* Gives @ep bounce buffers of @size bytes, if FI_OFI_SL_RX_POOL is set. */
int sl_ep_use_bounce(struct sl_ep *ep, const struct fi_info *info,
		     uint32_t size);

/* Opens verbs' endpoint, with this @handle, and joins the domain. */
int sl_ep_start(struct sl_ep *ep, const struct fi_info *info,
		struct fid *handle, struct sl_eq_client *client);

int sl_ep_bind_cq(struct sl_ep *ep, struct fid *fid, uint64_t flags);

/* Enabling takes these two steps. Only the second may hold sl_cm_lock. */
int sl_ep_reserve(struct sl_ep *ep);
int sl_ep_enable_core(struct sl_ep *ep);

int sl_ep_open_ops(struct fid *fid, const char *name, uint64_t flags,
		   void **ops, void *context);

/*
 * Closing takes these three steps. The first stops the QP and may sleep. The
 * second closes verbs' endpoint, and only it may run under sl_cm_lock. The
 * third ends every operation.
 */
void sl_ep_stop(struct sl_ep *ep);
void sl_ep_close_core(struct sl_ep *ep);
void sl_ep_cleanup(struct sl_ep *ep);

/* This is the seam's prepare_qp hook of every kind. */
uint64_t sl_ep_prepare_qp(struct sl_seam_conn *seam,
			  struct ibv_qp_init_attr *attr);

#endif /* SL_EP_H */
