/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Soft-InfiniBand: a few adapters of one port each, on one switch. These files
 * replace the Ethernet side of Linux's Soft-RoCE driver, rxe, which keeps the
 * transport. The module is for an emulated guest, and is never unloaded.
 *
 * Host N has the adapter sibN, on port N + 1 of the switch. A packet crosses
 * the fabric within the call that sends it.
 */
#ifndef SOFTIB_H
#define SOFTIB_H

#include <rdma/ib_smi.h>

#include "rxe.h"

#define SIB_HOSTS 4
#define SIB_SWITCH_PORTS 8
#define SIB_PKEYS 32
#define SIB_GUIDS 8
#define SIB_LIDS 1024

#define SIB_FIRST_MULTICAST_LID 0xc000
#define SIB_PERMISSIVE_LID 0xffff
#define SIB_NO_PORT 0xff

#define SIB_BAD_ATTRIBUTE                                                      \
	cpu_to_be16(IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB)
#define SIB_BAD_VALUE cpu_to_be16(IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE)

struct sib_port {
	struct rxe_dev *rxe; /* NULL on the switch */
	struct ib_port_info info;
	__be16 pkeys[SIB_PKEYS];
	__be64 guids[SIB_GUIDS];

	u64 sent, received, sent_words, received_words;
	u16 symbol_errors, relay_errors, discards;
	u8 downed;
};

struct sib_switch {
	struct sib_port ports[SIB_SWITCH_PORTS + 1]; /* 0 is its own */
	u8 routes[SIB_LIDS];			     /* the port for each LID */
	bool state_changed; /* of any port, since the SM last cleared this */
};

/* What precedes a packet's BTH. It lies at the head of the buffer. */
struct sib_header {
	u16 slid, dlid;
	u8 sl;
	bool has_grh;
	struct ib_grh grh;
};

/* What an rxe_av keeps in place of its MAC address. */
struct sib_address {
	u16 dlid;
	u8 sl, path_bits, rate, flags;
} __packed;

/*
 * Guards every change of a port, of the switch and of the counts. Packets read
 * the tables without it, so one may meet a table that is half written.
 */
extern spinlock_t sib_lock;
extern struct sib_port sib_adapters[SIB_HOSTS];
extern struct sib_switch sib_switch;

static inline struct sib_header *sib_header(const struct sk_buff *skb)
{
	return (struct sib_header *) skb->head;
}

static inline struct sib_address *sib_address(struct rxe_av *av)
{
	return (struct sib_address *) av->dmac;
}

/* The last byte of the device's MAC address is its port on the switch. */
static inline struct sib_port *sib_adapter(struct ib_device *device)
{
	return &sib_adapters[to_rdev(device)->ndev->dev_addr[5] - 1];
}

static inline int sib_host(const struct sib_port *adapter)
{
	return (int) (adapter - sib_adapters);
}

static inline struct sib_port *sib_far_end(const struct sib_port *adapter)
{
	return &sib_switch.ports[sib_host(adapter) + 1];
}

static inline enum ib_port_state sib_port_state(const struct sib_port *port)
{
	return port->info.linkspeed_portstate & 0xf;
}

static inline u8 sib_port_lmc(const struct sib_port *port)
{
	return port->info.mkeyprot_resv_lmc & 7;
}

static inline u16 sib_port_path_bits(const struct sib_port *port, u16 lid)
{
	return lid & (BIT(sib_port_lmc(port)) - 1);
}

static inline bool sib_port_has_lid(const struct sib_port *port, u16 lid)
{
	return lid && lid - sib_port_path_bits(port, lid) ==
			      be16_to_cpu(port->info.lid);
}

/* port.c. All but the first need the lock. */
void sib_port_init(struct sib_port *port, u64 guid, enum ib_port_state state);
void sib_port_event(struct sib_port *port, enum ib_event_type type);
void sib_port_set_state(struct sib_port *port, enum ib_port_state state);
void sib_port_set_link(struct sib_port *adapter, enum ib_port_state state);

/* mad.c. A node is an adapter, or port 0 of the switch. */
struct ib_mad_hdr *sib_mad_of(struct sk_buff *skb); /* or NULL */
bool sib_mad_is_smp(const struct ib_mad_hdr *mad);
bool sib_mad_is_path_query(const struct ib_mad_hdr *mad);
bool sib_mad_answer(struct sib_port *node, u8 arrival, struct ib_mad_hdr *mad);

/* sma.c and pma.c. They need the lock, and return the reply's status. */
__be16 sib_sma_answer(struct sib_port *node, u8 arrival, struct ib_smp *smp);
__be16 sib_pma_answer(struct sib_port *node, struct ib_mad_hdr *mad);

/* switch.c, receive.c and delay.c. Whatever is given a packet owns it. */
void sib_switch_init(void);
void sib_switch_send(struct sib_port *adapter, struct sk_buff *skb);
void sib_receive(struct sib_port *adapter, struct sk_buff *skb);
void sib_delay_receive(struct sib_port *adapter, struct sk_buff *skb);
void sib_delay_set(unsigned int ms);

/* counts.c */
struct seq_file;
void sib_counts_add(const struct sib_port *sender, struct sk_buff *skb);
void sib_counts_clear(void); /* needs the lock */
int sib_counts_show(struct seq_file *file, void *unused);

/* control.c */
int sib_control_init(void);

#endif /* SOFTIB_H */
