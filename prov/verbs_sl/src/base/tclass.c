/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <rdma/fi_endpoint.h>

#include "base/log.h"
#include "base/tclass.h"

struct sl_tclass sl_info_tclass(const struct fi_info *info)
{
	return (struct sl_tclass){
		.domain = info && info->domain_attr ? info->domain_attr->tclass
						    : FI_TC_UNSPEC,
		.tx = info && info->tx_attr ? info->tx_attr->tclass
					    : FI_TC_UNSPEC,
	};
}

int sl_tclass_to_tos(uint32_t tclass, int *tos)
{
	/* The code points of RFC 4594 for the nearest service classes. */
	static const struct {
		uint32_t tclass;
		int dscp;
	} labels[] = {
		{FI_TC_BEST_EFFORT, 0},	      {FI_TC_LOW_LATENCY, 18},
		{FI_TC_DEDICATED_ACCESS, 46}, {FI_TC_BULK_DATA, 10},
		{FI_TC_SCAVENGER, 8},	      {FI_TC_NETWORK_CTRL, 48},
	};

	if (tclass == FI_TC_UNSPEC)
		return 0;
	if ((tclass & ~0x3fU) == FI_TC_DSCP) {
		*tos = fi_tc_dscp_get(tclass) << 2;
		return 0;
	}
	for (size_t i = 0; i < SL_COUNT(labels); i++) {
		if (labels[i].tclass == tclass) {
			*tos = labels[i].dscp << 2;
			return 0;
		}
	}
	sl_alert(FI_LOG_DOMAIN,
		 "tclass %#x is not valid: it must be an FI_TC_ label, or a "
		 "DSCP from 0 to 63",
		 tclass);
	return -FI_EINVAL;
}
