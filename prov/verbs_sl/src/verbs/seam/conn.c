/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hands calls about a CM id or a QP to the endpoint that claimed it. */
#include "base/lock.h"
#include "verbs/qp.h"
#include "verbs/seam/hooks.h"

static struct sl_mutex lock = SL_SHARED_MUTEX_INIT;
static struct sl_seam_conn *ids, *qps;

/* Whether this thread's last rdma_create_qp() came through the modify hook. */
static _Thread_local bool modify_seen;

int sl_seam_claim(struct sl_seam_conn *conn, struct rdma_cm_id *id)
{
	sl_mutex_lock(&lock);
	conn->id = id;
	HASH_ADD(by_id, ids, id, sizeof(void *), conn);
	if (!conn->by_id.tbl)
		conn->id = NULL;
	sl_mutex_unlock(&lock);
	return conn->id ? 0 : -FI_ENOMEM;
}

int sl_seam_claim_qp(struct sl_seam_conn *conn, struct ibv_qp *qp)
{
	sl_mutex_lock(&lock);
	conn->qp = qp;
	HASH_ADD(by_qp, qps, qp, sizeof(void *), conn);
	if (!conn->by_qp.tbl)
		conn->qp = NULL;
	sl_mutex_unlock(&lock);
	return conn->qp ? 0 : -FI_ENOMEM;
}

static void seam_release_qp(struct sl_seam_conn *conn)
{
	sl_mutex_lock(&lock);
	if (conn->qp)
		HASH_DELETE(by_qp, qps, conn);
	conn->qp = NULL;
	sl_mutex_unlock(&lock);
}

void sl_seam_release(struct sl_seam_conn *conn)
{
	seam_release_qp(conn);
	sl_mutex_lock(&lock);
	if (conn->id)
		HASH_DELETE(by_id, ids, conn);
	conn->id = NULL;
	sl_mutex_unlock(&lock);
}

static struct sl_seam_conn *seam_owner_of_id(struct rdma_cm_id *id)
{
	struct sl_seam_conn *conn;

	sl_mutex_lock(&lock);
	HASH_FIND(by_id, ids, &id, sizeof(void *), conn);
	sl_mutex_unlock(&lock);
	return conn;
}

static struct sl_seam_conn *seam_owner_of_qp(struct ibv_qp *qp)
{
	struct sl_seam_conn *conn;

	sl_mutex_lock(&lock);
	HASH_FIND(by_qp, qps, &qp, sizeof(void *), conn);
	sl_mutex_unlock(&lock);
	return conn;
}

/* Returns @ret as librdmacm would: as -1, with errno set. */
static int cm_result(int ret)
{
	if (!ret)
		return 0;
	/* To verbs 2, EAGAIN says that all is well and an event will come. */
	errno = ret == -FI_EAGAIN ? ENOMEM : -ret;
	return -1;
}

int sl_seam_hook_migrate_id(struct rdma_cm_id *id,
			    struct rdma_event_channel *channel)
{
	if (sl_seam_catching)
		sl_seam_catching->id = id;
	return rdma_migrate_id(id, channel);
}

int sl_seam_hook_reject(struct rdma_cm_id *id, const void *data, uint8_t len)
{
	if (sl_seam_catching)
		sl_seam_catching->id = id;
	return rdma_reject(id, data, len);
}

int sl_seam_hook_destroy_id(struct rdma_cm_id *id)
{
	if (sl_seam_catching && sl_seam_catching->id == id)
		sl_seam_catching->id = NULL;
	return rdma_destroy_id(id);
}

static int seam_take_qp(struct sl_seam_conn *conn, struct ibv_qp *qp)
{
	int ret;

	/* librdmacm has just moved the QP to INIT, which tests its hook. */
	if (!modify_seen)
		return sl_seam_missed("ibv_modify_qp");
	ret = sl_seam_claim_qp(conn, qp);
	if (ret)
		return ret;
	ret = conn->hooks->adopt_qp(conn, qp);
	if (ret)
		seam_release_qp(conn);
	return ret;
}

int sl_seam_hook_create_cm_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
			      struct ibv_qp_init_attr *attr)
{
	struct sl_seam_conn *conn = seam_owner_of_id(id);
	uint64_t send_ops;
	int ret;

	if (!conn)
		return rdma_create_qp(id, pd, attr);

	send_ops = conn->hooks->prepare_qp(conn, attr);
	modify_seen = false;
	if (sl_verbs_create_qp(id, pd, attr, send_ops))
		return -1;
	ret = seam_take_qp(conn, id->qp);
	if (ret)
		rdma_destroy_qp(id);
	return cm_result(ret);
}

struct ibv_qp *sl_seam_hook_create_qp(struct ibv_pd *pd,
				      struct ibv_qp_init_attr *attr)
{
	struct sl_seam_conn *conn =
		sl_seam_catching ? sl_seam_catching->owner : NULL;
	struct ibv_qp *qp;

	if (!conn)
		return ibv_create_qp(pd, attr);

	/* An earlier try, which verbs gave up half way, may have left a QP. */
	seam_release_qp(conn);
	conn->hooks->prepare_qp(conn, attr);
	qp = ibv_create_qp(pd, attr);
	if (!qp || !sl_seam_claim_qp(conn, qp))
		return qp;
	ibv_destroy_qp(qp);
	errno = ENOMEM;
	return NULL;
}

int sl_seam_hook_resolve_route(struct rdma_cm_id *id, int timeout)
{
	struct sl_seam_conn *conn = seam_owner_of_id(id);

	if (!conn)
		return rdma_resolve_route(id, timeout);
	return cm_result(conn->hooks->resolve_route(conn, timeout));
}

int sl_seam_hook_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr,
			   int mask)
{
	struct sl_seam_conn *conn = seam_owner_of_qp(qp);

	modify_seen = true;
	if (conn)
		conn->hooks->modify_qp(conn, attr, mask);
	return ibv_modify_qp(qp, attr, mask);
}
