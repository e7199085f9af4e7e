/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Recognises management packets, and gives a node's own to its agents. */
#include <rdma/ib_sa.h>

#include "softib.h"

struct ib_mad_hdr *sib_mad_of(struct sk_buff *skb)
{
	struct rxe_pkt_info *pkt = SKB_TO_PKT(skb);

	if (!(pkt->mask & RXE_DETH_MASK) || bth_qpn(pkt) > 1 ||
	    payload_size(pkt) != IB_MGMT_MAD_SIZE)
		return NULL;
	return payload_addr(pkt);
}

bool sib_mad_is_smp(const struct ib_mad_hdr *mad)
{
	return mad && (mad->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
		       mad->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED);
}

/* The acknowledgements of a long reply have the query's method, and RMPP on. */
bool sib_mad_is_path_query(const struct ib_mad_hdr *mad)
{
	return mad && mad->mgmt_class == IB_MGMT_CLASS_SUBN_ADM &&
	       mad->attr_id == cpu_to_be16(IB_SA_ATTR_PATH_REC) &&
	       !(mad->method & IB_MGMT_METHOD_RESP) &&
	       !(ib_get_rmpp_flags(&((struct ib_rmpp_mad *) mad)->rmpp_hdr) &
		 IB_MGMT_RMPP_FLAG_ACTIVE);
}

static bool is_for_agent(const struct sib_port *node,
			 const struct ib_mad_hdr *mad)
{
	if (mad->method != IB_MGMT_METHOD_GET &&
	    mad->method != IB_MGMT_METHOD_SET)
		return false;
	/* On an adapter, SMInfo is for the SM that runs there. */
	if (sib_mad_is_smp(mad))
		return !node->rxe || mad->attr_id != IB_SMP_ATTR_SM_INFO;
	return mad->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
}

/* Turns a request into its reply, or returns false and leaves it alone. */
bool sib_mad_answer(struct sib_port *node, u8 arrival, struct ib_mad_hdr *mad)
{
	unsigned long flags;

	if (!is_for_agent(node, mad))
		return false;

	spin_lock_irqsave(&sib_lock, flags);
	if (sib_mad_is_smp(mad))
		mad->status =
			sib_sma_answer(node, arrival, (struct ib_smp *) mad);
	else
		mad->status = sib_pma_answer(node, mad);
	spin_unlock_irqrestore(&sib_lock, flags);

	if (mad->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		mad->status |= IB_SMP_DIRECTION;
	mad->method = IB_MGMT_METHOD_GET_RESP;
	return true;
}
