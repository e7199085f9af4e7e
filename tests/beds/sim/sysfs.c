/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A temporary folder in place of /sys/class/infiniband, for port counters. */
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core.h"

static const char *const counters[] = {
	"VL15_dropped",
	"excessive_buffer_overrun_errors",
	"link_downed",
	"link_error_recovery",
	"local_link_integrity_errors",
	"port_rcv_constraint_errors",
	"port_rcv_errors",
	"port_rcv_remote_physical_errors",
	"port_rcv_switch_relay_errors",
	"port_xmit_constraint_errors",
	"port_xmit_discards",
	"port_xmit_wait",
	"symbol_error",
};

static char root[IBV_SYSFS_PATH_MAX - IBV_SYSFS_NAME_MAX - 1];
static pid_t creator;

static int remove_one(const char *path, const struct stat *status, int type,
		      struct FTW *position)
{
	return remove(path);
}

__attribute__((destructor)) static void remove_all(void)
{
	if (creator == getpid())
		nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void create_root(void)
{
	const char *parent = getenv("TMPDIR");

	snprintf(root, sizeof(root), "%s/ofi_sl-sim.XXXXXX",
		 parent ? parent : "/tmp");
	if (!mkdtemp(root))
		sim_die("cannot create %s: %s", root, strerror(errno));
	creator = getpid();
}

static FILE *open_counter(const struct sim_port *port, const char *name,
			  const char *mode)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/%u/counters/%s",
		 port->host->device.ibdev_path, port->number, name);
	for (char *slash = path + strlen(root);
	     !(file = fopen(path, mode)) && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	if (!file)
		sim_die("cannot open %s: %s", path, strerror(errno));
	return file;
}

static void write_counter(const struct sim_port *port, const char *name,
			  uint64_t value)
{
	FILE *file = open_counter(port, name, "we");

	fprintf(file, "%" PRIu64 "\n", value);
	fclose(file);
}

void sim_sysfs_create(struct sim_host *host)
{
	char name[IBV_SYSFS_NAME_MAX];

	if (!creator)
		create_root();
	memcpy(name, host->device.name, sizeof(name));
	snprintf(host->device.ibdev_path, sizeof(host->device.ibdev_path),
		 "%s/%s", root, name);
	for (int p = 0; p < sim_config.ports; p++) {
		for (size_t i = 0; i < SIM_COUNT(counters); i++)
			write_counter(&host->ports[p], counters[i], 0);
	}
}

void sim_sysfs_count(struct sim_port *port, const char *name)
{
	FILE *file = open_counter(port, name, "re");
	char text[32];
	bool read = fgets(text, sizeof(text), file);

	fclose(file);
	write_counter(port, name, 1 + (read ? strtoull(text, NULL, 10) : 0));
}

void sim_set_counter(int host, int port, const char *name, uint64_t value)
{
	sim_enter();
	write_counter(sim_port(host, port), name, value);
	sim_unlock();
}
