/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The domain of datagram endpoints, which is tied to one port. */
#ifndef SL_DGRAM_DOMAIN_H
#define SL_DGRAM_DOMAIN_H

#include "dgram/port.h"
#include "fid/domain.h"

struct sl_dgram_domain {
	struct sl_domain domain;
	struct sl_ud_port port;
};

static inline struct sl_ud_port *sl_domain_ud_port(struct sl_domain *domain)
{
	SL_ASSERT(domain->type == FI_EP_DGRAM);
	return &container_of(domain, struct sl_dgram_domain, domain)->port;
}

#endif /* SL_DGRAM_DOMAIN_H */
