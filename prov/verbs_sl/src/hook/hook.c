/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdatomic.h>
#include <string.h>

#include "hook/entry.h"
#include "hook/hook.h"
#include "verbs/core.h"

/*
 * A utility provider opens the fabric below it inside its own fi_fabric(). So
 * the hook sees that one just before, in the same thread, and only this tells
 * rxm over verbs from rxm over tcp.
 */
struct last_fabric {
	bool is_verbs;
	struct fid_fabric *hooked; /* or NULL, if it was left to stock */
};

static _Thread_local struct last_fabric last_fabric;
static atomic_bool has_seen_peer_owner;

bool sl_hook_has_seen_peer_owner(void)
{
	return has_seen_peer_owner;
}

/* A hook cannot fail fi_fabric(), so a bad setting has to fail fi_domain(). */
static bool hook_serves_verbs(void)
{
	struct sl_settings settings;
	struct sl_reason why;
	char *given;

	if (fi_param_get_str(&sl_prov, "hook_endpoints", &given))
		return false;
	return sl_settings_read(&settings, &why) ||
	       settings.hook_endpoints == SL_HOOK_ALL;
}

static bool hook_install(struct fid_fabric *fabric,
			 enum sl_hooked_provider provider)
{
	int ret = sl_hooked_install(fabric, provider);

	if (ret)
		sl_alert(FI_LOG_FABRIC,
			 "FI_HOOK=sl leaves a fabric to stock: %s",
			 fi_strerror(-ret));
	return !ret;
}

void sl_hook_fabric(struct fid_fabric *fabric,
		    const struct fi_provider *provider)
{
	const char *name = provider->name;
	bool is_rxm = !strcmp(name, "ofi_rxm");
	struct last_fabric below = last_fabric;

	/* rxm opens the providers of its collectives after the one below it. */
	if (sl_core_is_opening_fabric() || !strncmp(name, "off_", 4))
		return;
	last_fabric =
		(struct last_fabric){.is_verbs = !strcmp(name, SL_CORE_NAME)};

	if (last_fabric.is_verbs) {
		if (hook_serves_verbs() &&
		    hook_install(fabric, SL_HOOKED_VERBS))
			last_fabric.hooked = fabric;
	} else if (is_rxm || !strcmp(name, "ofi_rxd")) {
		/* That verbs fabric turns out not to be the program's. */
		if (below.hooked)
			sl_hooked_remove(below.hooked);
		if (below.is_verbs)
			hook_install(fabric,
				     is_rxm ? SL_HOOKED_RXM : SL_HOOKED_RXD);
	} else if (!strcmp(name, "lnx")) {
		has_seen_peer_owner = true;
	}
}
