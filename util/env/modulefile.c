/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The variables as a Tcl modulefile, for Environment Modules and Lmod. */
#include <stdio.h>
#include <string.h>

#include "env.h"

/* Puts each FI_ variable on Open MPI 4's list, as the module is loaded. */
static const char openmpi4_list_settings[] =
	"set list " CLI_OPENMPI4_OTHER_LIST "\n"
	"set delimiter \";\"\n"
	"if {[info exists env(" CLI_OPENMPI4_LIST ")]} {\n"
	"\tset list " CLI_OPENMPI4_LIST "\n"
	"\tcatch {set delimiter $env(" CLI_OPENMPI4_DELIMITER ")}\n"
	"}\n"
	"set names [list FI_PROVIDER_PATH FI_HOOK FI_PROVIDER]\n"
	"foreach name [lsort -unique [concat $names [array names env FI_*]]] "
	"{\n"
	"\tappend-path -d $delimiter $list $name\n"
	"}\n";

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
	/* Neither loading nor unloading touches another value. */
	if (variable->is_default) {
		printf("if {![info exists env(%s)] || $env(%s) eq",
		       variable->name, variable->name);
		print_word(variable->value);
		fputs("} {\n\t", stdout);
	}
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
	if (mpi->kind == CLI_MPI_OPENMPI4)
		fputs(openmpi4_list_settings, stdout);
}
