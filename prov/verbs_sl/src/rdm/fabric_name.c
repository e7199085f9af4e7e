/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/common.h"
#include "rdm/fabric_name.h"

static const char *const suffixes[] = {
	[SL_FABRIC_RDM] = "-rdm",
	[SL_FABRIC_STACKED] = "-rxm",
};

enum sl_fabric_role sl_fabric_role(const char *name)
{
	const char *suffix = name ? strrchr(name, '-') : NULL;

	for (size_t role = SL_FABRIC_RDM; role < SL_COUNT(suffixes); role++) {
		if (suffix && !strcmp(suffix, suffixes[role]))
			return role;
	}
	return SL_FABRIC_PLAIN;
}

int sl_name_rdm_fabric(char **name, enum sl_fabric_role role)
{
	char *longer;

	if (asprintf(&longer, "%s%s", *name, suffixes[role]) < 0)
		return -FI_ENOMEM;
	free(*name);
	*name = longer;
	return 0;
}

void sl_unname_rdm_fabric(char *name)
{
	if (sl_fabric_role(name) != SL_FABRIC_PLAIN)
		*strrchr(name, '-') = '\0';
}
