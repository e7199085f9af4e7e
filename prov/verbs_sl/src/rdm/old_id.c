/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The CM ids of a suspended connection's earlier QPs.
 *
 * Destroying an id disconnects it. So these are kept until the connection has
 * been restored or closed, and a disconnection always means that the peer has
 * closed, died or given up.
 *
 * Each keeps its QP, in the reset state. If a new QP got the same number, the
 * peer's kernel would take the old id for stale and disconnect it.
 */
#include <stdlib.h>

#include "rdm/conn.h"

struct sl_rdm_old_id {
	struct rdma_cm_id *id;
	struct sl_rdm_old_id *next;
};

bool sl_rdm_old_id_keep(struct sl_rdm_conn *conn, struct rdma_cm_id *id)
{
	struct ibv_qp_attr reset = {.qp_state = IBV_QPS_RESET};
	struct sl_rdm_old_id *old = malloc(sizeof(*old));

	if (!old || ibv_modify_qp(id->qp, &reset, IBV_QP_STATE)) {
		conn->replays = false;
		free(old);
		return false;
	}
	sl_rdm_old_ids_ignore(conn);
	old->id = id;
	LL_PREPEND(conn->outage.old_ids, old);
	return true;
}

/* All but the newest are ignored already. */
void sl_rdm_old_ids_ignore(struct sl_rdm_conn *conn)
{
	if (conn->outage.old_ids)
		conn->outage.old_ids->id->context = NULL;
}

void sl_rdm_old_ids_destroy(struct sl_rdm_conn *conn)
{
	struct sl_rdm_old_id *old, *next;

	LL_FOREACH_SAFE(conn->outage.old_ids, old, next) {
		rdma_destroy_qp(old->id);
		sl_rdm_cm_disconnect(conn->ep, old->id);
		free(old);
	}
	conn->outage.old_ids = NULL;
}
