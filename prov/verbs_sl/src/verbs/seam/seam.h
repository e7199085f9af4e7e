/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The seam gets from verbs what verbs does not expose: the protection domain,
 * local keys, the CM id and the QP. It rebinds a few of the rdma-core calls
 * that verbs and librdmacm import. Calls about other objects than ours pass
 * through untouched.
 *
 * Hooks run under verbs' locks, so they must make no fi_* call. The seam's own
 * locks are never held while a hook runs.
 */
#ifndef SL_SEAM_H
#define SL_SEAM_H

#include <rdma/rdma_cma.h>

#include "base/log.h"

struct sl_seam_conn;

struct sl_seam_hooks {
	/*
	 * Adjusts the QP that is about to be made. Returns the send_ops of
	 * sl_verbs_create_qp().
	 */
	uint64_t (*prepare_qp)(struct sl_seam_conn *conn,
			       struct ibv_qp_init_attr *attr);
	/* Takes an id's new QP. If this fails, the QP is destroyed again. */
	int (*adopt_qp)(struct sl_seam_conn *conn, struct ibv_qp *qp);
	/* Stands in for rdma_resolve_route(); returns a libfabric code. */
	int (*resolve_route)(struct sl_seam_conn *conn, int timeout);
	/* Adjusts the attributes that @mask selects. */
	void (*modify_qp)(struct sl_seam_conn *conn, struct ibv_qp_attr *attr,
			  int mask);
};

/* Each endpoint has one. verbs still destroys the id and the QP. */
struct sl_seam_conn {
	const struct sl_seam_hooks *hooks;
	struct rdma_cm_id *id;
	struct ibv_qp *qp;
	UT_hash_handle by_id, by_qp;
};

/* What passed the seam, in this thread, during one call into verbs. */
struct sl_seam_catch {
	struct sl_seam_conn *owner; /* set it to claim a QP that has no id */
	struct ibv_pd *pd;
	struct rdma_cm_id *id; /* migrated or rejected, and not destroyed */
	bool registered;
	uint32_t lkey, rkey;
};

/* Rebinds the imports, once for the process. */
int sl_seam_bind(struct sl_reason *why);

void sl_seam_begin(struct sl_seam_catch *caught);
void sl_seam_end(void);

/* Says that verbs' call of @function was not caught, and returns an error. */
int sl_seam_missed(const char *function);

/* Reads the events of @context and returns true, if ofi_sl uses that device. */
typedef bool sl_event_reader_fn(struct ibv_context *context);

/* Has @reader run whenever verbs would read a device's events. */
void sl_seam_set_event_reader(sl_event_reader_fn *reader);

/* Routes the calls about @id to @conn's hooks, until it is released. */
int sl_seam_claim(struct sl_seam_conn *conn, struct rdma_cm_id *id);

/* Does the same for a @qp that ofi_sl has made without verbs. */
int sl_seam_claim_qp(struct sl_seam_conn *conn, struct ibv_qp *qp);
void sl_seam_release(struct sl_seam_conn *conn);

/*
 * Finds the local key of the region with @rkey that a registration returned,
 * whether verbs made it during the call or had it in its cache.
 */
int sl_seam_lkey(const struct sl_seam_catch *catch, struct ibv_pd *pd,
		 uint32_t rkey, uint32_t *lkey);

#endif /* SL_SEAM_H */
