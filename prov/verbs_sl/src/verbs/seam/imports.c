/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "verbs/seam/imports.h"

/* A call goes through a JUMP_SLOT, or through a GLOB_DAT under -fno-plt. */
#if defined(__x86_64__)
#define JUMP_SLOT R_X86_64_JUMP_SLOT
#define GLOB_DAT R_X86_64_GLOB_DAT
#elif defined(__aarch64__)
#define JUMP_SLOT R_AARCH64_JUMP_SLOT
#define GLOB_DAT R_AARCH64_GLOB_DAT
#elif defined(__powerpc64__) && _CALL_ELF == 2
#define JUMP_SLOT R_PPC64_JMP_SLOT
#define GLOB_DAT R_PPC64_GLOB_DAT
#else
#error "ofi_sl does not know this architecture's relocations"
#endif

struct object {
	uintptr_t base;
	const Elf64_Sym *symbols;
	const char *strings;
	const Elf64_Rela *relocs[2];
	size_t reloc_bytes[2];
	uintptr_t relro_start, relro_end;
};

struct walk {
	const char *const *objects;
	const struct sl_import *imports;
	size_t count;
	bool write;
	uint64_t found; /* a bit for each import */
};

static uintptr_t page_of(uintptr_t address)
{
	return address & ~((uintptr_t) sysconf(_SC_PAGESIZE) - 1);
}

/* glibc relocates the dynamic section's pointers; other loaders do not. */
static const void *object_pointer(const struct object *object,
				  const Elf64_Dyn *entry)
{
	uintptr_t address = entry->d_un.d_ptr;

	return (void *) (address < object->base ? address + object->base
						: address);
}

static void object_read_dynamic(struct object *object, const Elf64_Dyn *entry)
{
	for (; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_SYMTAB)
			object->symbols = object_pointer(object, entry);
		else if (entry->d_tag == DT_STRTAB)
			object->strings = object_pointer(object, entry);
		else if (entry->d_tag == DT_JMPREL)
			object->relocs[0] = object_pointer(object, entry);
		else if (entry->d_tag == DT_PLTRELSZ)
			object->reloc_bytes[0] = entry->d_un.d_val;
		else if (entry->d_tag == DT_RELA)
			object->relocs[1] = object_pointer(object, entry);
		else if (entry->d_tag == DT_RELASZ)
			object->reloc_bytes[1] = entry->d_un.d_val;
	}
}

static void object_read(struct object *object, const struct dl_phdr_info *info)
{
	*object = (struct object){.base = info->dlpi_addr};
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];
		uintptr_t start = object->base + segment->p_vaddr;

		if (segment->p_type == PT_DYNAMIC) {
			object_read_dynamic(object, (const Elf64_Dyn *) start);
		} else if (segment->p_type == PT_GNU_RELRO) {
			/* The loader rounds both ends down. */
			object->relro_start = page_of(start);
			object->relro_end = page_of(start + segment->p_memsz);
		}
	}
}

static int object_write_slot(const struct object *object, uintptr_t slot,
			     void (*function)(void))
{
	bool sealed = slot >= object->relro_start && slot < object->relro_end;
	void *page = (void *) page_of(slot);

	if (sealed && mprotect(page, 1, PROT_READ | PROT_WRITE))
		return sl_errno();
	/* Other threads may be calling through the slot. */
	__atomic_store_n((uintptr_t *) slot, (uintptr_t) function,
			 __ATOMIC_RELEASE);
	if (sealed && mprotect(page, 1, PROT_READ))
		return sl_errno();
	return 0;
}

static int walk_visit_reloc(struct walk *walk, const struct object *object,
			    const Elf64_Rela *reloc)
{
	uint32_t type = ELF64_R_TYPE(reloc->r_info);
	const char *name;

	if (type != JUMP_SLOT && type != GLOB_DAT)
		return 0;
	name = object->strings +
	       object->symbols[ELF64_R_SYM(reloc->r_info)].st_name;

	for (size_t i = 0; i < walk->count; i++) {
		if (strcmp(name, walk->imports[i].name) != 0)
			continue;
		walk->found |= 1ULL << i;
		if (walk->write)
			return object_write_slot(object,
						 object->base + reloc->r_offset,
						 walk->imports[i].replacement);
	}
	return 0;
}

static bool walk_wants_object(const struct walk *walk, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *file = slash ? slash + 1 : path;

	for (const char *const *name = walk->objects; *name; name++) {
		if (!strncmp(file, *name, strlen(*name)))
			return true;
	}
	return false;
}

static int walk_visit_object(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct object object;
	int ret = 0;

	if (!walk_wants_object(arg, info->dlpi_name))
		return 0;
	object_read(&object, info);
	if (!object.symbols || !object.strings)
		return 0;

	for (size_t t = 0; t < SL_COUNT(object.reloc_bytes); t++) {
		size_t count = object.reloc_bytes[t] / sizeof(Elf64_Rela);

		for (size_t i = 0; object.relocs[t] && i < count && !ret; i++)
			ret = walk_visit_reloc(arg, &object,
					       &object.relocs[t][i]);
	}
	return ret;
}

int sl_imports_rebind(const char *const *objects,
		      const struct sl_import *imports, size_t count,
		      struct sl_reason *why)
{
	struct walk walk = {objects, imports, count, false, 0};
	int ret;

	dl_iterate_phdr(walk_visit_object, &walk);
	for (size_t i = 0; i < count; i++) {
		if (imports[i].required && !(walk.found & 1ULL << i))
			return sl_fail(why, -FI_ENOSYS,
				       "no loaded %s* imports %s", objects[0],
				       imports[i].name);
	}

	walk.write = true;
	ret = dl_iterate_phdr(walk_visit_object, &walk);
	if (ret)
		return sl_fail(why, ret,
			       "cannot write to the imports of %s*: %s",
			       objects[0], strerror(-ret));
	return 0;
}
