/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the local ports are. */
#ifndef SL_PORT_H
#define SL_PORT_H

#include "path/path.h"

static inline enum sl_link sl_link_of(const struct ibv_context *context,
				      const struct ibv_port_attr *port)
{
	if (context->device->transport_type == IBV_TRANSPORT_IWARP)
		return SL_LINK_IWARP;
	return port->link_layer == IBV_LINK_LAYER_ETHERNET ? SL_LINK_ROCE
							   : SL_LINK_INFINIBAND;
}

#endif /* SL_PORT_H */
