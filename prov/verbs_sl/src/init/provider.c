/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The plug-in's entry point. */
#include "fid/fabric.h"
#include "init/info.h"

FI_EXT_INI;

FI_EXT_INI
{
	if (!sl_core_init())
		return NULL;
	/* Every API version that the verbs below can serve. */
	sl_prov.fi_version = fi_version();
	sl_prov.getinfo = sl_getinfo;
	sl_prov.fabric = sl_fabric_open;
	sl_settings_define();
	return &sl_prov;
}
