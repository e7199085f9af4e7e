/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The plug-in's entry point. */
#include "base/fork.h"
#include "base/settings.h"
#include "init/init.h"
#include "verbs/core.h"

FI_EXT_INI;

FI_EXT_INI
{
	if (!sl_core_init())
		return NULL;
	/* verbs opens the devices in the same fi_getinfo() call as this. */
	sl_note_device_owner();
	/* ofi_sl serves every API version that the verbs below it serves. */
	sl_prov.fi_version = fi_version();
	sl_prov.getinfo = sl_getinfo;
	sl_prov.fabric = sl_fabric_open;
	sl_settings_define();
	return &sl_prov;
}
