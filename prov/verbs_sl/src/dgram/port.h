/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The local port that a domain's datagrams use, and their addresses. */
#ifndef SL_PORT_H
#define SL_PORT_H

#include "path/path.h"
#include "verbs/internals.h"

struct sl_ud_port {
	struct ibv_context *context;
	enum sl_link link;
	uint8_t number;
	uint8_t gid_index;
	uint16_t pkey_index;
	uint16_t partition; /* the key at that index, without its membership */
};

/* What the subnet manager may change. */
struct sl_ud_state {
	struct sl_ud_name name; /* without the QP number */
	uint8_t lmc;
	bool needs_grh;
};

/* Returns @info's source address, or zeros if it has none. */
struct sl_ud_name sl_ud_source(const struct fi_info *info);

/*
 * Takes the port that has @source's GID, else the first that is active. The
 * partition is @pkey's, else @source's, else the port's first.
 */
int sl_ud_port_choose(struct sl_ud_port *port, struct ibv_context *context,
		      int ports, const struct sl_ud_name *source, int pkey,
		      struct sl_reason *why);

int sl_ud_port_read(const struct sl_ud_port *port, struct sl_ud_state *state);

#endif /* SL_PORT_H */
