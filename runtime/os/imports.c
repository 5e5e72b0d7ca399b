#include "runtime/os/imports.h"

#include "fdr/base/bytes.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* With only the base and the dynamic section filled in. */
static struct link_map link_map_of(struct code_pages file)
{
    static ElfW(Dyn) none = {.d_tag = DT_NULL};
    struct link_map map = {.l_addr = file.base, .l_ld = &none};
    for (size_t i = 0; i < file.segment_count; i++)
        if (file.segments[i].p_type == PT_DYNAMIC)
            map.l_ld = (void *)(file.base + file.segments[i].p_vaddr);
    return map;
}

static uintptr_t dynamic_value(const struct link_map *map, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc relocates these in place, unless the section is read-only. */
static const void *dynamic_pointer(const struct link_map *map, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(map, tag);
    return (void *)(value && value < map->l_addr ? map->l_addr + value : value);
}

bool imports_link_map_needs(const struct link_map *module, const char *prefix)
{
    const char *strings = dynamic_pointer(module, DT_STRTAB);
    for (const ElfW(Dyn) *entry = module->l_ld; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && starts_with(strings + entry->d_un.d_val, prefix))
            return true;
    return false;
}

bool imports_need(const struct live_code *module, const char *prefix)
{
    struct link_map map = link_map_of(live_file(module));
    return imports_link_map_needs(&map, prefix);
}

const char *imports_name_of_slot(struct code_pages file, uintptr_t slot)
{
    struct link_map map = link_map_of(file);
    const ElfW(Rela) *table = dynamic_pointer(&map, DT_JMPREL);
    const ElfW(Sym) *symbols = dynamic_pointer(&map, DT_SYMTAB);
    const char *strings = dynamic_pointer(&map, DT_STRTAB);
    size_t count =
        table && symbols && strings ? dynamic_value(&map, DT_PLTRELSZ) / sizeof *table : 0;
    /* Linkers list the slots in their order, so the first try is nearly always right. */
    size_t guess = count ? (slot - file.base - table->r_offset) / sizeof slot : 0;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Rela) *each = &table[(guess + i) % count];
        if (file.base + each->r_offset == slot)
            return strings + symbols[ELF64_R_SYM(each->r_info)].st_name;
    }
    return NULL;
}

uint32_t imports_find_function(struct code_pages file, const char *name, uintptr_t *address)
{
    struct link_map map = link_map_of(file);
    const struct {
        uint32_t bucket_count, first_symbol, filter_size, filter_shift;
        uint64_t filter[];
    } *table = dynamic_pointer(&map, DT_GNU_HASH);
    const ElfW(Sym) *symbols = dynamic_pointer(&map, DT_SYMTAB);
    const char *strings = dynamic_pointer(&map, DT_STRTAB);
    if (!table || !symbols || !strings)
        return 2;
    uint32_t hash = 5381, count = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    const uint32_t *buckets = (const void *)(table->filter + table->filter_size);
    const uint32_t *hashes = buckets + table->bucket_count;
    for (uint32_t i = table->bucket_count ? buckets[hash % table->bucket_count] : 0; i; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && !strcmp(strings + symbols[i].st_name, name)) {
            count++;
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
                *address = file.base + symbols[i].st_value;
        }
        if (hashes[i - table->first_symbol] & 1) /* The last of its bucket. */
            break;
    }
    return count;
}

#if __GLIBC_PREREQ(2, 35)
bool imports_are_relocated(const struct dl_phdr_info *loaded)
{
    const ElfW(Phdr) *segment = loaded->dlpi_phdr;
    while (segment < loaded->dlpi_phdr + loaded->dlpi_phnum - 1 && segment->p_type != PT_LOAD)
        segment++;
    struct dl_find_object found;
    return !_dl_find_object((void *)(loaded->dlpi_addr + segment->p_vaddr), &found);
}
#else
/* The loader's last step makes the RELRO pages read-only. This call wakes nobody, and adds 0 to a
 * word there, if it can. A module without such pages takes no harm from being hooked too early. */
bool imports_are_relocated(const struct dl_phdr_info *loaded)
{
    uintptr_t page = (uintptr_t)getpagesize();
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr;
         segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++) {
        uintptr_t start = loaded->dlpi_addr + segment->p_vaddr;
        uintptr_t end = (start + segment->p_memsz) / page * page;
        if (segment->p_type == PT_GNU_RELRO && end > start)
            return syscall(SYS_futex, &(uint32_t){0}, FUTEX_WAKE_OP_PRIVATE, 0, NULL,
                           end - sizeof(uint32_t),
                           FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) < 0;
    }
    return true;
}
#endif

