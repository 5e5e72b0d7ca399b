#include "patcher/detours/stub_frames.h"

#include <elf.h>
#include <stdatomic.h>
#include <stdlib.h>

/* gdb's interface for generated code, which lldb has too: a list of ELF files in memory, and a
 * function with a breakpoint on it. The names and layouts are theirs. */
struct jit_entry {
    struct jit_entry *next, *previous;
    const void *file;
    uint64_t size;
};

enum { JIT_ADDED = 1, JIT_REMOVED };

static volatile struct {
    uint32_t version, action;
    struct jit_entry *changed, *first;
} __jit_debug_descriptor = {.version = 1};

__attribute__((noinline, used)) static void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}

/* These are used again, but never freed: a signal handler may be walking the list. */
struct stub_frames {
    struct stub_frames *next;
    _Atomic uintptr_t start, end; /* `end` is 0 while it is not in use. */
    _Atomic uintptr_t file_start, file_end;
    const struct plan_index *_Atomic islands;
    struct jit_entry entry;
};

static struct stub_frames *_Atomic all_frames;

enum { CODE = 1, FRAMES, SYMBOLS, STRINGS, SECTION_COUNT };

#define NAMES "\0.text\0.eh_frame\0.symtab\0.strtab\0luge_detour"
enum { CODE_NAME = 1, FRAMES_NAME = 7, SYMBOLS_NAME = 17, STRINGS_NAME = 25, STUB_NAME = 33 };

struct file_head {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[2];
    char names[sizeof NAMES];
};

static void describe(struct file_head *head, size_t head_size, const struct plan_header *plan,
                     uint16_t machine)
{
    uintptr_t stubs = (uintptr_t)head + head_size;
    *head = (struct file_head){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct file_head, sections),
                   .e_ehsize = sizeof head->header,
                   .e_shentsize = sizeof *head->sections,
                   .e_shnum = SECTION_COUNT,
                   .e_shstrndx = STRINGS},
        .sections[CODE] = {.sh_name = CODE_NAME,
                           .sh_type = SHT_NOBITS,
                           .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                           .sh_addr = stubs,
                           .sh_size = plan->frame_index},
        .sections[FRAMES] = {.sh_name = FRAMES_NAME,
                             .sh_type = SHT_PROGBITS,
                             .sh_flags = SHF_ALLOC,
                             .sh_addr = stubs + plan->frames,
                             .sh_offset = head_size + plan->frames,
                             .sh_size = plan->stubs_size - plan->frames},
        .sections[SYMBOLS] = {.sh_name = SYMBOLS_NAME,
                              .sh_type = SHT_SYMTAB,
                              .sh_offset = offsetof(struct file_head, symbols),
                              .sh_size = sizeof head->symbols,
                              .sh_link = STRINGS,
                              .sh_info = 1,
                              .sh_entsize = sizeof *head->symbols},
        .sections[STRINGS] = {.sh_name = STRINGS_NAME,
                              .sh_type = SHT_STRTAB,
                              .sh_offset = offsetof(struct file_head, names),
                              .sh_size = sizeof NAMES},
        .symbols[1] = {.st_name = STUB_NAME,
                       .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                       .st_shndx = CODE,
                       .st_value = stubs,
                       .st_size = plan->frame_index},
        .names = NAMES,
    };
}

static void tell_debugger(struct jit_entry *entry, uint32_t action)
{
    __jit_debug_descriptor.changed = entry;
    __jit_debug_descriptor.action = action;
    __jit_debug_register_code();
}

struct stub_frames *stub_frames_show(uint8_t *memory, size_t head_size,
                                     const struct plan_header *header, uint16_t machine,
                                     struct span file)
{
    struct stub_frames *frames = all_frames;
    while (frames && frames->end)
        frames = frames->next;
    if (!frames) {
        if (!(frames = calloc(1, sizeof *frames)))
            return NULL;
        frames->next = all_frames;
        all_frames = frames;
    }
    frames->file_start = file.start;
    frames->file_end = file.end;
    frames->islands = (const void *)(memory + head_size + header->island_index);
    frames->start = (uintptr_t)memory + head_size;
    frames->end = frames->start + header->frame_index;

    describe((struct file_head *)memory, head_size, header, machine);
    struct jit_entry *entry = &frames->entry;
    *entry = (struct jit_entry){__jit_debug_descriptor.first, NULL, memory,
                                head_size + header->stubs_size};
    if (entry->next)
        entry->next->previous = entry;
    __jit_debug_descriptor.first = entry;
    tell_debugger(entry, JIT_ADDED);
    return frames;
}

void stub_frames_hide(struct stub_frames *frames)
{
    struct jit_entry *entry = &frames->entry;
    frames->end = 0;
    if (entry->next)
        entry->next->previous = entry->previous;
    if (entry->previous)
        entry->previous->next = entry->next;
    else
        __jit_debug_descriptor.first = entry->next;
    tell_debugger(entry, JIT_REMOVED);
}

static bool has_island_at(const struct plan_index *islands, uintptr_t address)
{
    const struct plan_index_entry *entry = plan_index_find(islands, address);
    return entry && (uintptr_t)islands + (uintptr_t)entry->code == address;
}

struct stub_range stub_frames_find(uintptr_t address)
{
    for (const struct stub_frames *frames = all_frames; frames; frames = frames->next) {
        uintptr_t end = frames->end, start = frames->start, file = frames->file_start;
        bool is_in_file = file <= address && address < frames->file_end;
        const struct plan_index *islands = frames->islands;
        /* If `end` is still the same, the others belong to it. */
        if (!end || end != frames->end)
            continue;
        if (start <= address && address < end)
            return (struct stub_range){start, end, (const void *)end, file};
        if (is_in_file && has_island_at(islands, address))
            return (struct stub_range){address, address + WINDOW_SIZE_MAX, islands, file};
    }
    return (struct stub_range){0};
}
