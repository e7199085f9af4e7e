/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "verbs/internals.h"

_Static_assert(sizeof(struct sl_ud_name) == 32, "must match verbs' address");

/* In a later release, leaking verbs' memory is safer than freeing it. */
static bool release_was_checked(void)
{
	return fi_version() <= FI_VERSION(2, 6);
}

void sl_verbs_reject(struct rdma_cm_id *id, const void *data, uint8_t len)
{
	uint8_t message[1 + SL_VERBS_CM_DATA_MAX] = {len};

	SL_ASSERT(len < SL_VERBS_CM_DATA_MAX);
	memcpy(message + 1, data, len);
	rdma_reject(id, message, 1 + len);
}

void *sl_verbs_fix_id_context(struct rdma_cm_id *id, void *verbs_fid)
{
	if (!id->context)
		id->context = verbs_fid;
	return id->context;
}

/* The handle is a plain allocation. */
void sl_verbs_free_request(struct fid *handle)
{
	if (release_was_checked())
		free(handle);
}

void sl_verbs_destroy_rejected_id(struct rdma_cm_id *id)
{
	if (release_was_checked())
		rdma_destroy_id(id);
}

/* The entries of a provider above verbs say so only in the domain's name. */
bool sl_verbs_is_xrc(const struct fi_info *info)
{
	const char *suffix = strrchr(info->domain_attr->name, '-');

	return suffix && !strcmp(suffix, "-xrc");
}

/* libfabric hides other providers' settings. verbs has checked its own. */
static uint8_t verbs_setting(const char *name, uint8_t preset)
{
	const char *text = getenv(name);

	return text ? (uint8_t) strtol(text, NULL, 0) : preset;
}

uint8_t sl_verbs_gid_index(void)
{
	return verbs_setting("FI_VERBS_GID_IDX", 0);
}

uint8_t sl_verbs_rnr_timer(void)
{
	return verbs_setting("FI_VERBS_MIN_RNR_TIMER", 12);
}

bool sl_verbs_is_hooked(void)
{
	char *hooks;

	return !fi_param_get_str(NULL, "hook", &hooks) && *hooks &&
	       strcasecmp(hooks, "sl") != 0 &&
	       strcasecmp(hooks, "ofi_hook_sl") != 0;
}

int sl_swap_provider_type(int type)
{
	int earlier;

	memcpy(&earlier, &sl_prov.context, sizeof(earlier));
	memcpy(&sl_prov.context, &type, sizeof(type));
	return earlier;
}
