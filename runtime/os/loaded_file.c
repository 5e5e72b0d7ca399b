#include "runtime/os/loaded_file.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc's wrapper passes no address along with MREMAP_DONTUNMAP. */
static char *remap(char *from, size_t size, size_t new_size, int flags, char *to)
{
    long result = syscall(SYS_mremap, from, size, new_size, MREMAP_MAYMOVE | flags, to);
    return result == -1 ? NULL : (char *)result;
}

static bool has_text_relocations(const ElfW(Dyn) * entry)
{
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_TEXTREL ||
            (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_TEXTREL))
            return true;
    return false;
}

/* Where the file's first page is mapped, if the loader has not written to it; else NULL. */
static char *unwritten_first_page(const struct dl_phdr_info *loaded)
{
    char *page = NULL;
    for (const ElfW(Phdr) *segment = loaded->dlpi_phdr;
         segment < loaded->dlpi_phdr + loaded->dlpi_phnum; segment++) {
        char *start = (char *)(loaded->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_DYNAMIC && has_text_relocations((ElfW(Dyn) *)start))
            return NULL;
        if (segment->p_type == PT_LOAD && !segment->p_offset && !page &&
            (segment->p_flags & (PF_R | PF_W)) == PF_R)
            page = start;
    }
    return page;
}

/* Fails past the end of the file, where a plain read would raise SIGBUS. */
static bool is_readable(char *page)
{
    return !madvise(page, (size_t)getpagesize(), MADV_POPULATE_READ);
}

/* MREMAP_DONTUNMAP moves the page to a new mapping of the same file, and the old mapping reads it
 * from the file again. */
static char *map_again(char *page, size_t size)
{
    /* Old kernels call nothing readable, and emulators everything. msync() fails on locked memory,
     * which the move would unlock. */
    if (!page || !is_readable(page) || is_readable(NULL) || msync(page, size, MS_INVALIDATE))
        return NULL;
    char *again = remap(page, size, size, MREMAP_DONTUNMAP, NULL);
    /* Changes, such as a debugger's breakpoints, went along and must go back. */
    if (again && (!is_readable(page) || memcmp(page, again, size) != 0))
        remap(again, size, size, MREMAP_DONTUNMAP | MREMAP_FIXED, page);
    return again;
}

static bool grow(struct loaded_file *file, uint64_t size)
{
    size_t page = (size_t)getpagesize();
    if (size <= file->size)
        return true;
    char *grown = remap(file->bytes, file->size, size, 0, NULL);
    if (!grown)
        return false;
    *file = (struct loaded_file){grown, size};
    return is_readable(grown + (size - 1) / page * page);
}

/* Nothing tells the file's size, but its headers tell where its last part ends. */
static bool grow_to_whole(struct loaded_file *file, const struct dl_phdr_info *loaded)
{
    ElfW(Ehdr) header;
    if (!is_readable(file->bytes))
        return false;
    memcpy(&header, file->bytes, sizeof header);
    uint64_t end = header.e_shoff + header.e_shnum * sizeof(ElfW(Shdr));
    if (end < header.e_shoff || !grow(file, end))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        ElfW(Shdr) section;
        memcpy(&section, file->bytes + header.e_shoff + i * sizeof section, sizeof section);
        if (section.sh_type != SHT_NOBITS)
            end = MAX(end, section.sh_offset + section.sh_size);
    }
    for (size_t i = 0; i < loaded->dlpi_phnum; i++)
        end = MAX(end, loaded->dlpi_phdr[i].p_offset + loaded->dlpi_phdr[i].p_filesz);
    return grow(file, end);
}

struct loaded_file loaded_file_map(const struct dl_phdr_info *loaded)
{
    size_t page = (size_t)getpagesize();
    struct loaded_file file = {map_again(unwritten_first_page(loaded), page), page};
    if (file.bytes && grow_to_whole(&file, loaded))
        return file;
    loaded_file_unmap(file);
    return (struct loaded_file){0};
}

void loaded_file_unmap(struct loaded_file file)
{
    if (file.bytes)
        munmap(file.bytes, file.size);
}
