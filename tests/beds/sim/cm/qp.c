/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates an id's QP and takes it through its states. */
#include "cm/cm.h"

#define TO_INIT                                                                \
	(IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define TO_RTR                                                                 \
	(IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |        \
	 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TO_RTS                                                                 \
	(IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |    \
	 IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)

static void describe_connection(const struct cm_id *id,
				struct ibv_qp_attr *attr)
{
	const struct ibv_sa_path_rec *path = &id->path;
	int timeout = id->ack_timeout < 0 ? path->packet_life_time + 1
					  : id->ack_timeout;

	attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->ours.responder_resources)
		attr->qp_access_flags |=
			IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	attr->ah_attr = (struct ibv_ah_attr){
		.dlid = be16toh(path->dlid),
		.sl = path->sl,
		.src_path_bits = sim_path_bits(be16toh(path->slid)),
		.static_rate = path->rate,
		.port_num = id->port->number,
		.is_global = path->hop_limit > 0,
		.grh = {.dgid = path->dgid,
			.hop_limit = path->hop_limit,
			.traffic_class = path->traffic_class},
	};
	attr->path_mtu = path->mtu;
	attr->dest_qp_num = id->theirs.qp_num;
	attr->max_dest_rd_atomic = id->ours.responder_resources;
	attr->max_rd_atomic = id->ours.initiator_depth;
	attr->timeout = timeout < 31 ? timeout : 31;
	/* The request sets the retry count, and each side the other's RNR. */
	attr->retry_cnt = (id->passive ? id->theirs : id->ours).retry_count;
	attr->rnr_retry = id->theirs.rnr_retry_count;
}

static int move(struct cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state,
		int mask)
{
	struct ibv_qp_attr attr = {.qp_state = state};
	int index;

	sim_lock();
	index = sim_pkey_index(
		id->port, be16toh(id->has_path ? id->path.pkey
					       : id->addr.addr.ibaddr.pkey));
	attr.pkey_index = index;
	attr.port_num = id->port->number;
	if (id->theirs.qp_num)
		describe_connection(id, &attr);
	sim_unlock();
	return index < 0 ? ENOENT : ibv_modify_qp(qp, &attr, mask);
}

int cm_ready_qp(struct cm_id *id)
{
	struct ibv_qp *qp = id->rdma.qp;
	int error;

	if (!qp)
		return 0;
	error = move(id, qp, IBV_QPS_INIT, TO_INIT);
	if (!error)
		error = move(id, qp, IBV_QPS_RTR, TO_RTR);
	return error ? error : move(id, qp, IBV_QPS_RTS, TO_RTS);
}

int cm_fail_qp(struct cm_id *id)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	return id->rdma.qp ? ibv_modify_qp(id->rdma.qp, &attr, IBV_QP_STATE)
			   : 0;
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp *qp;
	int error;

	if (id->qp || !pd || pd->context != id->verbs ||
	    qp_init_attr->qp_type != IBV_QPT_RC)
		return cm_result(EINVAL);
	qp = ibv_create_qp(pd, qp_init_attr);
	if (!qp)
		return -1;
	error = move((struct cm_id *) id, qp, IBV_QPS_INIT, TO_INIT);
	if (error) {
		ibv_destroy_qp(qp);
		return cm_result(error);
	}
	id->pd = pd;
	id->qp = qp;
	return 0;
}

int rdma_create_qp_ex(struct rdma_cm_id *id,
		      struct ibv_qp_init_attr_ex *qp_init_attr)
{
	struct ibv_qp_init_attr plain;

	if (!sim_config.wr_calls ||
	    qp_init_attr->comp_mask !=
		    (IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return cm_result(EOPNOTSUPP);
	/* The extended struct begins with the plain one. */
	memcpy(&plain, qp_init_attr, sizeof(plain));
	if (rdma_create_qp(id, qp_init_attr->pd, &plain))
		return -1;
	sim_add_wr_calls(id->qp);
	return 0;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
	ibv_destroy_qp(id->qp);
	id->qp = NULL;
}
