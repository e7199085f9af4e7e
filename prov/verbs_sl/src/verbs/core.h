/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Calls back into libfabric, for the providers below. struct fi_info grows
 * between releases, so only the running library makes and copies one.
 */
#ifndef SL_CORE_H
#define SL_CORE_H

#include "base/log.h"
#include "base/tclass.h"

#define SL_CORE_NAME "verbs"
#define SL_FULL_NAME SL_CORE_NAME ";" SL_NAME

/* From this API version on, mr_mode is a bit mask. */
#define SL_CORE_API_MIN FI_VERSION(1, 5)

/* Looks up the running library's calls. Returns false if it has none. */
bool sl_core_init(void);

int sl_core_getinfo(uint32_t version, const char *node, const char *service,
		    uint64_t flags, const struct fi_info *hints,
		    struct fi_info **info);

/* Returns a copy of @info, or a blank one, for @prov_name. It may be NULL. */
struct fi_info *sl_core_info(const struct fi_info *info, const char *prov_name);

/* Opens the fabric @name of @prov_name. */
int sl_core_fabric(const char *prov_name, const char *name, uint32_t version,
		   struct fid_fabric **fabric, void *context);

/* Returns whether this thread is inside sl_core_fabric(). */
bool sl_core_is_opening_fabric(void);

/* Returns whether @word is among the names that @text joins with ';' or ','. */
bool sl_names_include(const char *text, size_t len, const char *word);

/* Turns an entry from below into one of ours, except for its provider name. */
void sl_info_adapt(struct fi_info *info, struct sl_tclass tclass);

/* Checks that verbs' endpoint or listener @fid would take this data. */
int sl_core_check_cm_data(struct fid *fid, const void *param, size_t paramlen);

/* Replaces a string that fi_freeinfo() will free. */
int sl_set_name(char **name, const char *value);

#endif /* SL_CORE_H */
