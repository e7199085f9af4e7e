/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#include "path/gid.h"

static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

void sl_gid_from_ipv4(union ibv_gid *gid, const struct in_addr *address)
{
	memcpy(gid->raw, ipv4_prefix, sizeof(ipv4_prefix));
	memcpy(gid->raw + sizeof(ipv4_prefix), address, sizeof(*address));
}

bool sl_gid_to_ipv4(const union ibv_gid *gid, struct in_addr *address)
{
	if (memcmp(gid->raw, ipv4_prefix, sizeof(ipv4_prefix)) != 0)
		return false;
	memcpy(address, gid->raw + sizeof(ipv4_prefix), sizeof(*address));
	return true;
}

static bool gid_parse_hex(const char *text, union ibv_gid *gid)
{
	char groups[8 * 5];

	if (!strncasecmp(text, "0x", 2))
		text += 2;
	if (strlen(text) != 32 || strchr(text, ':'))
		return false;
	for (size_t i = 0; i < 8; i++) {
		memcpy(groups + 5 * i, text + 4 * i, 4);
		groups[5 * i + 4] = i < 7 ? ':' : '\0';
	}
	return inet_pton(AF_INET6, groups, gid->raw) == 1;
}

bool sl_gid_parse(const char *text, union ibv_gid *gid)
{
	struct in_addr address;

	if (inet_pton(AF_INET6, text, gid->raw) == 1)
		return true;
	if (inet_pton(AF_INET, text, &address) != 1)
		return gid_parse_hex(text, gid);
	sl_gid_from_ipv4(gid, &address);
	return true;
}

const char *sl_gid_format(const union ibv_gid *gid, struct sl_gid_text *buf)
{
	struct in_addr address;

	if (sl_gid_to_ipv4(gid, &address))
		inet_ntop(AF_INET, &address, buf->text, sizeof(buf->text));
	else
		inet_ntop(AF_INET6, gid->raw, buf->text, sizeof(buf->text));
	return buf->text;
}

const char *sl_port_format(const union ibv_gid *gid, uint16_t lid,
			   struct sl_gid_text *buf)
{
	if (!sl_gid_is_zero(gid))
		return sl_gid_format(gid, buf);
	if (!lid)
		return "this port";
	snprintf(buf->text, sizeof(buf->text), "LID %u", lid);
	return buf->text;
}
