/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The cables and the switch: takes a packet from one adapter to another. */
#include "softib.h"

#define SWITCH_GUID 0x0002c9fffe000100

struct sib_switch sib_switch;

/* Until both ends are active, a link carries only the SM's packets. */
static bool crosses_link(struct sib_port *from, struct sib_port *to,
			 struct sk_buff *skb)
{
	enum ib_port_state needed =
		sib_mad_is_smp(sib_mad_of(skb)) ? IB_PORT_INIT : IB_PORT_ACTIVE;
	unsigned long flags;
	bool crosses;

	spin_lock_irqsave(&sib_lock, flags);
	crosses =
		sib_port_state(from) >= needed && sib_port_state(to) >= needed;
	if (crosses) {
		from->sent++;
		from->sent_words += skb->len / 4;
		to->received++;
		to->received_words += skb->len / 4;
	} else if (from->discards < U16_MAX) {
		from->discards++;
	}
	spin_unlock_irqrestore(&sib_lock, flags);
	return crosses;
}

static void leave_by(u8 out, struct sk_buff *skb)
{
	if (out >= 1 && out <= SIB_HOSTS &&
	    crosses_link(&sib_switch.ports[out], &sib_adapters[out - 1], skb))
		sib_delay_receive(&sib_adapters[out - 1], skb);
	else
		kfree_skb(skb);
}

/* An adapter drops what none of its QPs has joined. */
static void flood(struct sk_buff *skb)
{
	struct sk_buff *copy;
	u8 out;

	for (out = 1; out <= SIB_HOSTS; out++) {
		copy = skb_clone(skb, GFP_ATOMIC);
		if (copy)
			leave_by(out, copy);
	}
	kfree_skb(skb);
}

/* With one switch, a directed route has one hop or two. */
static u8 route_directed(u8 in, struct ib_smp *smp)
{
	if (ib_get_smp_direction(smp)) {
		smp->hop_ptr = 1;
		return smp->return_path[1];
	}
	smp->return_path[1] = in;
	if (smp->hop_cnt == 1)
		return 0;
	smp->hop_ptr = 2;
	return smp->initial_path[2];
}

static u8 route_by_lid(u8 in, u16 dlid)
{
	unsigned long flags;

	if (sib_port_has_lid(sib_switch.ports, dlid))
		return 0;
	if (dlid < SIB_LIDS && sib_switch.routes[dlid] != SIB_NO_PORT)
		return sib_switch.routes[dlid];

	spin_lock_irqsave(&sib_lock, flags);
	sib_switch.ports[in].relay_errors++;
	spin_unlock_irqrestore(&sib_lock, flags);
	return SIB_NO_PORT;
}

static void address_to_sender(struct sk_buff *skb)
{
	struct rxe_pkt_info *pkt = SKB_TO_PKT(skb);
	struct sib_header *header = sib_header(skb);
	u32 qpn = bth_qpn(pkt);

	swap(header->slid, header->dlid);
	header->has_grh = false;
	bth_set_qpn(pkt, deth_sqp(pkt));
	deth_set_sqp(pkt, qpn);
}

static void forward(u8 in, struct sk_buff *skb)
{
	struct ib_mad_hdr *mad = sib_mad_of(skb);
	u16 dlid = sib_header(skb)->dlid;
	u8 out;

	if (dlid == SIB_PERMISSIVE_LID && sib_mad_is_smp(mad)) {
		out = route_directed(in, (struct ib_smp *) mad);
	} else if (dlid >= SIB_FIRST_MULTICAST_LID) {
		flood(skb);
		return;
	} else {
		out = route_by_lid(in, dlid);
	}

	if (!out && mad && sib_mad_answer(sib_switch.ports, in, mad)) {
		address_to_sender(skb);
		out = in;
	}
	leave_by(out, skb);
}

/*
 * A packet for the adapter's own LID stays off the cable. It is counted too, or
 * the queries of the SM's host would be missed.
 */
void sib_switch_send(struct sib_port *adapter, struct sk_buff *skb)
{
	if (sib_port_has_lid(adapter, sib_header(skb)->dlid)) {
		sib_counts_add(adapter, skb);
		sib_delay_receive(adapter, skb);
	} else if (crosses_link(adapter, sib_far_end(adapter), skb)) {
		sib_counts_add(adapter, skb);
		forward(sib_host(adapter) + 1, skb);
	} else {
		kfree_skb(skb);
	}
}

void sib_switch_init(void)
{
	int i;

	memset(sib_switch.routes, SIB_NO_PORT, sizeof(sib_switch.routes));
	sib_port_init(sib_switch.ports, SWITCH_GUID, IB_PORT_ACTIVE);
	for (i = 1; i <= SIB_SWITCH_PORTS; i++)
		sib_port_init(&sib_switch.ports[i], SWITCH_GUID,
			      i <= SIB_HOSTS ? IB_PORT_INIT : IB_PORT_DOWN);
}
