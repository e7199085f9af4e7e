/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state of the ports and links, and the events that a change makes. */
#include "softib.h"

#define SPEEDS_TO_QDR 7
#define WIDTHS_1X_4X 3
#define EIGHT_VLS 4

DEFINE_SPINLOCK(sib_lock);
struct sib_port sib_adapters[SIB_HOSTS];

void sib_port_event(struct sib_port *port, enum ib_event_type type)
{
	struct ib_event event = {.element.port_num = 1, .event = type};

	if (!port->rxe)
		return;
	event.device = &port->rxe->ib_dev;
	ib_dispatch_event(&event);
}

void sib_port_set_state(struct sib_port *port, enum ib_port_state state)
{
	enum ib_port_state before = sib_port_state(port);
	u8 physical = state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING
					    : IB_PORT_PHYS_STATE_LINK_UP;

	port->info.linkspeed_portstate = SPEEDS_TO_QDR << 4 | state;
	port->info.portphysstate_linkdown =
		physical << 4 | IB_PORT_PHYS_STATE_POLLING;
	if (before != IB_PORT_ACTIVE && state == IB_PORT_ACTIVE)
		sib_port_event(port, IB_EVENT_PORT_ACTIVE);
	else if (before == IB_PORT_ACTIVE && state != IB_PORT_ACTIVE)
		sib_port_event(port, IB_EVENT_PORT_ERR);
}

/* The switch sends no trap, so the SM notices at its next sweep. */
void sib_port_set_link(struct sib_port *adapter, enum ib_port_state state)
{
	sib_port_set_state(adapter, state);
	sib_port_set_state(sib_far_end(adapter), state);
	sib_switch.state_changed = true;
}

/* A 4x QDR port with 8 VLs and an MTU of 4096. */
void sib_port_init(struct sib_port *port, u64 guid, enum ib_port_state state)
{
	port->info = (struct ib_port_info){
		.gid_prefix = cpu_to_be64(0xfe80ULL << 48),
		.cap_mask = cpu_to_be32(IB_PORT_SL_MAP_SUP |
					IB_PORT_SYS_IMAGE_GUID_SUP),
		.link_width_enabled = WIDTHS_1X_4X,
		.link_width_supported = WIDTHS_1X_4X,
		.link_width_active = IB_WIDTH_4X,
		.linkspeedactive_enabled = IB_SPEED_QDR << 4 | SPEEDS_TO_QDR,
		.neighbormtu_mastersmsl = IB_MTU_4096 << 4,
		.vlcap_inittype = EIGHT_VLS << 4,
		.vl_arb_high_cap = 8,
		.vl_arb_low_cap = 8,
		.inittypereply_mtucap = IB_MTU_4096,
		.operationalvl_pei_peo_fpi_fpo = EIGHT_VLS << 4,
		.guid_cap = SIB_GUIDS,
		.resv_resptimevalue = 16,
	};
	port->pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	port->guids[0] = cpu_to_be64(guid);
	sib_port_set_state(port, state);
}
