/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds out which MPI is on PATH. */
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "mpi.h"
#include "plugin.h"

#define VERSION_TEXT_MAX 65536
#define VERSION_TIMEOUT_S 60

static const struct {
	const char *word, *title;
} names[] = {
	[CLI_MPI_NONE] = {"none", "a program without MPI"},
	[CLI_MPI_OPENMPI4] = {"openmpi4", "Open MPI 4"},
	[CLI_MPI_OPENMPI5] = {"openmpi5", "Open MPI 5"},
	[CLI_MPI_MPICH] = {"mpich", "MPICH"},
	[CLI_MPI_INTEL] = {"intel", "Intel MPI"},
};

bool cli_mpi_parse(const char *word, enum cli_mpi_kind *kind)
{
	for (size_t i = 0; i < SL_COUNT(names); i++) {
		if (!strcasecmp(word, names[i].word)) {
			*kind = i;
			return true;
		}
	}
	return false;
}

const char *cli_mpi_title(enum cli_mpi_kind kind)
{
	return names[kind].title;
}

/* A launcher passes its input on to the job, so it gets none of ours. */
static int launcher_start(char *launcher, int output, pid_t *pid)
{
	char flag[] = "--version", *argv[] = {launcher, flag, NULL};
	posix_spawn_file_actions_t actions;
	int ret;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
					 O_RDONLY, 0);
	ret = posix_spawn(pid, launcher, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return -ret;
}

/* Reads until @fd ends, @text is full or the time is up. */
static int pipe_read_text(int fd, char *text, size_t size)
{
	int64_t deadline = sl_deadline(VERSION_TIMEOUT_S * 1000);
	struct pollfd input = {.fd = fd, .events = POLLIN};
	size_t used = 0;
	ssize_t len;

	do {
		if (!poll(&input, 1, sl_time_left(deadline)))
			return -FI_ETIMEDOUT;
		len = read(fd, text + used, size - 1 - used);
		used += MAX(len, 0);
	} while (len > 0 && used < size - 1);
	text[used] = '\0';
	return 0;
}

static int launcher_read_version(char *launcher, char *text, size_t size)
{
	int ends[2], ret;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return sl_errno();
	ret = launcher_start(launcher, ends[1], &pid);
	close(ends[1]);
	if (!ret) {
		ret = pipe_read_text(ends[0], text, size);
		if (ret)
			kill(pid, SIGKILL);
	}
	close(ends[0]);
	if (!ret)
		waitpid(pid, NULL, 0);
	return ret;
}

/* Hydra lists the configure options. MVAPICH and others use it too. */
static int mpich_check_device(const struct cli_mpi *mpi, const char *text,
			      struct sl_reason *why)
{
	const char *device = strstr(text, "--with-device=");
	size_t len = device ? strcspn(device, "' \n") : 0;

	if (!device || !memchr(device, ':', len))
		return sl_fail(
			why, -FI_ENOSYS,
			"%s does not say which network its MPI was built "
			"for; if mpichversion says ch4:ofi, run fi_sl env "
			"--mpi mpich",
			mpi->launcher);
	if (!memmem(device, len, "ofi", strlen("ofi")))
		return sl_fail(
			why, -FI_EOPNOTSUPP,
			"the MPICH of %s was built without libfabric, so "
			"it cannot use ofi_sl; use one that was "
			"configured with --with-device=ch4:ofi",
			mpi->launcher);
	return 0;
}

static int mpi_identify(struct cli_mpi *mpi, const char *text,
			struct sl_reason *why)
{
	static const char open_mpi[] = "(Open MPI) ";
	const char *version = strstr(text, open_mpi);

	version = version ? version + strlen(open_mpi) : "0";
	if (strverscmp(version, "5") >= 0)
		mpi->kind = CLI_MPI_OPENMPI5;
	else if (strverscmp(version, "4.1") >= 0)
		mpi->kind = CLI_MPI_OPENMPI4;
	else if (strstr(text, "Intel(R) MPI"))
		mpi->kind = CLI_MPI_INTEL;
	else if (strstr(text, "HYDRA build details"))
		mpi->kind = CLI_MPI_MPICH;
	else
		return sl_fail(
			why, -FI_ENOSYS,
			"%s is not Open MPI 4.1 or later, MPICH or Intel MPI: "
			"its --version says \"%.*s\"",
			mpi->launcher, (int) MIN(strcspn(text, "\n"), 100),
			text);
	return mpi->kind == CLI_MPI_MPICH ? mpich_check_device(mpi, text, why)
					  : 0;
}

int cli_mpi_find(struct cli_mpi *mpi, struct sl_reason *why)
{
	char folder[PATH_MAX - sizeof("/mpirun")];
	static char text[VERSION_TEXT_MAX];
	int ret;

	*mpi = (struct cli_mpi){.kind = CLI_MPI_NONE};
	if (!cli_find_folder(getenv("PATH"), "mpirun", X_OK, folder,
			     sizeof(folder)))
		return 0;
	snprintf(mpi->launcher, sizeof(mpi->launcher), "%s/mpirun", folder);
	ret = launcher_read_version(mpi->launcher, text, sizeof(text));
	if (ret == -FI_ETIMEDOUT)
		return sl_fail(why, ret, "%s --version did not end within %d s",
			       mpi->launcher, VERSION_TIMEOUT_S);
	if (ret)
		return sl_fail(why, ret, "cannot run %s: %s", mpi->launcher,
			       strerror(-ret));
	return mpi_identify(mpi, text, why);
}
