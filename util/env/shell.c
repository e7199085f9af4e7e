/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The variables as lines for a POSIX shell. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "env.h"

static bool variable_apply(const struct cli_variable *variable)
{
	const char *current = getenv(variable->name);
	char *longer;
	int ret;

	if (cli_variable_holds(variable, current))
		return true;
	if (!variable->delimiter || !current || !*current)
		return !setenv(variable->name, variable->value, 1);
	if (asprintf(&longer, "%s%c%s",
		     variable->is_first ? variable->value : current,
		     variable->delimiter,
		     variable->is_first ? current : variable->value) < 0)
		return false;
	ret = setenv(variable->name, longer, 1);
	free(longer);
	return !ret;
}

/* Puts each FI_ variable on Open MPI 4's list. Returns its name, or NULL. */
static const char *openmpi4_list_settings(void)
{
	static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	char name[256] = "";
	struct cli_variable item = cli_openmpi4_forward(name);

	/* A new variable goes to the end, so the others keep their index. */
	for (size_t i = 0; environ[i]; i++) {
		size_t len = strspn(environ[i], letters);

		if (strncmp(environ[i], "FI_", 3) != 0 ||
		    environ[i][len] != '=' || len >= sizeof(name))
			continue;
		snprintf(name, sizeof(name), "%.*s", (int) len, environ[i]);
		if (!variable_apply(&item))
			return NULL;
	}
	return item.name;
}

/* The semicolon lets the lines be joined, as an eval without quotes does. */
static void print_export(const char *name)
{
	printf("export %s='", name);
	for (const char *value = getenv(name); value && *value; value++) {
		if (*value == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*value);
	}
	puts("';");
}

bool cli_env_print_shell(const struct cli_mpi *mpi,
			 const struct cli_mpi_env *env)
{
	const struct cli_variable *variables = env->variables;

	for (size_t i = 0; i < env->count; i++) {
		if (!variable_apply(&variables[i]))
			return false;
	}
	if (mpi->kind == CLI_MPI_OPENMPI4) {
		const char *list = openmpi4_list_settings();

		if (!list)
			return false;
		print_export(list);
	}

	/* The items of one list follow each other. */
	for (size_t i = 0; i < env->count; i++) {
		if (!i || strcmp(variables[i].name, variables[i - 1].name) != 0)
			print_export(variables[i].name);
	}
	return true;
}
