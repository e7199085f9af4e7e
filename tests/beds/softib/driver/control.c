/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * /proc/softib. Reading it gives the counts, and it takes these commands:
 *
 *   clear        forget the counts
 *   delay MS     hold each path query back for so long
 *   pull HOST    take its link down
 *   plug HOST    let its link come up, for the SM to activate
 *   damage HOST  add 100 symbol errors at the switch's end of its cable
 */
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "softib.h"

static int change_cable(const char *command, struct sib_port *adapter)
{
	bool is_down = sib_port_state(adapter) == IB_PORT_DOWN;

	if (!strcmp(command, "pull") && !is_down) {
		adapter->downed++;
		sib_far_end(adapter)->downed++;
		sib_port_set_link(adapter, IB_PORT_DOWN);
	} else if (!strcmp(command, "plug") && is_down) {
		sib_port_set_link(adapter, IB_PORT_INIT);
	} else if (!strcmp(command, "damage")) {
		sib_far_end(adapter)->symbol_errors += 100;
	} else {
		return -EINVAL;
	}
	return 0;
}

static int obey(char *line)
{
	const char *command = strsep(&line, " ");
	unsigned int number;

	if (!strcmp(command, "clear")) {
		sib_counts_clear();
		return 0;
	}
	if (!line || kstrtouint(line, 10, &number))
		return -EINVAL;
	if (!strcmp(command, "delay")) {
		sib_delay_set(number);
		return 0;
	}
	if (number >= SIB_HOSTS)
		return -EINVAL;
	return change_cable(command, &sib_adapters[number]);
}

static ssize_t control_write(struct file *file, const char __user *text,
			     size_t size, loff_t *offset)
{
	char line[32] = "";
	unsigned long flags;
	int err;

	if (size >= sizeof(line))
		return -EINVAL;
	if (copy_from_user(line, text, size))
		return -EFAULT;

	spin_lock_irqsave(&sib_lock, flags);
	err = obey(strim(line));
	spin_unlock_irqrestore(&sib_lock, flags);
	return err ? err : (ssize_t) size;
}

static int control_open(struct inode *inode, struct file *file)
{
	return single_open(file, sib_counts_show, NULL);
}

static const struct proc_ops control_ops = {
	.proc_open = control_open,
	.proc_read = seq_read,
	.proc_write = control_write,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};

int sib_control_init(void)
{
	return proc_create("softib", 0644, NULL, &control_ops) ? 0 : -ENOMEM;
}
