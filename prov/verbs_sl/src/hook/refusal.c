/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdatomic.h>

#include "hook/hook.h"
#include "verbs/core.h"
#include "verbs/internals.h"
#include "verbs/seam/seam.h"

static const char *const causes[] = {
	[SL_REFUSAL_HMEM] =
		"the program asks for GPU memory (FI_HMEM); if it uses none, "
		"set FI_HMEM_DISABLE_P2P=1",
	[SL_REFUSAL_XRC] =
		"it is an XRC domain; unset FI_VERBS_PREFER_XRC and "
		"FI_OFI_RXM_USE_SRX, or choose a domain without \"-xrc\"",
	[SL_REFUSAL_RXD] =
		"the program has chosen verbs;ofi_rxd; run it after eval "
		"\"$(fi_sl env)\", and give the adapter an IP address",
	[SL_REFUSAL_STACKING] =
		"it needs libfabric's rxm, which cannot be stacked on "
		"ofi_sl while FI_PROVIDER excludes that",
};

static bool filter_excludes_us(void)
{
	char *list;

	return !fi_param_get_str(NULL, "provider", &list) && *list == '^' &&
	       sl_names_include(list + 1, strlen(list + 1), SL_NAME);
}

enum sl_refusal sl_refusal_of(const struct fi_info *info,
			      enum sl_fabric_role role)
{
	struct sl_reason why;

	if (info->caps & FI_HMEM)
		return SL_REFUSAL_HMEM;
	if (sl_verbs_is_xrc(info))
		return SL_REFUSAL_XRC;
	if (role == SL_FABRIC_STACKED && filter_excludes_us())
		return SL_REFUSAL_STACKING;
	return sl_seam_bind(&why) ? SL_REFUSAL_SEAM : SL_REFUSAL_NONE;
}

int sl_refusal_report(enum sl_refusal refusal, const struct fi_info *info,
		      const struct sl_settings *settings)
{
	static atomic_uint warned;
	const char *domain = info->domain_attr->name, *cause = causes[refusal];
	unsigned int bit = 1U << refusal;
	struct sl_reason why;

	if (refusal == SL_REFUSAL_SEAM && sl_seam_bind(&why))
		cause = why.text;
	if (!settings->hook_fallback) {
		sl_alert(FI_LOG_DOMAIN,
			 "FI_HOOK=sl cannot serve %s, and "
			 "FI_OFI_SL_HOOK_FALLBACK=0 keeps it from stock: %s",
			 domain, cause);
		return -FI_EOPNOTSUPP;
	}
	if (!(atomic_fetch_or(&warned, bit) & bit))
		sl_alert(FI_LOG_DOMAIN,
			 "FI_HOOK=sl leaves %s to stock, which may use wrong "
			 "service levels: %s",
			 domain, cause);
	return 0;
}
