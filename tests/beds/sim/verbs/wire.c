/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a request does between two ports, and the record of it. */
#include <sys/param.h>
#include <sys/uio.h>

#include "sa/sa.h"
#include "verbs/objects.h"

#define GRH_SIZE sizeof(struct ibv_grh)

/* A request's local memory. A datagram's first piece is its GRH. */
struct data {
	struct iovec pieces[1 + SIM_MAX_SGE];
	int count;
	uint64_t length;
};

static inline void add(struct data *data, const void *base, size_t length)
{
	data->pieces[data->count++] = (struct iovec){(void *) base, length};
	data->length += length;
}

static inline bool map(struct data *data, struct ibv_pd *pd,
		       const struct ibv_sge *sge, int count, int access)
{
	for (int i = 0; i < count; i++) {
		void *base;

		if (!sge[i].length)
			continue;
		base = sim_local(pd, &sge[i], access);
		if (!base)
			return false;
		add(data, base, sge[i].length);
	}
	return true;
}

static inline void clear(struct data *data)
{
	data->count = 0;
	data->length = 0;
}

/* @to is at least as long as @from. */
static inline void copy(const struct data *to, const struct data *from)
{
	size_t put = 0, taken = 0;

	for (int t = 0, f = 0; f < from->count && t < to->count;) {
		const struct iovec *in = &from->pieces[f],
				   *out = &to->pieces[t];
		size_t size = MIN(in->iov_len - taken, out->iov_len - put);

		memmove((char *) out->iov_base + put,
			(char *) in->iov_base + taken, size);
		put += size;
		taken += size;
		if (put == out->iov_len) {
			t++;
			put = 0;
		}
		if (taken == in->iov_len) {
			f++;
			taken = 0;
		}
	}
}

static inline struct sim_port *port_of(const struct sim_qp *qp)
{
	return &qp->host->ports[qp->attr.port_num - 1];
}

static inline uint16_t pkey_of(const struct sim_qp *qp)
{
	return port_of(qp)->pkeys[qp->attr.pkey_index];
}

static inline bool listens(const struct sim_qp *qp, enum ibv_qp_type type,
			   const struct sim_port *port, uint16_t pkey)
{
	return qp && !qp->silent && qp->ibv.qp_type == type &&
	       qp->attr.qp_state >= IBV_QPS_RTR &&
	       qp->attr.qp_state != IBV_QPS_ERR && port_of(qp) == port &&
	       sim_pkeys_match(pkey_of(qp), pkey);
}

/* Records a message. Returns the port that it reaches, if any. */
static inline struct sim_port *travel(const struct sim_qp *qp,
				      const struct ibv_ah_attr *ah,
				      struct sim_packet *packet)
{
	struct sim_port *from = port_of(qp), *to = sim_port_by_lid(ah->dlid);
	struct sim_flow *flow;

	*packet = (struct sim_packet){
		.slid = from->lid | ah->src_path_bits,
		.dlid = ah->dlid,
		.pkey = pkey_of(qp),
		.sl = ah->sl,
		.path_bits = ah->src_path_bits,
		.rate = ah->static_rate,
		.port = from->number,
		.traffic_class = ah->is_global ? ah->grh.traffic_class : 0,
		.global = ah->is_global,
		.datagram = qp->ibv.qp_type == IBV_QPT_UD,
	};
	if (!to || !from->up || qp->silent)
		return NULL;
	flow = &qp->host->flows[to->host->index];
	flow->messages++;
	flow->sls |= 1U << ah->sl;
	flow->last = *packet;
	if (ah->is_global && memcmp(ah->grh.dgid.raw, to->gid.raw, 16) != 0)
		return NULL;
	return to->up ? to : NULL;
}

/*
 * Consumes a receive, whose completion is @wc so far. Without @data, as for a
 * write with immediate data, the buffer stays untouched.
 */
static inline enum ibv_wc_status receive(struct sim_qp *qp,
					 const struct data *data,
					 struct sim_cqe *cqe, bool solicited)
{
	enum ibv_wc_status status =
		sim_planned_status(qp->host, SIM_RECV_QUEUE);
	const struct sim_recv *recv = sim_rq_pop(qp);
	struct data buffer;

	clear(&buffer);
	if (!status && data) {
		if (!map(&buffer, qp->rq->pd, recv->sge, recv->num_sge,
			 IBV_ACCESS_LOCAL_WRITE))
			status = IBV_WC_LOC_PROT_ERR;
		else if (buffer.length < data->length)
			status = IBV_WC_LOC_LEN_ERR;
		else
			copy(&buffer, data);
	}
	if (status) {
		sim_complete_badly(qp, SIM_RECV_QUEUE, recv->wr_id, status, 1);
		sim_qp_fail(qp);
		return status;
	}
	cqe->wc.wr_id = recv->wr_id;
	cqe->wc.qp_num = qp->ibv.qp_num;
	cqe->used = &qp->rq->ring.used;
	cqe->slots = 1;
	sim_complete(qp->ibv.recv_cq, cqe, solicited);
	return IBV_WC_SUCCESS;
}

