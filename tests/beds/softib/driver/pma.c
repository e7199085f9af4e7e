/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The performance management agent. Its counters cannot be reset. */
#include <rdma/ib_pma.h>

#include "softib.h"

static void class_port_info(struct ib_class_port_info *info)
{
	info->base_version = 1;
	info->class_version = 1;
	info->capability_mask =
		IB_PMA_CLASS_CAP_EXT_WIDTH_NOIETF | IB_PMA_CLASS_CAP_XMIT_WAIT;
}

static void port_counters(const struct sib_port *port,
			  struct ib_pma_portcounters *counters)
{
	counters->symbol_error_counter = cpu_to_be16(port->symbol_errors);
	counters->link_downed_counter = port->downed;
	counters->port_rcv_switch_relay_errors =
		cpu_to_be16(port->relay_errors);
	counters->port_xmit_discards = cpu_to_be16(port->discards);
	counters->port_xmit_data = cpu_to_be32(port->sent_words);
	counters->port_rcv_data = cpu_to_be32(port->received_words);
	counters->port_xmit_packets = cpu_to_be32(port->sent);
	counters->port_rcv_packets = cpu_to_be32(port->received);
}

static void extended_counters(const struct sib_port *port,
			      struct ib_pma_portcounters_ext *counters)
{
	counters->port_xmit_data = cpu_to_be64(port->sent_words);
	counters->port_rcv_data = cpu_to_be64(port->received_words);
	counters->port_xmit_packets = cpu_to_be64(port->sent);
	counters->port_rcv_packets = cpu_to_be64(port->received);
}

__be16 sib_pma_answer(struct sib_port *node, struct ib_mad_hdr *mad)
{
	struct ib_pma_mad *reply = (void *) mad;
	struct ib_pma_portcounters *counters = (void *) reply->data;
	u8 number = counters->port_select;
	const struct sib_port *port;

	memset(reply->data, 0, sizeof(reply->data));
	if (mad->attr_id == IB_PMA_CLASS_PORT_INFO) {
		class_port_info((void *) reply->data);
		return 0;
	}
	if (number > SIB_SWITCH_PORTS)
		return SIB_BAD_VALUE;
	port = node->rxe ? node : &sib_switch.ports[number];

	/* Both attributes have it in the same place. */
	counters->port_select = number;
	if (mad->attr_id == IB_PMA_PORT_COUNTERS)
		port_counters(port, counters);
	else if (mad->attr_id == IB_PMA_PORT_COUNTERS_EXT)
		extended_counters(port, (void *) reply->data);
	else
		return SIB_BAD_ATTRIBUTE;
	return 0;
}
