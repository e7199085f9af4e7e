/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The plug-in that FI_HOOK=sl turns on. It only registers the hook, whose code
 * is in the provider's plug-in.
 */
#include "config.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "hook/entry.h"

#define PROVIDER_PLUGIN "libverbs_sl-fi.so"

static typeof(sl_hook_fabric) *provider_entry;

/* Only the copy that libfabric has loaded knows the settings. */
static void hook_find_provider(void)
{
	void *plugin = dlopen(PROVIDER_PLUGIN, RTLD_NOW | RTLD_NOLOAD);

	if (plugin)
		provider_entry = dlsym(plugin, "sl_hook_fabric");
	if (!provider_entry)
		fputs("ofi_sl: FI_HOOK=sl does nothing, because libfabric has "
		      "loaded no " PROVIDER_PLUGIN " that has the hook; put "
		      "both plug-ins in FI_PROVIDER_PATH\n",
		      stderr);
}

/* libfabric gives the new fabric in @attr, and its provider as @context. */
static int hook_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric,
		       void *context)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, hook_find_provider);
	if (provider_entry)
		provider_entry(attr->fabric, context);
	*fabric = attr->fabric;
	return 0;
}

/* A provider without getinfo is a hook. */
static struct fi_provider hook = {
	.name = "ofi_hook_sl",
	.version = FI_VERSION(SL_VERSION_MAJOR, SL_VERSION_MINOR),
	.fabric = hook_fabric,
};

FI_EXT_INI;

FI_EXT_INI
{
	hook.fi_version = fi_version();
	return &hook;
}
