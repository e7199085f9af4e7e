/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The qp source sends SA queries to QP1 from its own UD QP.
 *
 * Receives belong to the QP and not to a query. All are posted when it opens,
 * and each is posted again when it completes, whatever it held. So retries
 * cannot overflow the queue, and stray replies cannot leave it empty.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/stats_file.h"
#include "path/device.h"
#include "path/source/sa.h"

#define SENDS SL_QUERY_WINDOW
/* There is room for a window of replies, and for as many late ones. */
#define RECEIVES (2 * SL_QUERY_WINDOW)
#define POLL_BATCH 16

struct qp_buffers {
	struct umad_sa_packet sends[SENDS];
	struct {
		struct ibv_grh grh;
		struct umad_sa_packet mad;
	} receives[RECEIVES];
};

struct qp_source {
	struct sl_sa sa;
	uint8_t port;
	struct sl_sa_address address;
	bool needs_grh;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	struct qp_buffers *buffers;
	struct sl_stats_file_user stats_file;
	struct sl_stats_file_qp *listing;
	unsigned posted, completed; /* count sends, which complete in order */
};

static int qp_source_locate_sa(struct qp_source *qp,
			       struct sl_sa_address *address)
{
	struct ibv_port_attr attr;
	int best = 0;
	__be16 pkey;

	if (ibv_query_port(qp->context, qp->port, &attr) ||
	    ibv_query_gid(qp->context, qp->port, 0, &qp->sa.gid))
		return -FI_ENODEV;
	*address = (struct sl_sa_address){.lid = attr.sm_lid, .sl = attr.sm_sl};
	qp->needs_grh = attr.flags & IBV_QPF_GRH_REQUIRED;
	for (int i = 0; i < attr.pkey_tbl_len && best < 2; i++) {
		if (!ibv_query_pkey(qp->context, qp->port, i, &pkey) &&
		    sl_sa_pkey_rank(be16toh(pkey)) > best) {
			best = sl_sa_pkey_rank(be16toh(pkey));
			address->pkey_index = i;
		}
	}
	return 0;
}

static bool qp_source_sm_moved(struct sl_source *source)
{
	struct qp_source *qp =
		container_of(source, struct qp_source, sa.source);
	struct sl_sa_address address;

	return !qp_source_locate_sa(qp, &address) &&
	       !sl_sa_address_equal(&address, &qp->address);
}

static int qp_source_post_recv(struct qp_source *qp, uint64_t slot)
{
	struct ibv_sge sge = {(uintptr_t) &qp->buffers->receives[slot],
			      sizeof(qp->buffers->receives[slot]),
			      qp->mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = slot, .sg_list = &sge, .num_sge = 1},
			   *bad;

	return -abs(ibv_post_recv(qp->qp, &wr, &bad));
}

static int qp_source_send_mad(struct sl_sa *sa,
			      const struct umad_sa_packet *mad, int wait)
{
	struct qp_source *qp = container_of(sa, struct qp_source, sa);
	struct umad_sa_packet *slot = &qp->buffers->sends[qp->posted % SENDS];
	struct ibv_sge sge = {(uintptr_t) slot, sizeof(*slot), qp->mr->lkey};
	struct ibv_send_wr *bad, wr = {
					 .sg_list = &sge,
					 .num_sge = 1,
					 .opcode = IBV_WR_SEND,
					 .send_flags = IBV_SEND_SIGNALED,
					 .wr.ud = {qp->ah, 1, UMAD_QKEY},
				 };

	if (!qp->ah)
		return -FI_ENETDOWN;
	if (qp->posted - qp->completed == SENDS)
		return -FI_EAGAIN;
	*slot = *mad;
	if (ibv_post_send(qp->qp, &wr, &bad))
		return -FI_EAGAIN;
	qp->posted++;
	return 0;
}

/*
 * Returns 1 if it ignored a packet, 0, or an error. Any port can send to this
 * QP, so the sender is checked.
 */
