/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rdma/fi_endpoint.h>

#include "verbs/core.h"

/* The symbol versions that the linker would pick drop the newer fields. */
static typeof(fi_getinfo) *getinfo;
static typeof(fi_dupinfo) *dupinfo;

static _Thread_local int fabrics_being_opened;

bool sl_core_init(void)
{
	getinfo = dlsym(RTLD_DEFAULT, "fi_getinfo");
	dupinfo = dlsym(RTLD_DEFAULT, "fi_dupinfo");
	return getinfo && dupinfo;
}

int sl_core_getinfo(uint32_t version, const char *node, const char *service,
		    uint64_t flags, const struct fi_info *hints,
		    struct fi_info **info)
{
	return getinfo(version, node, service, flags, hints, info);
}

int sl_set_name(char **name, const char *value)
{
	char *copy = value ? strdup(value) : NULL;

	if (value && !copy)
		return -FI_ENOMEM;
	free(*name);
	*name = copy;
	return 0;
}

struct fi_info *sl_core_info(const struct fi_info *info, const char *prov_name)
{
	struct fi_info *copy = dupinfo(info);

	if (!copy || !copy->fabric_attr)
		return copy;
	copy->fabric_attr->prov_version = 0;
	if (!sl_set_name(&copy->fabric_attr->prov_name, prov_name))
		return copy;
	fi_freeinfo(copy);
	return NULL;
}

int sl_core_fabric(const char *prov_name, const char *name, uint32_t version,
		   struct fid_fabric **fabric, void *context)
{
	struct fi_info *info = sl_core_info(NULL, prov_name);
	int ret;

	if (!info)
		return -FI_ENOMEM;
	info->fabric_attr->api_version = version;
	ret = sl_set_name(&info->fabric_attr->name, name);
	fabrics_being_opened++;
	if (!ret)
		ret = fi_fabric(info->fabric_attr, fabric, context);
	fabrics_being_opened--;
	fi_freeinfo(info);
	return ret;
}

bool sl_core_is_opening_fabric(void)
{
	return fabrics_being_opened;
}

bool sl_names_include(const char *text, size_t len, const char *word)
{
	for (const char *end = text + len; text < end;) {
		size_t n = strcspn(text, ";,");

		if (n == strlen(word) && !strncasecmp(text, word, n))
			return true;
		text += n + 1;
	}
	return false;
}

void sl_info_adapt(struct fi_info *info, struct sl_tclass tclass)
{
	info->caps &= ~FI_HMEM;
	info->tx_attr->caps &= ~FI_HMEM;
	info->rx_attr->caps &= ~FI_HMEM;
	info->domain_attr->caps &= ~FI_HMEM;
	info->domain_attr->mr_mode &= ~FI_MR_HMEM;
	info->domain_attr->tclass = tclass.domain;
	info->tx_attr->tclass = tclass.tx;
}

int sl_core_check_cm_data(struct fid *fid, const void *param, size_t paramlen)
{
	size_t limit, len = sizeof(limit);
	int ret;

	ret = fi_getopt(fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &limit,
			&len);
	if (ret)
		return ret;
	if (paramlen > limit || (paramlen && !param)) {
		SL_WARN(FI_LOG_EP_CTRL,
			"connection data must be a buffer of at most %zu "
			"bytes\n",
			limit);
		return -FI_EINVAL;
	}
	return 0;
}
