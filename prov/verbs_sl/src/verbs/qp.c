/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "verbs/qp.h"
#include "verbs/quirks.h"

int sl_verbs_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
		       struct ibv_qp_init_attr *attr, uint64_t send_ops)
{
	struct ibv_qp_init_attr_ex extended = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = send_ops,
	};

	/* Drivers that lack the calls do not agree on an error code. */
	if (!send_ops || sl_device_quirks(id->verbs).wr_calls_broken ||
	    rdma_create_qp_ex(id, &extended))
		return rdma_create_qp(id, pd, attr);
	attr->cap = extended.cap;
	return 0;
}