static inline void describe(struct sim_cqe *cqe, const struct ibv_send_wr *wr,
			    const struct sim_packet *packet, uint32_t length)
{
	bool write = wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	bool immediate = write || wr->opcode == IBV_WR_SEND_WITH_IMM;

	cqe->wc = (struct ibv_wc){
		.opcode = write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
		.byte_len = length,
		.imm_data = immediate ? wr->imm_data : 0,
		.wc_flags = immediate ? IBV_WC_WITH_IMM : 0,
		.slid = packet->slid,
		.sl = packet->sl,
		.dlid_path_bits = sim_path_bits(packet->dlid),
	};
}

/* Anything wrong with a datagram loses it silently. */
static void deliver_datagram(struct sim_port *to, const struct ibv_send_wr *wr,
			     const struct sim_packet *packet, uint32_t from_qp,
			     const struct data *data)
{
	struct sim_qp *qp = sim_find_qp(to->host, wr->wr.ud.remote_qpn);
	struct sim_cqe cqe;

	if (!listens(qp, IBV_QPT_UD, to, packet->pkey) ||
	    qp->attr.qkey != wr->wr.ud.remote_qkey)
		return;
	if (!qp->rq->ring.count) {
		to->host->counts.lost_datagrams++;
		return;
	}
	describe(&cqe, wr, packet, data->length);
	cqe.wc.src_qp = from_qp;
	cqe.wc.wc_flags |= packet->global ? IBV_WC_GRH : 0;
	receive(qp, data, &cqe, wr->send_flags & IBV_SEND_SOLICITED);
}

/* Without a GRH, the room for it holds nothing of use. */
static void spoil(struct ibv_grh *grh)
{
	memset(grh, 0xa5, sizeof(*grh));
}

static void deliver_reply(struct sim_port *port, uint64_t qp_num,
			  const struct sim_mad *mad)
{
	struct sim_packet packet = {
		.slid = sim_sm_lid(), .dlid = port->lid, .pkey = 0xffff};
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND,
				 .wr.ud.remote_qpn = qp_num,
				 .wr.ud.remote_qkey = UMAD_QKEY};
	struct ibv_grh grh;
	struct data data;

	spoil(&grh);
	clear(&data);
	add(&data, &grh, sizeof(grh));
	add(&data, mad, sizeof(*mad));
	deliver_datagram(port, &wr, &packet, 1, &data);
}

static void ask_sa(struct sim_qp *qp, const struct ibv_send_wr *wr,
		   const struct data *data)
{
	struct ibv_grh grh;
	struct sim_mad mad;
	struct data whole;

	if (wr->wr.ud.remote_qpn != 1 || wr->wr.ud.remote_qkey != UMAD_QKEY ||
	    data->length != GRH_SIZE + sizeof(mad) || qp->silent ||
	    !sim_pkeys_match(pkey_of(qp), 0xffff))
		return;
	clear(&whole);
	add(&whole, &grh, sizeof(grh));
	add(&whole, &mad, sizeof(mad));
	copy(&whole, data);
	sim_sa_ask(port_of(qp), &mad, deliver_reply, qp->ibv.qp_num);
}

static int send_datagram(struct sim_qp *qp, struct sim_send *send,
			 struct ibv_grh *grh, const struct data *data)
{
	const struct ibv_global_route *route = &send->ah.grh;
	struct ibv_send_wr *wr = &send->wr;
	struct sim_packet packet;
	struct sim_port *to;

	if (send->length > SIM_MTU)
		return IBV_WC_LOC_LEN_ERR;
	if (send->ah.port_num != qp->attr.port_num)
		return IBV_WC_LOC_QP_OP_ERR;
	if (wr->wr.ud.remote_qkey & SIM_PRIVILEGED_QKEY)
		wr->wr.ud.remote_qkey = qp->attr.qkey;
	if (send->ah.is_global)
		*grh = (struct ibv_grh){
			.version_tclass_flow =
				htobe32(6U << 28 | route->traffic_class << 20 |
					route->flow_label),
			.paylen = htobe16(send->length),
			.next_hdr = 0x1b,
			.hop_limit = route->hop_limit,
			.sgid = port_of(qp)->gid,
			.dgid = route->dgid};
	else
		spoil(grh);

	to = travel(qp, &send->ah, &packet);
	if (to)
		deliver_datagram(to, wr, &packet, qp->ibv.qp_num, data);
	else if (send->ah.dlid == sim_sm_lid())
		ask_sa(qp, wr, data);
	return IBV_WC_SUCCESS;
}

static int refuse(struct sim_qp *peer, enum ibv_event_type event,
		  enum ibv_wc_status status)
{
	sim_qp_event(peer, event);
	sim_qp_fail(peer);
	return status;
}

