/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <link.h>
#include <string.h>

#include <rdma/fabric.h>

#include "library.h"

#define CONF_NAME "libfabric.conf"

struct library {
	const char *name;
	struct dl_phdr_info info;
};

static int library_match(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct library *library = arg;
	const char *slash = strrchr(info->dlpi_name, '/');

	if (!slash ||
	    strncmp(slash + 1, library->name, strlen(library->name)) != 0)
		return 0;
	library->info = *info;
	return 1;
}

/* The result is zeroed if there is no such library. */
static struct dl_phdr_info library_find(const char *name)
{
	struct library library = {.name = name};

	dl_iterate_phdr(library_match, &library);
	return library.info;
}

const char *cli_library_path(const char *name)
{
	const char *path = library_find(name).dlpi_name;

	return path ? path : "an unknown file";
}

/*
 * From 1.18 on, the path is compiled in, and no call returns it. It is the only
 * string among the library's constants that ends so.
 */
const char *cli_libfabric_conf_path(void)
{
	struct dl_phdr_info info = library_find("libfabric.so");

	for (int i = 0; i < info.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info.dlpi_phdr[i];
		const char *start =
			(const char *) (info.dlpi_addr + segment->p_vaddr);
		const char *path;

		if (segment->p_type != PT_LOAD ||
		    (segment->p_flags & (PF_R | PF_W)) != PF_R)
			continue;
		path = memmem(start, segment->p_filesz, CONF_NAME,
			      sizeof(CONF_NAME));
		while (path && path > start && path[-1])
			path--;
		if (path)
			return path;
	}
	return NULL;
}

/* Its version reads like "2.2.0-impi". */
bool cli_libfabric_is_intels(void)
{
	uint32_t version = fi_version();

	return strstr(fi_tostr(&version, FI_TYPE_VERSION), "impi");
}
