/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an adapter checks in a packet, and what its completion then says. */
#include "softib.h"

static bool is_addressed_to(const struct sib_port *adapter,
			    const struct sib_header *header)
{
	__be64 guid = header->grh.dgid.global.interface_id;
	int i;

	if (header->dlid >= SIB_FIRST_MULTICAST_LID)
		return true;
	if (!sib_port_has_lid(adapter, header->dlid))
		return false;
	if (!header->has_grh)
		return true;
	for (i = 0; i < SIB_GUIDS; i++) {
		if (guid && adapter->guids[i] == guid)
			return true;
	}
	return false;
}

void sib_receive(struct sib_port *adapter, struct sk_buff *skb)
{
	struct rxe_pkt_info *pkt = SKB_TO_PKT(skb);

	/* rxe gives the reference back when it frees the packet. */
	if (!is_addressed_to(adapter, sib_header(skb)) ||
	    !ib_device_try_get(&adapter->rxe->ib_dev)) {
		kfree_skb(skb);
		return;
	}
	pkt->rxe = adapter->rxe;
	pkt->wqe = NULL;
	pkt->mask = RXE_GRH_MASK | RXE_LOOPBACK_MASK;
	rxe_rcv(skb);
}

/* Nothing in this fabric changes a packet, so it has no CRC. */
int rxe_icrc_init(struct rxe_dev *rxe)
{
	return 0;
}

int rxe_icrc_check(struct sk_buff *skb, struct rxe_pkt_info *pkt)
{
	return 0;
}

/* A connected QP takes packets only from its peer. */
int check_addr(struct rxe_dev *rxe, struct rxe_pkt_info *pkt, struct rxe_qp *qp)
{
	if (pkt->mask & RXE_DETH_MASK ||
	    sib_header(PKT_TO_SKB(pkt))->slid == sib_address(&qp->pri_av)->dlid)
		return 0;
	return -EINVAL;
}

/* QP1 is in every partition of its port, and any other QP in one. */
static int find_pkey(const struct sib_port *adapter, struct rxe_qp *qp,
		     u16 pkey)
{
	int i;

	for (i = 0; i < SIB_PKEYS; i++) {
		if ((qp_num(qp) == 1 || i == qp->attr.pkey_index) &&
		    pkey_match(pkey, be16_to_cpu(adapter->pkeys[i])))
			return i;
	}
	return -1;
}

static int violation(__be16 *counter)
{
	unsigned long flags;

	spin_lock_irqsave(&sib_lock, flags);
	be16_add_cpu(counter, 1);
	spin_unlock_irqrestore(&sib_lock, flags);
	return -EINVAL;
}

int check_keys(struct rxe_dev *rxe, struct rxe_pkt_info *pkt, u32 qpn,
	       struct rxe_qp *qp)
{
	struct sib_port *adapter = sib_adapter(&rxe->ib_dev);
	int index;

	pkt->pkey_index = 0;
	if (qpn == 0)
		return 0;
	index = find_pkey(adapter, qp, bth_pkey(pkt));
	if (index < 0)
		return violation(&adapter->info.pkey_violations);
	if (pkt->mask & RXE_DETH_MASK && deth_qkey(pkt) != qp->attr.qkey)
		return violation(&adapter->info.qkey_violations);
	pkt->pkey_index = index;
	return 0;
}

/* A program's completion and the kernel's have these fields in other places. */
#define SET_FIELD(qp, cqe, field, value)                                       \
	((qp)->rcq->is_user ? (void) ((cqe)->uibwc.field = (value))            \
			    : (void) ((cqe)->ibwc.field = (value)))

void sib_complete(struct rxe_qp *qp, struct rxe_pkt_info *pkt,
		  struct rxe_cqe *cqe)
{
	const struct sib_header *header = sib_header(PKT_TO_SKB(pkt));
	int flags = qp->rcq->is_user ? (int) cqe->uibwc.wc_flags
				     : cqe->ibwc.wc_flags;

	flags &= IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE;
	if (header->has_grh)
		flags |= IB_WC_GRH;
	SET_FIELD(qp, cqe, wc_flags, flags);
	SET_FIELD(qp, cqe, slid, header->slid);
	SET_FIELD(qp, cqe, sl, header->sl);
	SET_FIELD(qp, cqe, pkey_index, pkt->pkey_index);
	SET_FIELD(
		qp, cqe, dlid_path_bits,
		sib_port_path_bits(sib_adapter(qp->ibqp.device), header->dlid));
}