static int qp_source_handle_wc(struct qp_source *qp, const struct ibv_wc *wc)
{
	bool used;
	int ret;

	if (wc->status != IBV_WC_SUCCESS)
		return -FI_EIO;
	if (!(wc->opcode & IBV_WC_RECV)) {
		SL_ASSERT(qp->completed != qp->posted);
		qp->completed++;
		return 0;
	}
	used = wc->slid == qp->address.lid && wc->src_qp == 1 &&
	       wc->byte_len >= sizeof(struct ibv_grh) &&
	       sl_sa_receive(&qp->sa, &qp->buffers->receives[wc->wr_id].mad,
			     wc->byte_len - sizeof(struct ibv_grh));
	ret = qp_source_post_recv(qp, wc->wr_id);
	return ret ? ret : !used;
}

static int qp_source_progress(struct sl_source *source)
{
	struct qp_source *qp =
		container_of(source, struct qp_source, sa.source);
	struct ibv_wc wcs[POLL_BATCH];
	int ignored = 0, count = POLL_BATCH, ret;
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(qp->channel, &cq, &context))
		ibv_ack_cq_events(cq, 1);
	if (ibv_req_notify_cq(qp->cq, 0))
		return -FI_EIO;

	/*
	 * Poll at most the CQ's size. The CQ is armed, so any later completion
	 * raises an event.
	 */
	for (int left = SENDS + RECEIVES; left > 0 && count == POLL_BATCH;
	     left -= count) {
		count = ibv_poll_cq(qp->cq, POLL_BATCH, wcs);
		if (count < 0)
			return -FI_EIO;
		for (int i = 0; i < count; i++) {
			ret = qp_source_handle_wc(qp, &wcs[i]);
			if (ret < 0)
				return ret;
			ignored += ret;
		}
	}
	return ignored;
}

static void qp_source_close(struct sl_source *source)
{
	struct qp_source *qp =
		container_of(source, struct qp_source, sa.source);

	SL_ASSERT(!qp->sa.transactions);
	if (qp->qp)
		ibv_destroy_qp(qp->qp);
	if (qp->ah)
		ibv_destroy_ah(qp->ah);
	if (qp->cq)
		ibv_destroy_cq(qp->cq);
	if (qp->channel)
		ibv_destroy_comp_channel(qp->channel);
	if (qp->mr)
		ibv_dereg_mr(qp->mr);
	if (qp->pd)
		ibv_dealloc_pd(qp->pd);
	if (qp->context)
		ibv_close_device(qp->context);
	if (qp->buffers)
		munmap(qp->buffers, sizeof(*qp->buffers));
	sl_stats_file_remove_qp(qp->listing);
	sl_stats_file_leave(&qp->stats_file);
	free(qp);
}

static int reason_from_call(struct sl_reason *why, const char *call, int error)
{
	return sl_fail(why, error, "%s failed: %s", call, strerror(-error));
}

static int qp_source_create_qp(struct qp_source *qp, struct sl_reason *why)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_UD,
		.cap = {.max_send_wr = SENDS,
			.max_recv_wr = RECEIVES,
			.max_send_sge = 1,
			.max_recv_sge = 1},
	};
	/*
	 * The buffers get their own pages, because fork protection hides
	 * registered pages from a child.
	 */
	void *pages = mmap(NULL, sizeof(*qp->buffers), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return reason_from_call(why, "mmap", sl_errno());
	qp->buffers = pages;
	qp->pd = ibv_alloc_pd(qp->context);
	if (!qp->pd)
		return reason_from_call(why, "ibv_alloc_pd", sl_errno());
	qp->mr = ibv_reg_mr(qp->pd, qp->buffers, sizeof(*qp->buffers),
			    IBV_ACCESS_LOCAL_WRITE);
	if (!qp->mr)
		return reason_from_call(
			why, "ibv_reg_mr, which counts against ulimit -l,",
			sl_errno());
	qp->channel = ibv_create_comp_channel(qp->context);
	if (!qp->channel || sl_set_nonblocking(qp->channel->fd))
		return reason_from_call(why, "ibv_create_comp_channel",
					sl_errno());
	qp->sa.source = (struct sl_source){&sl_qp_source_ops, qp->channel->fd};
	qp->cq = ibv_create_cq(qp->context, SENDS + RECEIVES, NULL, qp->channel,
			       0);
	if (!qp->cq || ibv_req_notify_cq(qp->cq, 0))
		return reason_from_call(why, "ibv_create_cq", sl_errno());
	attr.send_cq = attr.recv_cq = qp->cq;
	qp->listing = sl_stats_file_add_qp(&qp->stats_file);
	sl_stats_file_number_qp(qp->listing, SL_QP_BEING_MADE);
	qp->qp = ibv_create_qp(qp->pd, &attr);
	if (!qp->qp)
		return reason_from_call(why, "ibv_create_qp", sl_errno());
	sl_stats_file_number_qp(qp->listing, qp->qp->qp_num);
	return 0;
}

