/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "path/record.h"
#include "path/source/mad.h"

/* These are the bits of the PathRecord's component mask. */
enum {
	HAS_SERVICE_ID = 3 << 0,
	HAS_DGID = 1 << 2,
	HAS_SGID = 1 << 3,
	HAS_DLID = 1 << 4,
	HAS_SLID = 1 << 5,
	HAS_REVERSIBLE = 1 << 11,
	HAS_NUMB_PATH = 1 << 12,
	HAS_PKEY = 1 << 13,
	HAS_QOS_CLASS = 1 << 14,
};

#define RECORD_OFFSET offsetof(struct umad_sa_packet, data)
#define RAW_TRAFFIC 0x80000000U

void sl_mad_build(struct umad_sa_packet *mad, const struct sl_path_query *query,
		  uint32_t tid)
{
	struct ibv_path_record record = {
		.service_id = htobe64(query->service_id),
		.dgid = query->dgid,
		.sgid = query->sgid,
		.dlid = htobe16(query->dlid),
		.slid = htobe16(query->slid),
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
		.pkey = htobe16(query->pkey),
	};
	uint64_t mask = HAS_REVERSIBLE | HAS_NUMB_PATH;

	sl_record_set(&record, SL_RECORD_QOS_CLASS, query->qos_class);
	mask |= query->service_id ? HAS_SERVICE_ID : 0;
	mask |= query->pkey ? HAS_PKEY : 0;
	mask |= query->qos_class ? HAS_QOS_CLASS : 0;
	/*
	 * If it gets both, OpenSM uses the GID and may answer for another LID.
	 */
	mask |= query->dlid ? HAS_DLID : HAS_DGID;
	mask |= query->slid ? HAS_SLID : HAS_SGID;

	memset(mad, 0, sizeof(*mad));
	mad->mad_hdr.base_version = UMAD_BASE_VERSION;
	mad->mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM;
	mad->mad_hdr.class_version = UMAD_SA_CLASS_VERSION;
	mad->mad_hdr.method = UMAD_METHOD_GET;
	mad->mad_hdr.tid = htobe64(tid);
	mad->mad_hdr.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC);
	mad->comp_mask = htobe64(mask);
	memcpy(mad->data, &record, sizeof(record));
}

bool sl_mad_identify(const void *data, size_t len, uint32_t *tid)
{
	struct umad_hdr header;

	if (len < sizeof(header))
		return false;
	memcpy(&header, data, sizeof(header));
	*tid = (uint32_t) be64toh(header.tid);
	return header.base_version == UMAD_BASE_VERSION &&
	       header.mgmt_class == UMAD_CLASS_SUBN_ADM &&
	       header.class_version == UMAD_SA_CLASS_VERSION &&
	       header.method == UMAD_METHOD_GET_RESP &&
	       be16toh(header.attr_id) == UMAD_SA_ATTR_PATH_REC;
}

static enum sl_reply_kind reply_set(struct sl_reply *reply,
				    enum sl_reply_kind kind, int error,
				    const char *cause)
{
	reply->error = error;
	reply->cause = cause;
	return kind;
}

static enum sl_reply_kind reply_set_from_status(struct sl_reply *reply,
						uint16_t status)
{
	if (status & UMAD_STATUS_BUSY ||
	    status >> 8 == UMAD_SA_STATUS_NO_RESOURCES)
		return reply_set(reply, SL_REPLY_RETRY, -FI_ETIMEDOUT,
				 "the subnet administrator stayed busy");
	if (status & UMAD_STATUS_REDIRECT)
		return reply_set(reply, SL_REPLY_REFUSED, -FI_EOPNOTSUPP,
				 "the subnet administrator redirects queries, "
				 "which this source cannot follow");
	/* The kernel gives this answer to a query that no program takes. */
	if (status == UMAD_STATUS_ATTR_NOT_SUPPORTED)
		return reply_set(reply, SL_REPLY_NO_SA, -FI_ETIMEDOUT,
				 "the subnet administrator is not running, "
				 "though its host answers");
	switch (status >> 8) {
	case UMAD_SA_STATUS_NO_RECORDS:
		return reply_set(reply, SL_REPLY_REFUSED, -FI_EHOSTUNREACH,
				 "the subnet administrator knows no such path");
	case UMAD_SA_STATUS_INVALID_GID:
		return reply_set(reply, SL_REPLY_REFUSED, -FI_EHOSTUNREACH,
				 "the subnet administrator knows no such GID");
	case UMAD_SA_STATUS_REQ_DENIED:
		return reply_set(
			reply, SL_REPLY_REFUSED, -FI_EACCES,
			"the subnet administrator's policy denies the query");
	default:
		return reply_set(
			reply, SL_REPLY_REFUSED, -FI_EIO,
			"the subnet administrator rejects the query as "
			"invalid");
	}
}

/*
 * Adds to sl_record_check() the fields that only a MAD shows. An SA without QoS
 * returns 0 for the service ID and the QoS class.
 */
static const char *reply_check_record(const struct ibv_path_record *record,
				      const struct sl_path_query *query)
{
	uint64_t service_id = be64toh(record->service_id);
	uint64_t qos_class = sl_record_get(record, SL_RECORD_QOS_CLASS);

	if (query->service_id && service_id && service_id != query->service_id)
		return "the answer is for another service ID";
	if (query->qos_class && qos_class && qos_class != query->qos_class)
		return "the answer is for another QoS class";
	if (!(record->reversible_numpath & IBV_PATH_RECORD_REVERSIBLE))
		return "the answer is not a reversible path";
	if (be32toh(record->flowlabel_hoplimit) & RAW_TRAFFIC)
		return "the answer is a path for raw traffic";
	return sl_record_check(record, query);
}

enum sl_reply_kind sl_mad_parse(const void *data, size_t len,
				const struct sl_path_query *query,
				struct sl_reply *reply)
{
	struct ibv_path_record *record = &reply->record;
	struct umad_hdr header;
	const char *mismatch;

	memcpy(&header, data, sizeof(header));
	if (header.status)
		return reply_set_from_status(reply, be16toh(header.status));
	if (len < RECORD_OFFSET + sizeof(*record))
		return reply_set(reply, SL_REPLY_RETRY, -FI_EIO,
				 "the answer is cut short");
	memcpy(record, (const char *) data + RECORD_OFFSET, sizeof(*record));
	sl_record_limit_mtu(record);
	mismatch = reply_check_record(record, query);
	if (mismatch)
		return reply_set(reply, SL_REPLY_RETRY, -FI_EIO, mismatch);
	sl_record_finish(record, query);
	return reply_set(reply, SL_REPLY_PATH, 0, NULL);
}
