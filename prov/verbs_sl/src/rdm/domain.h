/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The domain of RDM endpoints. Its progress lock guards every object in rdm/,
 * and callers hold it unless a function says otherwise.
 */
#ifndef SL_RDM_DOMAIN_H
#define SL_RDM_DOMAIN_H

#include "fid/domain.h"
#include "rdm/config.h"
#include "verbs/internals.h"

/* rxm has these from libfabric 2 on, and the engine does not. */
#define SL_RDM_LACKED_DOMAIN_CAPS (SL_CAP_PEER | SL_CAP_AV_USER_ID)

/* With this much inline data, an mlx5 request fills four 64-byte blocks. */
#define SL_RDM_INLINE_MAX 220

struct sl_rdm_domain {
	struct sl_domain domain;
	struct sl_rdm_config config;
	size_t inline_size, max_size; /* of the device's send requests */
	uint32_t addr_format;
	bool mr_local; /* the program gives descriptors for its buffers */
	bool auto_progress;
	bool has_atomics;
	struct sl_rdm_key *keys; /* the regions that atomics may change */
};

static inline struct sl_rdm_domain *sl_rdm_domain_of(struct fid *fid)
{
	return container_of(sl_domain_of(fid), struct sl_rdm_domain, domain);
}

/* Returns whether the engine has all that @info, an entry of rxm's, needs. */
bool sl_rdm_serves(const struct fi_info *info);

/*
 * Sets up what @domain adds to a plain one, for the RDM entry @info. It returns
 * the entry with which to open verbs' domain, which the caller frees.
 */
int sl_rdm_domain_init(struct sl_rdm_domain *domain, const struct fi_info *info,
		       struct fi_info **core_info);

extern struct fi_ops_domain sl_rdm_domain_ops;

/*
 * Serves fi_trywait(), for any object but a plain CQ or an EQ. It takes the
 * lock.
 */
int sl_rdm_trywait(struct fid *fid);

/* mr.c */
extern struct fi_ops_mr sl_rdm_mr_ops;

/* Returns whether a region with @key and @access holds these bytes. */
bool sl_rdm_region_allows(struct sl_rdm_domain *domain, uint64_t key,
			  uint64_t addr, uint64_t len, uint64_t access);

#endif /* SL_RDM_DOMAIN_H */
