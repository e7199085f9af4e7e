/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What rxe calls to address, build and send a packet. */
#include "softib.h"

#define GRH_VERSION 6
#define GRH_NEXT_IS_BTH 0x1b
#define QKEY_OF_QP BIT(31)

int rxe_av_chk_attr(struct rxe_dev *rxe, struct rdma_ah_attr *attr)
{
	return attr->sl > 15 ? -EINVAL : 0;
}

void rxe_init_av(struct rdma_ah_attr *attr, struct rxe_av *av)
{
	rxe_av_from_attr(attr->port_num, av, attr);
	*sib_address(av) = (struct sib_address){
		.dlid = attr->ib.dlid,
		.sl = attr->sl,
		.path_bits = attr->ib.src_path_bits,
		.rate = attr->static_rate,
		.flags = attr->ah_flags,
	};
}

void rxe_av_to_attr(struct rxe_av *av, struct rdma_ah_attr *attr)
{
	const struct sib_address *address = sib_address(av);

	*attr = (struct rdma_ah_attr){
		.type = RDMA_AH_ATTR_TYPE_IB,
		.sl = address->sl,
		.static_rate = address->rate,
		.port_num = av->port_num,
		.ib.dlid = address->dlid,
		.ib.src_path_bits = address->path_bits,
	};
	if (address->flags & IB_AH_GRH)
		rdma_ah_set_grh(attr, (union ib_gid *) &av->grh.dgid,
				av->grh.flow_label, av->grh.sgid_index,
				av->grh.hop_limit, av->grh.traffic_class);
}

struct sk_buff *rxe_init_packet(struct rxe_dev *rxe, struct rxe_av *av,
				u32 paylen, struct rxe_pkt_info *pkt)
{
	struct sk_buff *skb =
		alloc_skb(sizeof(struct sib_header) + paylen, GFP_ATOMIC);

	if (!skb)
		return NULL;
	memset(sib_header(skb), 0, sizeof(struct sib_header));
	/* A GRH is laid out as an IPv6 header, which rxe can hand on. */
	skb->protocol = htons(ETH_P_IPV6);
	skb_set_network_header(skb, offsetof(struct sib_header, grh));
	skb_reserve(skb, sizeof(struct sib_header));
	skb->dev = rxe->ndev;
	pkt->rxe = rxe;
	pkt->port_num = 1;
	pkt->hdr = skb_put(skb, paylen);
	return skb;
}

static void fill_grh(struct ib_grh *grh, const struct sib_port *adapter,
		     const struct rxe_global_route *route, u16 length)
{
	grh->version_tclass_flow =
		cpu_to_be32(GRH_VERSION << 28 | route->traffic_class << 20 |
			    route->flow_label);
	grh->paylen = cpu_to_be16(length);
	grh->next_hdr = GRH_NEXT_IS_BTH;
	grh->hop_limit = route->hop_limit;
	grh->sgid.global.subnet_prefix = adapter->info.gid_prefix;
	grh->sgid.global.interface_id =
		adapter->guids[route->sgid_index % SIB_GUIDS];
	memcpy(&grh->dgid, &route->dgid, sizeof(grh->dgid));
}

static void fill_keys(struct rxe_pkt_info *pkt, const struct sib_port *adapter)
{
	struct rxe_qp *qp = pkt->qp;
	u16 index = qp_num(qp) == 1 ? pkt->wqe->wr.wr.ud.pkey_index
				    : qp->attr.pkey_index;

	if (qp_num(qp))
		bth_set_pkey(pkt,
			     be16_to_cpu(adapter->pkeys[index % SIB_PKEYS]));
	if (pkt->mask & RXE_DETH_MASK && deth_qkey(pkt) & QKEY_OF_QP)
		deth_set_qkey(pkt, qp->attr.qkey);
}

int rxe_prepare(struct rxe_av *av, struct rxe_pkt_info *pkt,
		struct sk_buff *skb)
{
	const struct sib_port *adapter = sib_adapter(&pkt->rxe->ib_dev);
	const struct sib_address *address = sib_address(av);
	struct sib_header *header = sib_header(skb);

	header->dlid = address->dlid;
	if (address->dlid == SIB_PERMISSIVE_LID)
		header->slid = SIB_PERMISSIVE_LID;
	else
		header->slid = be16_to_cpu(adapter->info.lid) |
			       sib_port_path_bits(adapter, address->path_bits);
	header->sl = address->sl;
	header->has_grh = address->flags & IB_AH_GRH;
	if (header->has_grh)
		fill_grh(&header->grh, adapter, &av->grh, pkt->paylen);
	fill_keys(pkt, adapter);
	return 0;
}

int rxe_xmit_packet(struct rxe_qp *qp, struct rxe_pkt_info *pkt,
		    struct sk_buff *skb)
{
	if ((pkt->mask & RXE_REQ_MASK ? qp->req.state : qp->resp.state) !=
	    QP_STATE_READY) {
		kfree_skb(skb);
		return 0;
	}
	*SKB_TO_PKT(skb) = *pkt;
	sib_switch_send(sib_adapter(qp->ibqp.device), skb);

	/* Only RC waits for an acknowledgement. */
	if (qp_type(qp) != IB_QPT_RC && pkt->mask & RXE_END_MASK) {
		pkt->wqe->state = wqe_state_done;
		rxe_sched_task(&qp->comp.task);
	}
	rxe_counter_inc(pkt->rxe, RXE_CNT_SENT_PKTS);
	return 0;
}