bool imports_have(const struct live_code *module, const char *name)
{
    struct link_map map = link_map_of(live_file(module));
    const char *strings = dynamic_pointer(&map, DT_STRTAB);
    return strings && memmem(strings, dynamic_value(&map, DT_STRSZ), name, strlen(name) + 1);
}

static void write_slot(const struct live_code *module, _Atomic uintptr_t *slot, uintptr_t value)
{
    size_t size = (size_t)getpagesize();
    uintptr_t page = (uintptr_t)slot / size * size;
    /* The loader protects the whole pages of this segment, and its first. */
    const ElfW(Phdr) *relro = live_segment_at(module, (uintptr_t)slot, PT_GNU_RELRO);
    bool read_only = relro && page + size <= module->base + relro->p_vaddr + relro->p_memsz;
    if (read_only && mprotect((void *)page, size, PROT_READ | PROT_WRITE))
        return;
    atomic_store(slot, value);
    if (read_only)
        mprotect((void *)page, size, PROT_READ);
}

static bool is_function_slot(const ElfW(Rela) * relocation)
{
    /* Neither CPU uses the other's numbers. */
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
           type == R_AARCH64_GLOB_DAT;
}

struct relocations {
    const ElfW(Rela) * table;
    size_t first, end;
};

/* A module has two tables of them: the PLT's, and the rest. Relative ones name no symbol. */
enum { TABLE_COUNT = 2 };
static struct relocations relocations_of(const struct link_map *map, int table)
{
    const ElfW(Rela) *start = dynamic_pointer(map, table ? DT_RELA : DT_JMPREL);
    size_t size = start ? dynamic_value(map, table ? DT_RELASZ : DT_PLTRELSZ) : 0;
    return (struct relocations){start, table ? dynamic_value(map, DT_RELACOUNT) : 0,
                                size / sizeof *start};
}

bool imports_link_map_uses(const struct link_map *module, const char *name)
{
    const ElfW(Sym) *symbols = dynamic_pointer(module, DT_SYMTAB);
    const char *strings = dynamic_pointer(module, DT_STRTAB);
    for (int table = 0; symbols && strings && table < TABLE_COUNT; table++) {
        struct relocations all = relocations_of(module, table);
        for (size_t i = all.first; i < all.end; i++)
            if (is_function_slot(&all.table[i]) &&
                !strcmp(strings + symbols[ELF64_R_SYM(all.table[i].r_info)].st_name, name))
                return true;
    }
    return false;
}

static void redirect_table(const struct live_code *module, struct relocations all,
                           const struct redirection *redirections, size_t count, bool on)
{
    struct link_map map = link_map_of(live_file(module));
    const ElfW(Sym) *symbols = dynamic_pointer(&map, DT_SYMTAB);
    const char *strings = dynamic_pointer(&map, DT_STRTAB);
    const ElfW(Rela) *table = all.table;
    for (size_t i = all.first; symbols && strings && i < all.end; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        /* An undefined symbol with a value is its own PLT entry: the replacement would call itself.
         */
        if (!is_function_slot(&table[i]) || (symbol->st_shndx == SHN_UNDEF && symbol->st_value))
            continue;
        const char *name = strings + symbol->st_name;
        if (name[0] == '_' && name[1] == 'Z')
            continue;
        _Atomic uintptr_t *slot = (void *)(module->base + table[i].r_offset);
        for (const struct redirection *each = redirections; each < redirections + count; each++) {
            if (*name != *each->name || !each->original || strcmp(name, each->name) != 0)
                continue;
            /* A library may call a function of its own through such a slot. */
            bool will_bind = symbol->st_shndx == SHN_UNDEF
                                 ? !each->provider || imports_need(module, each->provider)
                                 : module->base + symbol->st_value == (uintptr_t)each->original;
            bool unbound = will_bind && live_segment_at(module, *slot, PT_LOAD);
            if (on && (unbound || *slot == (uintptr_t)each->original))
                write_slot(module, slot, (uintptr_t)each->replacement);
            else if (!on && *slot == (uintptr_t)each->replacement)
                write_slot(module, slot, (uintptr_t)each->original);
        }
    }
}

void imports_redirect(const struct live_code *module, const struct redirection *redirections,
                      size_t count, bool on)
{
    struct link_map map = link_map_of(live_file(module));
    for (int table = 0; table < TABLE_COUNT; table++)
        redirect_table(module, relocations_of(&map, table), redirections, count, on);
}