static int run_atomic(struct sim_qp *peer, const struct ibv_send_wr *wr,
		      const struct data *local)
{
	uint64_t *target, before = wr->wr.atomic.compare_add;
	struct data result;

	if (local->length != sizeof(*target))
		return IBV_WC_LOC_LEN_ERR;
	if (wr->wr.atomic.remote_addr % sizeof(*target))
		return refuse(peer, IBV_EVENT_QP_REQ_ERR,
			      IBV_WC_REM_INV_REQ_ERR);
	target = sim_remote(peer->ibv.pd, wr->wr.atomic.rkey,
			    wr->wr.atomic.remote_addr, sizeof(*target),
			    IBV_ACCESS_REMOTE_ATOMIC);
	if (!target || !(peer->attr.qp_access_flags & IBV_ACCESS_REMOTE_ATOMIC))
		return refuse(peer, IBV_EVENT_QP_ACCESS_ERR,
			      IBV_WC_REM_ACCESS_ERR);

	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		before = __sync_fetch_and_add(target, before);
	else
		before = __sync_val_compare_and_swap(target, before,
						     wr->wr.atomic.swap);
	clear(&result);
	add(&result, &before, sizeof(before));
	copy(local, &result);
	return IBV_WC_SUCCESS;
}

static int run_rdma(struct sim_qp *peer, const struct ibv_send_wr *wr,
		    const struct data *local)
{
	bool read = wr->opcode == IBV_WR_RDMA_READ;
	int access = read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
	void *base = sim_remote(peer->ibv.pd, wr->wr.rdma.rkey,
				wr->wr.rdma.remote_addr, local->length, access);
	struct data remote;

	/* The key of an empty transfer is not checked. */
	if ((!base && local->length) || !(peer->attr.qp_access_flags & access))
		return refuse(peer, IBV_EVENT_QP_ACCESS_ERR,
			      IBV_WC_REM_ACCESS_ERR);
	clear(&remote);
	if (local->length)
		add(&remote, base, local->length);
	copy(read ? local : &remote, read ? &remote : local);
	return IBV_WC_SUCCESS;
}

struct sim_qp *sim_peer_of(struct sim_qp *qp)
{
	return sim_find_qp(sim_port_by_lid(qp->attr.ah_attr.dlid)->host,
			   qp->attr.dest_qp_num);
}

static inline int send_reliably(struct sim_qp *qp, const struct ibv_send_wr *wr,
				const struct data *data)
{
	bool message =
		wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM;
	bool consumes = message || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	struct sim_packet packet;
	struct sim_port *to = travel(qp, &qp->attr.ah_attr, &packet);
	struct sim_qp *peer = to ? sim_peer_of(qp) : NULL;
	struct sim_cqe cqe;
	int status;

	if (!listens(peer, IBV_QPT_RC, to, packet.pkey) ||
	    peer->attr.dest_qp_num != qp->ibv.qp_num ||
	    peer->attr.ah_attr.dlid != packet.slid)
		return SIM_NO_ANSWER;
	/* Acknowledgements and read responses go on the responder's SL. */
	to->host->flows[qp->host->index].sls |= 1U << peer->attr.ah_attr.sl;

	if (consumes && !peer->rq->ring.count)
		return SIM_NOT_READY;
	if (wr->opcode > IBV_WR_RDMA_READ)
		return run_atomic(peer, wr, data);
	status = message ? IBV_WC_SUCCESS : run_rdma(peer, wr, data);
	if (status || !consumes)
		return status;

	describe(&cqe, wr, &packet, data->length);
	status = receive(peer, message ? data : NULL, &cqe,
			 wr->send_flags & IBV_SEND_SOLICITED);
	if (status == IBV_WC_LOC_LEN_ERR)
		return IBV_WC_REM_INV_REQ_ERR;
	return status ? IBV_WC_REM_OP_ERR : IBV_WC_SUCCESS;
}

int sim_transmit(struct sim_qp *qp, struct sim_send *send)
{
	const struct ibv_send_wr *wr = &send->wr;
	bool datagram = qp->ibv.qp_type == IBV_QPT_UD;
	struct ibv_grh grh;
	struct data data;

	clear(&data);
	if (datagram)
		add(&data, &grh, sizeof(grh));
	if (send->length > SIM_MAX_MESSAGE)
		return IBV_WC_LOC_LEN_ERR;
	if (wr->send_flags & IBV_SEND_INLINE)
		add(&data, send->sge, send->length);
	else if (!map(&data, qp->ibv.pd, send->sge, wr->num_sge,
		      wr->opcode >= IBV_WR_RDMA_READ ? IBV_ACCESS_LOCAL_WRITE
						     : 0))
		return IBV_WC_LOC_PROT_ERR;
	return datagram ? send_datagram(qp, send, &grh, &data)
			: send_reliably(qp, wr, &data);
}
