/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded into fi_sl on the fabric bed, whose ports have no 64-bit error
 * counters. This announces them. They are 0, except where the 32-bit
 * PortXmitWait is saturated: there the wide one rises with each reading.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#include <infiniband/mad.h>

#define HAS_WIDE_ERRORS (1 << 1)
#define RISE 1000000

uint8_t *pma_query_via(void *rcvbuf, ib_portid_t *dest, int port,
		       unsigned int timeout, unsigned int id,
		       const struct ibmad_port *srcport)
{
	typeof(&pma_query_via) real = dlsym(RTLD_NEXT, "pma_query_via");
	uint8_t *reply = real(rcvbuf, dest, port, timeout, id, srcport);
	static uint64_t wait = UINT32_MAX;
	static bool is_saturated;

	if (reply && id == CLASS_PORT_INFO)
		mad_set_field(rcvbuf, 0, IB_CPI_CAPMASK2_F, HAS_WIDE_ERRORS);
	if (reply && id == IB_GSI_PORT_COUNTERS)
		is_saturated = mad_get_field(rcvbuf, 0, IB_PC_XMT_WAIT_F) ==
			       UINT32_MAX;
	if (reply && id == IB_GSI_PORT_COUNTERS_EXT) {
		memset(rcvbuf, 0, IB_PC_DATA_SZ);
		if (is_saturated)
			mad_set_field64(rcvbuf, 0, IB_PC_EXT_XMT_WAIT_F,
					wait += RISE);
	}
	return reply;
}
