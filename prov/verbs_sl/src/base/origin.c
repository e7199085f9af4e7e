/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/origin.h"
#include "base/settings.h"

#define HOST_CHARACTERS                                                        \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

/* Slurm's comes last, as the ranks of mpirun inherit that of their daemon. */
static const char *const rank_variables[] = {
	"OMPI_COMM_WORLD_RANK",
	"PMIX_RANK",
	"PMI_RANK",
	"SLURM_PROCID",
};

static long long variable_number(const char *text)
{
	uint64_t number;

	return text && sl_parse_unsigned(text, &number) && number <= UINT32_MAX
		       ? (long long) number
		       : -1;
}

struct sl_launch sl_launch_of(sl_variable_fn *variable, const void *process)
{
	struct sl_launch launch = {
		.rank = -1,
		.job = variable_number(variable("SLURM_JOB_ID", process)),
	};

	for (size_t i = 0; i < SL_COUNT(rank_variables) && launch.rank < 0; i++)
		launch.rank =
			variable_number(variable(rank_variables[i], process));
	return launch;
}

static const char *own_variable(const char *name, const void *process)
{
	return getenv(name);
}

struct sl_origin sl_origin_get(void)
{
	struct sl_origin origin = {.pid = getpid(),
				   .launch = sl_launch_of(own_variable, NULL)};

	gethostname(origin.host, sizeof(origin.host) - 1);
	for (char *c = origin.host; *c; c++) {
		if (!strchr(HOST_CHARACTERS, *c))
			*c = '_';
	}
	return origin;
}
