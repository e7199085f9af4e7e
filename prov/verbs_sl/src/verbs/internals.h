/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * All that ofi_sl assumes about libfabric and its verbs provider beyond their
 * public interface, apart from the calls that the seam catches. Each item was
 * checked against libfabric 1.17 and 2.6, and must be checked for a new
 * release.
 */
#ifndef SL_INTERNALS_H
#define SL_INTERNALS_H

#include <rdma/fi_eq.h>
#include <rdma/rdma_cma.h>

#include "base/common.h"

/* Providers ask each other for entries with these fi_getinfo() flags. */
#define SL_GETINFO_INTERNAL (1ULL << 58)
#define SL_GETINFO_CORE_ONLY (1ULL << 59)

/* Not every release's headers have these, but the values have never changed. */
#define SL_CAP_AV_USER_ID (1ULL << 41)
#define SL_FLAG_FIREWALL_ADDR (1ULL << 42)
#define SL_CAP_PEER (1ULL << 43)
#define SL_MODE_BUFFERED_RECV (1ULL << 51)
#define SL_MODE_LOCAL_MR (1ULL << 55)
#define SL_MR_MODE_OLD_MAX 2 /* FI_MR_SCALABLE; larger values are bit masks */

/* verbs gives every datagram QP this Q_Key. */
#define SL_VERBS_QKEY 0x11111111

/* verbs puts the length of connection data in one byte before the data. */
#define SL_VERBS_CM_DATA_MAX UINT8_MAX

/* A datagram address has the layout of verbs' own. */
struct sl_ud_name {
	union ibv_gid gid;
	uint32_t qpn;
	uint16_t lid;
	__be16 pkey;
	uint16_t service;
	uint8_t sl; /* the subnet manager's, which stock verbs sends on */
	uint8_t padding[5];
};

/* Rejects @id's request with @data, in the form in which verbs expects it. */
void sl_verbs_reject(struct rdma_cm_id *id, const void *data, uint8_t len);

/*
 * verbs finds the endpoint of an event through the id's context, but leaves
 * that out of an id that fi_setname() has made. This fills it in with
 * @verbs_fid, and returns the context.
 */
void *sl_verbs_fix_id_context(struct rdma_cm_id *id, void *verbs_fid);

/*
 * verbs does not use the context of a connection request's handle. So ofi_sl
 * keeps there whatever has taken the request over.
 */
static inline void **sl_verbs_request_owner(struct fid *handle)
{
	return &handle->context;
}

/* Frees a request's handle, when verbs will neither accept nor reject it. */
void sl_verbs_free_request(struct fid *handle);

/* Destroys the @id that verbs has left behind in fi_reject(). */
void sl_verbs_destroy_rejected_id(struct rdma_cm_id *id);

/* Returns whether an entry of verbs', or of a provider above it, is for XRC. */
bool sl_verbs_is_xrc(const struct fi_info *info);

/* Returns the GID index that verbs uses for datagrams. */
uint8_t sl_verbs_gid_index(void);

/* Returns the RNR timer that verbs gives its QPs. */
uint8_t sl_verbs_rnr_timer(void);

/*
 * Returns whether FI_HOOK puts fids of its own in front of verbs', as all hooks
 * but ours do.
 */
bool sl_verbs_is_hooked(void);

/*
 * libfabric keeps a provider's type in the first int of its context. This sets
 * ofi_sl's, and returns the earlier one.
 */
#define SL_PROVIDER_TYPE_CORE 0
int sl_swap_provider_type(int type);

#endif /* SL_INTERNALS_H */
