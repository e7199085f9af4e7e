/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Counts packets, with a line of text for each combination that has occurred:
 *
 *     KIND FROM-HOST TO-HOST SL P_KEY PACKETS
 *
 * TO-HOST is -1 for a LID that is no adapter's, such as a multicast group's.
 */
#include <linux/seq_file.h>

#include "softib.h"

#define IPOIB_QKEY 0x0b1b

struct count {
	const char *kind;
	int from, to;
	u16 pkey;
	u8 sl;
	u64 packets;
};

static struct count counts[2048];
static size_t used;

/* NULL for the management packets that are not counted. */
static const char *kind_of(struct sk_buff *skb)
{
	struct rxe_pkt_info *pkt = SKB_TO_PKT(skb);
	struct ib_mad_hdr *mad = sib_mad_of(skb);

	if (!(pkt->mask & RXE_DETH_MASK))
		return pkt->mask & RXE_REQ_MASK ? "rc" : "rc-ack";
	if (!mad)
		return deth_qkey(pkt) == IPOIB_QKEY ? "ipoib" : "ud";
	if (mad->mgmt_class == IB_MGMT_CLASS_CM)
		return "cm";
	return sib_mad_is_path_query(mad) ? "path-query" : NULL;
}

static int host_with(u16 lid)
{
	int host;

	for (host = 0; host < SIB_HOSTS; host++) {
		if (sib_port_has_lid(&sib_adapters[host], lid))
			return host;
	}
	return -1;
}

static struct count *find_or_add(const struct count *key)
{
	struct count *count;

	for (count = counts; count < counts + used; count++) {
		if (count->kind == key->kind && count->from == key->from &&
		    count->to == key->to && count->sl == key->sl &&
		    count->pkey == key->pkey)
			return count;
	}
	if (used == ARRAY_SIZE(counts))
		return NULL;
	counts[used++] = *key;
	return count;
}

void sib_counts_add(const struct sib_port *sender, struct sk_buff *skb)
{
	struct count key = {
		.kind = kind_of(skb),
		.from = sib_host(sender),
		.to = host_with(sib_header(skb)->dlid),
		.pkey = bth_pkey(SKB_TO_PKT(skb)),
		.sl = sib_header(skb)->sl,
	};
	struct count *count;
	unsigned long flags;

	if (!key.kind)
		return;
	spin_lock_irqsave(&sib_lock, flags);
	count = find_or_add(&key);
	if (count)
		count->packets++;
	spin_unlock_irqrestore(&sib_lock, flags);
}

void sib_counts_clear(void)
{
	used = 0;
}

/* Fails once the table is full, since packets may then have been missed. */
int sib_counts_show(struct seq_file *file, void *unused)
{
	const struct count *count;
	unsigned long flags;
	int err;

	spin_lock_irqsave(&sib_lock, flags);
	for (count = counts; count < counts + used; count++)
		seq_printf(file, "%s %d %d %u %#06x %llu\n", count->kind,
			   count->from, count->to, count->sl, count->pkey,
			   count->packets);
	err = used == ARRAY_SIZE(counts) ? -EOVERFLOW : 0;
	spin_unlock_irqrestore(&sib_lock, flags);
	return err;
}
