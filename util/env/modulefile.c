/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The variables as a Tcl modulefile, for Environment Modules and Lmod. */
#include <stdio.h>
#include <string.h>

#include "env.h"

static void print_word(const char *text)
{
	fputs(" \"", stdout);
	for (; *text; text++) {
		if (strchr("\"\\$[]{}", *text))
			putchar('\\');
		putchar(*text);
	}
	putchar('"');
}

static void print_variable(const struct cli_variable *variable)
{
	if (variable->is_default)
		printf("if {![info exists env(%s)] || [module-info mode "
		       "remove]} "
		       "{\n\t",
		       variable->name);
	if (variable->delimiter)
		printf("%s-path -d \"%c\" %s",
		       variable->is_first ? "prepend" : "append",
		       variable->delimiter, variable->name);
	else
		printf("setenv %s", variable->name);
	print_word(variable->value);
	puts(variable->is_default ? "\n}" : "");
}

void cli_env_print_modulefile(const struct cli_mpi *mpi,
			      const struct cli_mpi_env *env)
{
	printf("#%%Module\nmodule-whatis \"Puts %s on ofi_sl\"\n",
	       cli_mpi_title(mpi->kind));
	for (size_t i = 0; i < env->count; i++)
		print_variable(&env->variables[i]);
}
