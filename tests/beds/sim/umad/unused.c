/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What libibmad must find to be loaded, but needs for no SA query. */
#include "umad/umad.h"

int umad_set_grh(void *umad, void *mad_addr)
{
	sim_die("umad_set_grh() is not simulated");
}

void umad_addr_dump(ib_mad_addr_t *addr)
{
	sim_die("umad_addr_dump() is not simulated");
}

int umad_register_oui(int portid, int mgmt_class, uint8_t rmpp_version,
		      uint8_t oui[3], long method_mask[16 / sizeof(long)])
{
	sim_die("umad_register_oui() is not simulated");
}
