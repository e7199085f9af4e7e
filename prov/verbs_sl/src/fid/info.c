/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>
#include <strings.h>

#include <rdma/fi_endpoint.h>

#include "base/settings.h"
#include "fid/info.h"
#include "seam/seam.h"

/* Whether @word is among the @len bytes of names that @text joins with ';'. */
static bool has_layer(const char *text, size_t len, const char *word)
{
	for (const char *end = text + len; text < end;) {
		size_t n = strcspn(text, ";,");

		if (n == strlen(word) && !strncasecmp(text, word, n))
			return true;
		text += n + 1;
	}
	return false;
}

/* "ofi_sl", alone or over verbs. */
static bool names_us(const char *text, size_t len)
{
	return has_layer(text, len, SL_NAME) &&
	       (has_layer(text, len, SL_CORE_NAME) || len == strlen(SL_NAME));
}

static bool filter_names_us(void)
{
	char *list;

	if (fi_param_get_str(NULL, "provider", &list) || *list == '^')
		return false;
	while (*list) {
		size_t len = strcspn(list, ",");

		if (names_us(list, len))
			return true;
		list += len + (list[len] != '\0');
	}
	return false;
}

/* libfabric asks a utility provider for nearly every list, named or not. */
static bool is_asked_for(const struct fi_info *hints)
{
	const char *name = hints && hints->fabric_attr
				   ? hints->fabric_attr->prov_name
				   : NULL;

	if (name && names_us(name, strlen(name)))
		return true;
	if (name && *name != '^' &&
	    !has_layer(name, strlen(name), SL_CORE_NAME))
		return false;
	return filter_names_us();
}

struct sl_tclass sl_info_tclass(const struct fi_info *info)
{
	return (struct sl_tclass){
		.domain = info && info->domain_attr ? info->domain_attr->tclass
						    : FI_TC_UNSPEC,
		.tx = info && info->tx_attr ? info->tx_attr->tclass
					    : FI_TC_UNSPEC,
	};
}

int sl_tclass_to_tos(uint32_t tclass, int *tos)
{
	/* The code points of RFC 4594 for the nearest service classes. */
	static const struct {
		uint32_t tclass;
		int dscp;
	} labels[] = {
		{FI_TC_BEST_EFFORT, 0},	      {FI_TC_LOW_LATENCY, 18},
		{FI_TC_DEDICATED_ACCESS, 46}, {FI_TC_BULK_DATA, 10},
		{FI_TC_SCAVENGER, 8},	      {FI_TC_NETWORK_CTRL, 48},
	};

	if (tclass == FI_TC_UNSPEC)
		return 0;
	if ((tclass & ~0x3fU) == FI_TC_DSCP) {
		*tos = fi_tc_dscp_get(tclass) << 2;
		return 0;
	}
	for (size_t i = 0; i < SL_COUNT(labels); i++) {
		if (labels[i].tclass == tclass) {
			*tos = labels[i].dscp << 2;
			return 0;
		}
	}
	sl_alert(FI_LOG_DOMAIN,
		 "tclass %#x is not valid: it must be an FI_TC_ label, or a "
		 "DSCP from 0 to 63",
		 tclass);
	return -FI_EINVAL;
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

static bool is_offered(const struct fi_info *info)
{
	return !strcmp(info->fabric_attr->prov_name, SL_CORE_NAME) &&
	       info->ep_attr->protocol != FI_PROTO_RDMA_CM_IB_XRC;
}

static void keep_offered(struct fi_info **list, const struct fi_info *hints)
{
	while (*list) {
		struct fi_info *info = *list;

		if (is_offered(info)) {
			sl_info_adapt(info, sl_info_tclass(hints));
			list = &info->next;
		} else {
			*list = info->next;
			info->next = NULL;
			fi_freeinfo(info);
		}
	}
}

/* Offers nothing that it could not open. */
static int check_usable(void)
{
	struct sl_settings settings;
	struct sl_reason why;
	int ret = sl_settings_read(&settings, &why);

	if (!ret)
		ret = sl_seam_bind(&why);
	if (ret)
		sl_alert(FI_LOG_CORE, "%s", why.text);
	return ret;
}

int sl_getinfo(uint32_t version, const char *node, const char *service,
	       uint64_t flags, const struct fi_info *hints,
	       struct fi_info **info)
{
	struct fi_info *core_hints = NULL;
	int ret;

	if ((flags & (SL_GETINFO_INTERNAL | SL_GETINFO_CORE_ONLY)) ||
	    !is_asked_for(hints))
		return -FI_ENODATA;
	ret = check_usable();
	if (ret)
		return ret;
	if (hints && (hints->caps & FI_HMEM)) {
		SL_INFO(FI_LOG_CORE, "FI_HMEM is not offered\n");
		return -FI_ENODATA;
	}

	if (hints) {
		core_hints = sl_core_info(hints, SL_CORE_NAME);
		if (!core_hints)
			return -FI_ENOMEM;
	}
	ret = sl_core_getinfo(version, node, service,
			      flags | SL_GETINFO_CORE_ONLY, core_hints, info);
	fi_freeinfo(core_hints);
	if (ret)
		return ret;
	keep_offered(info, hints);
	return *info ? 0 : -FI_ENODATA;
}
