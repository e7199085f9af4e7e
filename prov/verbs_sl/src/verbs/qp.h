/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates the QP of a connection. */
#ifndef SL_VERBS_QP_H
#define SL_VERBS_QP_H

#include <rdma/rdma_cma.h>

/*
 * Works like rdma_create_qp(). If the device can, the QP gets the ibv_wr_ calls
 * for the operations in @send_ops.
 */
int sl_verbs_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
		       struct ibv_qp_init_attr *attr, uint64_t send_ops);

#endif /* SL_VERBS_QP_H */
