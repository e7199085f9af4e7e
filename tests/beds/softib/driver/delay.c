/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes the SA slow, by holding each path query back on its way there. */
#include "softib.h"

struct held {
	struct delayed_work work;
	struct sib_port *adapter;
	struct sk_buff *skb;
};

static unsigned int delay_ms;

static void release(struct work_struct *work)
{
	struct held *held = container_of(work, struct held, work.work);

	/* rxe expects its packets in that context. */
	local_bh_disable();
	sib_receive(held->adapter, held->skb);
	local_bh_enable();
	kfree(held);
}

void sib_delay_receive(struct sib_port *adapter, struct sk_buff *skb)
{
	unsigned int ms = READ_ONCE(delay_ms);
	struct held *held;

	if (!ms || !sib_mad_is_path_query(sib_mad_of(skb))) {
		sib_receive(adapter, skb);
		return;
	}
	held = kmalloc(sizeof(*held), GFP_ATOMIC);
	if (!held) {
		kfree_skb(skb);
		return;
	}
	held->adapter = adapter;
	held->skb = skb;
	INIT_DELAYED_WORK(&held->work, release);
	schedule_delayed_work(&held->work, msecs_to_jiffies(ms));
}

void sib_delay_set(unsigned int ms)
{
	WRITE_ONCE(delay_ms, ms);
}
