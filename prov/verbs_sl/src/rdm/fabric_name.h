/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * fi_fabric() gets nothing but a name, and the fabric's objects depend on what
 * serves its endpoints. So the names of RDM fabrics end in a suffix that says.
 */
#ifndef SL_FABRIC_NAME_H
#define SL_FABRIC_NAME_H

enum sl_fabric_role {
	SL_FABRIC_PLAIN,   /* for connected and datagram endpoints */
	SL_FABRIC_RDM,	   /* for the RDM engine that FI_OFI_SL_RDM chooses */
	SL_FABRIC_STACKED, /* for the RDM endpoints that only rxm can serve */
};

/* @name may be NULL. */
enum sl_fabric_role sl_fabric_role(const char *name);

/* These two add the suffix to verbs' name, and take it off again. */
int sl_name_rdm_fabric(char **name, enum sl_fabric_role role);
void sl_unname_rdm_fabric(char *name);

#endif /* SL_FABRIC_NAME_H */
