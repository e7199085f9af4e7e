/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>
#include <strings.h>

#include <rdma/fi_endpoint.h>

#include "base/settings.h"
#include "rxm/stack.h"
#include "verbs/seam/seam.h"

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

static bool is_rdm(const struct fi_info *info)
{
	return !strcmp(info->fabric_attr->prov_name, SL_RDM_CORE_NAME);
}

/* rxm's entries do not say what they run on, but their domain's name does. */
static bool is_xrc(const struct fi_info *info)
{
	const char *suffix = strrchr(info->domain_attr->name, '-');

	return suffix && !strcmp(suffix, "-xrc");
}

static bool is_offered(const struct fi_info *info, const struct fi_info *hints)
{
	const char *fabric =
		hints && hints->fabric_attr ? hints->fabric_attr->name : NULL;

	if (is_rdm(info))
		return !is_xrc(info);
	return !strcmp(info->fabric_attr->prov_name, SL_CORE_NAME) &&
	       !is_xrc(info) && !sl_is_rdm_fabric(fabric);
}

/* libfabric goes on to append our name to the provider's. */
static int make_ours(struct fi_info *info, const struct fi_info *hints)
{
	int ret;

	sl_info_adapt(info, sl_info_tclass(hints));
	if (!is_rdm(info))
		return 0;
	ret = sl_name_rdm_fabric(&info->fabric_attr->name);
	return ret ? ret
		   : sl_set_name(&info->fabric_attr->prov_name, SL_CORE_NAME);
}

static int keep_offered(struct fi_info **list, const struct fi_info *hints)
{
	int ret = 0;

	while (*list && !ret) {
		struct fi_info *info = *list;

		if (is_offered(info, hints)) {
			ret = make_ours(info, hints);
			list = &info->next;
		} else {
			*list = info->next;
			info->next = NULL;
			fi_freeinfo(info);
		}
	}
	return ret;
}

static int ask_below(uint32_t version, const char *node, const char *service,
		     uint64_t flags, const struct fi_info *hints,
		     struct fi_info **info)
{
	enum fi_ep_type type =
		hints && hints->ep_attr ? hints->ep_attr->type : FI_EP_UNSPEC;
	struct fi_info *core_hints = NULL;
	int ret;

	if (hints) {
		core_hints =
			sl_core_info(hints, type == FI_EP_RDM ? SL_RDM_CORE_NAME
							      : SL_CORE_NAME);
		if (!core_hints)
			return -FI_ENOMEM;
		if (core_hints->fabric_attr)
			sl_unname_rdm_fabric(core_hints->fabric_attr->name);
	}
	flags |= type == FI_EP_RDM || type == FI_EP_UNSPEC
			 ? SL_GETINFO_INTERNAL
			 : SL_GETINFO_CORE_ONLY;
	ret = sl_core_getinfo(version, node, service, flags, core_hints, info);
	fi_freeinfo(core_hints);
	return ret;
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
	int ret;

	if (sl_stack_answer(hints, info, &ret))
		return ret;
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

	ret = ask_below(version, node, service, flags, hints, info);
	if (ret)
		return ret;
	ret = keep_offered(info, hints);
	if (ret) {
		fi_freeinfo(*info);
		*info = NULL;
		return ret;
	}
	return *info ? 0 : -FI_ENODATA;
}