static int qp_source_enable_qp(struct qp_source *qp, struct sl_reason *why)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.pkey_index = qp->address.pkey_index,
		.port_num = qp->port,
		.qkey = UMAD_QKEY,
	};
	int ret = ibv_modify_qp(qp->qp, &attr,
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					IBV_QP_QKEY);

	if (ret == EPERM || ret == EACCES)
		return sl_fail(
			why, -FI_EACCES,
			"it needs the CAP_NET_RAW capability to use the subnet "
			"administrator's Q_Key; the cm source needs none");
	attr.qp_state = IBV_QPS_RTR;
	if (!ret)
		ret = ibv_modify_qp(qp->qp, &attr, IBV_QP_STATE);
	attr.qp_state = IBV_QPS_RTS;
	if (!ret)
		ret = ibv_modify_qp(qp->qp, &attr,
				    IBV_QP_STATE | IBV_QP_SQ_PSN);
	if (ret)
		return reason_from_call(why, "ibv_modify_qp", -abs(ret));

	for (int slot = 0; slot < RECEIVES && !ret; slot++)
		ret = qp_source_post_recv(qp, slot);
	return ret ? reason_from_call(why, "ibv_post_recv", ret) : 0;
}

static int qp_source_create_ah(struct qp_source *qp, struct sl_reason *why)
{
	struct ibv_ah_attr attr = {
		.dlid = qp->address.lid,
		.sl = qp->address.sl,
		.port_num = qp->port,
		.is_global = qp->needs_grh,
	};

	if (!qp->address.lid)
		return 0;
	attr.grh.dgid.global.subnet_prefix = qp->sa.gid.global.subnet_prefix;
	attr.grh.dgid.global.interface_id = htobe64(SL_SA_GUID);
	qp->ah = ibv_create_ah(qp->pd, &attr);
	return qp->ah ? 0 : reason_from_call(why, "ibv_create_ah", sl_errno());
}

static int qp_source_init(struct qp_source *qp, const char *device,
			  struct sl_reason *why)
{
	int ret;

	qp->context = sl_device_open(device);
	if (!qp->context && (errno == EACCES || errno == EPERM))
		return sl_fail(why, -FI_EACCES,
			       "it needs permission to read and write the "
			       "/dev/infiniband/uverbs* of %s",
			       device);
	if (!qp->context)
		return sl_fail(why, sl_errno(),
			       "cannot open the verbs device \"%s\": %s",
			       device, strerror(errno));
	if (qp_source_locate_sa(qp, &qp->address))
		return sl_fail(why, -FI_ENODEV, "%s has no port %u", device,
			       qp->port);
	ret = qp_source_create_qp(qp, why);
	if (!ret)
		ret = qp_source_enable_qp(qp, why);
	return ret ? ret : qp_source_create_ah(qp, why);
}

static int qp_source_open(struct sl_source **source, const char *device,
			  uint8_t port, struct sl_wake *wake,
			  struct sl_reason *why)
{
	struct qp_source *qp = calloc(1, sizeof(*qp));
	int ret;

	if (!qp)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	qp->port = port;
	sl_stats_file_join(&qp->stats_file, device);
	ret = qp_source_init(qp, device, why);
	if (ret) {
		qp_source_close(&qp->sa.source);
		return ret;
	}
	qp->sa.send = qp_source_send_mad;
	*source = &qp->sa.source;
	return 0;
}

const struct sl_source_ops sl_qp_source_ops = {
	.open = qp_source_open,
	.close = qp_source_close,
	.send_query = sl_sa_send_query,
	.release = sl_sa_release,
	.progress = qp_source_progress,
	.sm_moved = qp_source_sm_moved,
	.max_wait_ms = SL_SA_MAX_WAIT_MS,
};
