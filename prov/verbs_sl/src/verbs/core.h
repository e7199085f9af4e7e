/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Calls back into libfabric, for the providers below. struct fi_info grows
 * between releases, so only the running library makes and copies one.
 */
#ifndef SL_CORE_H
#define SL_CORE_H

#include "base/log.h"

#define SL_CORE_NAME "verbs"
#define SL_FULL_NAME SL_CORE_NAME ";" SL_NAME

/* fi_getinfo() flags with which providers ask each other. */
#define SL_GETINFO_INTERNAL (1ULL << 58)
#define SL_GETINFO_CORE_ONLY (1ULL << 59)

/* Looks up the running library's calls. False if it has none. */
bool sl_core_init(void);

int sl_core_getinfo(uint32_t version, const char *node, const char *service,
		    uint64_t flags, const struct fi_info *hints,
		    struct fi_info **info);

/* A copy of @info, or a blank one, for @prov_name. NULL without memory. */
struct fi_info *sl_core_info(const struct fi_info *info, const char *prov_name);

/* Opens the fabric @name of @prov_name. */
int sl_core_fabric(const char *prov_name, const char *name, uint32_t version,
		   struct fid_fabric **fabric, void *context);

/*
 * Whether this release is among those whose verbs ofi_sl was written against.
 */
static inline bool sl_core_is_known(void)
{
	return fi_version() <= FI_VERSION(2, 6);
}

/* Frees a connection request that verbs will neither accept nor reject. */
void sl_core_drop_request(struct fid *handle);

/* Whether verbs' endpoint or listener @fid would take this connection data. */
int sl_core_check_cm_data(struct fid *fid, const void *param, size_t paramlen);

/* Replaces a string that fi_freeinfo() will free. */
int sl_set_name(char **name, const char *value);

#endif /* SL_CORE_H */
