/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses, formats and compares GIDs and LIDs. */
#ifndef SL_GID_H
#define SL_GID_H

#include <netinet/in.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "base/common.h"

#define SL_LID_MAX 0xbfff   /* higher LIDs are for multicast */
#define SL_PKEY_BASE 0x7fff /* masks off the membership bit */
#define SL_PKEY_DEFAULT 0xffff

struct sl_gid_text {
	char text[INET6_ADDRSTRLEN];
};

/* Accepts IPv6 notation, 32 hex digits, or an IPv4 address, which it maps. */
bool sl_gid_parse(const char *text, union ibv_gid *gid);

/* Returns @buf's text. A mapped IPv4 address is written as IPv4. */
const char *sl_gid_format(const union ibv_gid *gid, struct sl_gid_text *buf);

/* Returns the GID, or "LID n" if that is zero, or "this port" if both are. */
const char *sl_port_format(const union ibv_gid *gid, uint16_t lid,
			   struct sl_gid_text *buf);

void sl_gid_from_ipv4(union ibv_gid *gid, const struct in_addr *address);
bool sl_gid_to_ipv4(const union ibv_gid *gid, struct in_addr *address);

static inline bool sl_gid_is_zero(const union ibv_gid *gid)
{
	return !gid->global.subnet_prefix && !gid->global.interface_id;
}

static inline bool sl_gid_equal(const union ibv_gid *a, const union ibv_gid *b)
{
	return !memcmp(a->raw, b->raw, sizeof(a->raw));
}

#endif /* SL_GID_H */
