/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The drop-in mode, FI_HOOK=sl. libfabric shows a hook each fabric that has
 * been opened, and lists and names stay stock's.
 *
 * hook.c picks out the fabrics to take over. fabric.c opens their domains on
 * ofi_sl, and refusal.c says which ones it cannot.
 */
#ifndef SL_HOOK_H
#define SL_HOOK_H

#include "base/settings.h"
#include "rdm/fabric_name.h"

enum sl_hooked_provider {
	SL_HOOKED_VERBS,
	/* These two are over verbs. rxd is only reported, and not served. */
	SL_HOOKED_RXM,
	SL_HOOKED_RXD,
};

/* Takes over stock's @fabric in place. Closing it frees what this adds. */
int sl_hooked_install(struct fid_fabric *fabric,
		      enum sl_hooked_provider provider);

/* Gives @fabric back to stock, before anything has been opened on it. */
void sl_hooked_remove(struct fid_fabric *fabric);

/* Returns whether this process has opened a provider that uses FI_PEER. */
bool sl_hook_has_seen_peer_owner(void);

/* Why ofi_sl does not serve a domain or a listener. */
enum sl_refusal {
	SL_REFUSAL_NONE,
	SL_REFUSAL_HMEM,
	SL_REFUSAL_XRC,
	SL_REFUSAL_RXD,
	SL_REFUSAL_SEAM,
	SL_REFUSAL_STACKING,
};

/* @role is that of the fabric of ours that would serve @info. */
enum sl_refusal sl_refusal_of(const struct fi_info *info,
			      enum sl_fabric_role role);

/*
 * Returns 0 if stock may take over, and warns of each kind of refusal once.
 * Otherwise it says why not, and returns the error.
 */
int sl_refusal_report(enum sl_refusal refusal, const struct fi_info *info,
		      const struct sl_settings *settings);

#endif /* SL_HOOK_H */
