/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A subnet administrator that knows PathRecords and nothing else. */
#include "sa/sa.h"

#define EXACTLY (UMAD_SA_SELECTOR_EXACTLY << UMAD_SA_SELECTOR_SHIFT)
/* Gives an ACK timeout of 17 ms, so that tests of dead peers end soon. */
#define PACKET_LIFE 11

static bool asks(const struct sim_mad *mad, uint64_t field)
{
	return be64toh(mad->mask) & field;
}

static struct sim_port *find_end(const struct sim_mad *mad, uint64_t gid_field,
				 const union ibv_gid *gid, uint64_t lid_field,
				 __be16 lid)
{
	struct sim_port *by_lid =
		asks(mad, lid_field) ? sim_port_by_lid(be16toh(lid)) : NULL;
	struct sim_port *by_gid;

	if (!asks(mad, gid_field))
		return by_lid;
	by_gid = sim_port_by_gid(gid);
	return !asks(mad, lid_field) || by_lid == by_gid ? by_gid : NULL;
}

struct sim_port *sim_query_source(const struct sim_mad *mad)
{
	return find_end(mad, SIM_ASK_SGID, &mad->path.sgid, SIM_ASK_SLID,
			mad->path.slid);
}

struct sim_port *sim_query_destination(const struct sim_mad *mad)
{
	return find_end(mad, SIM_ASK_DGID, &mad->path.dgid, SIM_ASK_DLID,
			mad->path.dlid);
}

/* The source's key for a partition that lets the two talk, or 0. */
static uint16_t shared_pkey(const struct sim_mad *mad,
			    const struct sim_port *from,
			    const struct sim_port *to)
{
	uint16_t wanted = be16toh(mad->path.pkey) | SIM_PKEY_FULL;

	for (int i = 0; i < SIM_PKEYS; i++) {
		uint16_t pkey = from->pkeys[i];
		int theirs = sim_pkey_index(to, pkey);

		if (theirs >= 0 && sim_pkeys_match(pkey, to->pkeys[theirs]) &&
		    (!asks(mad, SIM_ASK_PKEY) || sim_pkeys_match(pkey, wanted)))
			return pkey;
	}
	return 0;
}

static bool find_path(struct sim_mad *mad, const struct sim_sa *sa)
{
	const struct sim_port *from = sim_query_source(mad);
	const struct sim_port *to = sim_query_destination(mad);
	struct ibv_path_record *path = &mad->path;
	uint16_t pkey;
	int sl;

	if (!from || !to || !from->up || !to->up)
		return false;
	/* Fields that the mask leaves out mean nothing. */
	if (!asks(mad, SIM_ASK_SERVICE_ID))
		path->service_id = 0;
	if (!asks(mad, SIM_ASK_QOS_CLASS))
		path->qosclass_sl = 0;
	if (!asks(mad, SIM_ASK_TRAFFIC_CLASS))
		path->tclass = 0;
	if (!asks(mad, SIM_ASK_SLID))
		path->slid = htobe16(from->lid + sim_path_bits(sa->path_bits));
	if (!asks(mad, SIM_ASK_DLID))
		path->dlid = htobe16(to->lid + sim_path_bits(sa->path_bits));
	pkey = shared_pkey(mad, from, to);
	path->pkey = htobe16(pkey);
	path->sgid = from->gid;
	path->dgid = to->gid;

	sl = sa->sl ? sa->sl(from->host->index, to->host->index, path)
		    : sim_default_sl(from->host->index, to->host->index);
	path->qosclass_sl =
		htobe16((be16toh(path->qosclass_sl) & ~0xf) | (sl & 0xf));
	path->flowlabel_hoplimit = htobe32(sa->hop_limit);
	path->reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path->mtu = EXACTLY | (sa->mtu ? sa->mtu : IBV_MTU_4096);
	path->rate = EXACTLY | (sa->rate ? sa->rate : IBV_RATE_100_GBPS);
	path->packetlifetime = EXACTLY | PACKET_LIFE;
	return pkey && sl >= 0;
}

void sim_builtin_answer(struct sim_mad *mad, const struct sim_sa *sa)
{
	struct umad_hdr *header = &mad->header;
	uint16_t status = 0;

	if (header->base_version != UMAD_BASE_VERSION ||
	    header->class_version != UMAD_SA_CLASS_VERSION)
		status = UMAD_STATUS_BAD_VERSION;
	else if (header->method != UMAD_METHOD_GET ||
		 header->attr_id != htobe16(UMAD_SA_ATTR_PATH_REC))
		status = UMAD_STATUS_ATTR_NOT_SUPPORTED;
	else if (!find_path(mad, sa))
		status = UMAD_SA_STATUS_NO_RECORDS << 8;
	if (status)
		memset(&mad->path, 0, sizeof(mad->path));
	header->method |= UMAD_METHOD_RESP_MASK;
	header->status = htobe16(status);
}
