/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

static __be16 lid_of(const union ibv_gid *gid)
{
	return htobe16(be64toh(gid->global.interface_id) % SL_LID_MAX ?: 1);
}

void mad_refuse(struct umad_sa_packet *mad, uint16_t status)
{
	mad->mad_hdr.method = UMAD_METHOD_GET_RESP;
	mad->mad_hdr.status = htobe16(status);
	/* The kernel puts its agent's number here. */
	mad->mad_hdr.tid |= htobe64(0x2aULL << 32);
}

void mad_answer(struct umad_sa_packet *mad, int sl)
{
	struct ibv_path_record *record = record_of(mad);

	mad_refuse(mad, 0);
	record->slid = record->slid ?: lid_of(&record->sgid);
	record->dlid = record->dlid ?: lid_of(&record->dgid);
	record->pkey = record->pkey ?: htobe16(0xffff);
	record->qosclass_sl |= htobe16(sl);
	record->mtu = 0x80 | IBV_MTU_2048;
	record->rate = 0x80 | IBV_RATE_100_GBPS;
	record->packetlifetime = 0x80 | 18;
}

static int close_file(void *fd)
{
	return close(*(int *) fd);
}

const char *file_with(const char *text, size_t size)
{
	int *fd = scratch(sizeof(*fd));
	char *name = scratch(32);

	*fd = memfd_create("paths", 0);
	REQUIRE(*fd >= 0);
	defer(close_file, fd);
	RETURNS(write(*fd, text, size), size);
	snprintf(name, 32, "/proc/self/fd/%d", *fd);
	return name;
}
