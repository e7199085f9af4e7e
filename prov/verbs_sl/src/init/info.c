/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include <rdma/fi_endpoint.h>

#include "base/settings.h"
#include "init/init.h"
#include "rdm/domain.h"
#include "rdm/fabric_name.h"
#include "rxm/stack.h"
#include "verbs/internals.h"
#include "verbs/seam/seam.h"

/* Our name is "ofi_sl", alone or over verbs. */
static bool name_is_ours(const char *text, size_t len)
{
	return sl_names_include(text, len, SL_NAME) &&
	       (sl_names_include(text, len, SL_CORE_NAME) ||
		len == strlen(SL_NAME));
}

static bool filter_names_us(void)
{
	char *list;

	if (fi_param_get_str(NULL, "provider", &list) || *list == '^')
		return false;
	while (*list) {
		size_t len = strcspn(list, ",");

		if (name_is_ours(list, len))
			return true;
		list += len + (list[len] != '\0');
	}
	return false;
}

/* libfabric asks a utility provider for nearly every list, named or not. */
static bool info_is_asked_for(const struct fi_info *hints)
{
	const char *name = hints && hints->fabric_attr
				   ? hints->fabric_attr->prov_name
				   : NULL;

	if (name && name_is_ours(name, strlen(name)))
		return true;
	if (name && *name != '^' &&
	    !sl_names_include(name, strlen(name), SL_CORE_NAME))
		return false;
	return filter_names_us();
}

static bool info_is_rdm(const struct fi_info *info)
{
	return !strcmp(info->fabric_attr->prov_name, SL_RDM_CORE_NAME);
}

static bool info_is_offered(const struct fi_info *info,
			    const struct fi_info *hints)
{
	const char *fabric =
		hints && hints->fabric_attr ? hints->fabric_attr->name : NULL;

	if (info_is_rdm(info))
		return !sl_verbs_is_xrc(info);
	return !strcmp(info->fabric_attr->prov_name, SL_CORE_NAME) &&
	       !sl_verbs_is_xrc(info) &&
	       sl_fabric_role(fabric) == SL_FABRIC_PLAIN;
}

/* Without hints, rxm 1.17 lists this mode, although it does not need it. */
static void info_drop_buffered_receives(struct fi_info *info)
{
	info->mode &= ~SL_MODE_BUFFERED_RECV;
	info->rx_attr->mode &= ~SL_MODE_BUFFERED_RECV;
}

/*
 * rxm 2 lists these unasked where the hints have no caps. MPICH then asks for
 * all that it was offered, which only the stacked rxm could give it.
 */
static void info_drop_unasked_caps(struct fi_info *info,
				   const struct fi_info *hints)
{
	uint64_t unasked = SL_RDM_LACKED_DOMAIN_CAPS;

	if (hints)
		unasked &= ~hints->caps;
	if (hints && hints->domain_attr)
		unasked &= ~hints->domain_attr->caps;
	info->caps &= ~unasked;
	info->domain_attr->caps &= ~unasked;
}

/* rxm gives FI_THREAD_SAFE unless the hints also ask for manual progress. */
static void info_give_asked_threading(struct fi_info *info,
				      const struct fi_info *hints)
{
	if (hints->domain_attr &&
	    hints->domain_attr->threading == FI_THREAD_DOMAIN &&
	    info->domain_attr->data_progress == FI_PROGRESS_MANUAL)
		info->domain_attr->threading = FI_THREAD_DOMAIN;
}

/* libfabric goes on to append our name to the provider's. */
static int info_relabel(struct fi_info *info, const struct fi_info *hints,
			const struct sl_settings *settings)
{
	enum sl_fabric_role role;
	int ret;

	sl_info_adapt(info, sl_info_tclass(hints));
	if (!info_is_rdm(info))
		return 0;
	if (!hints)
		info_drop_buffered_receives(info);
	info_drop_unasked_caps(info, hints);
	role = sl_rdm_serves(info) ? SL_FABRIC_RDM : SL_FABRIC_STACKED;
	if (hints && role == SL_FABRIC_RDM && settings->rdm == SL_RDM_NATIVE)
		info_give_asked_threading(info, hints);
	ret = sl_name_rdm_fabric(&info->fabric_attr->name, role);
	return ret ? ret
		   : sl_set_name(&info->fabric_attr->prov_name, SL_CORE_NAME);
}

static int info_keep_offered(struct fi_info **list, const struct fi_info *hints,
			     const struct sl_settings *settings)
{
	int ret = 0;

	while (*list && !ret) {
		struct fi_info *info = *list;

		if (info_is_offered(info, hints)) {
			ret = info_relabel(info, hints, settings);
			list = &info->next;
		} else {
			*list = info->next;
			info->next = NULL;
			fi_freeinfo(info);
		}
	}
	return ret;
}

static int info_get_from_below(uint32_t version, const char *node,
			       const char *service, uint64_t flags,
			       const struct fi_info *hints,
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

/* ofi_sl offers nothing that it could not open. */
static int info_check_usable(struct sl_settings *settings)
{
	struct sl_reason why;
	int ret = sl_settings_read(settings, &why);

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
	struct sl_settings settings;
	int ret;

	if (sl_rxm_answer_getinfo(hints, info, &ret))
		return ret;
	if ((flags & (SL_GETINFO_INTERNAL | SL_GETINFO_CORE_ONLY)) ||
	    !info_is_asked_for(hints))
		return -FI_ENODATA;
	ret = info_check_usable(&settings);
	if (ret)
		return ret;
	if (hints && (hints->caps & FI_HMEM)) {
		SL_INFO(FI_LOG_CORE, "FI_HMEM is not offered\n");
		return -FI_ENODATA;
	}

	ret = info_get_from_below(version, node, service, flags, hints, info);
	if (ret)
		return ret;
	ret = info_keep_offered(info, hints, &settings);
	if (ret) {
		fi_freeinfo(*info);
		*info = NULL;
		return ret;
	}
	return *info ? 0 : -FI_ENODATA;
}
