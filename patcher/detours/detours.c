#include "patcher/detours/detours.h"

#include "patcher/detours/plan.h"
#include "patcher/detours/stub_frames.h"
#include "patcher/edits.h"
#include "patcher/live_kinds.h"
#include "patcher/table.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static const char out_of_memory[] = "out of memory";
static const char damaged[] = "its plan is damaged, or from another version of luge";

struct detours {
    struct code_pages file;
    uint8_t *memory; /* A page for stub_frames_show(), then the stubs. */
    size_t memory_size;
    ElfW(Phdr) stub_segment;
    struct stub_frames *frames;
    struct plan_window *windows; /* Their jumps lead to where the stubs are. */
    uint32_t *first_windows;     /* By function. */
    uint32_t *window_counts;
};

typedef uint64_t any_word __attribute__((aligned(1), may_alias));

struct windows {
    const struct plan_window *first, *end;
};

static struct windows windows_of(const struct detours *detours, uint32_t function)
{
    const struct plan_window *first = detours->windows + detours->first_windows[function];
    return (struct windows){first, first + detours->window_counts[function]};
}

static bool holds(const struct detours *detours, const struct plan_window *window,
                  const uint8_t *bytes)
{
    return memcmp((void *)(detours->file.base + window->address), bytes, window->size) == 0;
}

static const char *list_functions(struct sled_map *map, const struct plan *plan, const char *names,
                                  size_t names_size)
{
    const struct plan_header *header = plan->header;
    map->functions = table_allocate(header->function_count * sizeof *map->functions);
    map->sleds = table_allocate(header->sled_count * sizeof *map->sleds);
    map->names = table_allocate(names_size);
    if (!map->functions || !map->sleds || !map->names)
        return out_of_memory;
    memcpy(map->names, names, names_size);
    for (uint32_t i = 0; i < header->sled_count; i++)
        map->sleds[i] =
            (struct sled){.address = plan->sleds[i].offset, .kind = (uint8_t)plan->sleds[i].kind};
    for (uint32_t i = 0; i < header->function_count; i++) {
        const struct plan_function *function = &plan->functions[i];
        const char *name = map->names + map->names_size;
        const char *end = memchr(name, '\0', names_size - map->names_size);
        if (!end)
            return damaged;
        map->functions[i] = (struct sled_function){.address = function->parts[0].address,
                                                   .size = (uint32_t)function->parts[0].size,
                                                   .name = (uint32_t)map->names_size,
                                                   .first_sled = function->first_sled,
                                                   .sled_count = function->sled_count};
        map->names_size += (size_t)(end - name) + 1;
    }
    map->function_count = header->function_count;
    map->sled_count = header->sled_count;
    return NULL;
}

static const char *place_stubs(struct live_code *code, const struct plan *plan)
{
    struct detours *detours = code->detours;
    const struct plan_header *header = plan->header;
    const struct link_arch *arch =
        code->map->machine == EM_X86_64 ? &link_arch_x86_64 : &link_arch_aarch64;
    size_t page = (size_t)getpagesize();
    uintptr_t base = detours->file.base;
    detours->memory_size = page + header->stubs_size;
    detours->memory = code_map_near((struct span){base + header->low, base + header->high},
                                    detours->memory_size, arch->reach - page);
    if (!detours->memory)
        return code_no_memory_near;
    uint8_t *stubs = detours->memory + page;
    uint64_t distance = (uintptr_t)stubs - base;
    madvise(detours->memory, detours->memory_size, MADV_POPULATE_WRITE);
    memcpy(stubs, plan->stubs, header->stubs_size);
    for (uint32_t i = 0; i < header->link_count; i++)
        arch->shift(stubs + plan->links[i], -distance);
    for (uint32_t i = 0; i < header->window_count; i++) {
        struct plan_window *window = &detours->windows[i];
        *window = plan->windows[i];
        if (code_available(detours->file, base + window->address) < window->size)
            return damaged;
        if (window->flags & WINDOW_LEADS_TO_STUB)
            arch->shift(window->jump + window->size - sizeof(uint32_t), distance);
    }

    detours->stub_segment = (ElfW(Phdr)){.p_type = PT_LOAD,
                                         .p_flags = PF_R | PF_X,
                                         .p_filesz = header->frame_index,
                                         .p_memsz = header->frame_index};
    code->base = (uintptr_t)stubs;
    code->segments = &detours->stub_segment;
    code->segment_count = 1;
    if (!(detours->frames = stub_frames_show(detours->memory, page, header, code->map->machine,
                                             code_span(detours->file))))
        return out_of_memory;
    struct span span = code_span(live_pages(code));
    code_flush(live_pages(code), span);
    mprotect(detours->memory, detours->memory_size, PROT_READ);
    return code_protect(live_pages(code), span, false) ? NULL : code_failure(errno);
}

static bool is_as_planned(struct code_pages file, const struct plan_function *function)
{
    const void *code[2];
    for (size_t i = 0; i < 2; i++) {
        code[i] = (void *)(file.base + function->parts[i].address);
        if (code_available(file, (uintptr_t)code[i]) < function->parts[i].size)
            return false;
    }
    return plan_sum(function, code[0], code[1]) == function->sum;
}

const char *detours_open(struct live_code *code, struct sled_map *map, struct code_pages file,
                         const void *bytes, size_t size)
{
    struct plan plan;
    if (!plan_view(&plan, bytes, size))
        return damaged;
    const struct plan_header *header = plan.header;
    struct detours *detours = code->detours = calloc(1, sizeof *detours);
    if (!detours)
        return out_of_memory;
    *detours = (struct detours){
        .file = file,
        .windows = table_allocate(header->window_count * sizeof *detours->windows),
        .first_windows = table_allocate(header->function_count * sizeof(uint32_t)),
        .window_counts = table_allocate(header->function_count * sizeof(uint32_t)),
    };
    if (!detours->windows || !detours->first_windows || !detours->window_counts)
        return out_of_memory;
    if (!header->function_count)
        return NULL;
    code->map = map;
    const char *failure =
        list_functions(map, &plan, (const char *)bytes + plan.size, size - plan.size);
    if (failure || (failure = place_stubs(code, &plan)))
        return failure;
    if (!live_open(code))
        return out_of_memory;
    for (uint32_t i = 0; i < header->function_count; i++) {
        detours->first_windows[i] = plan.functions[i].first_window;
        detours->window_counts[i] = plan.functions[i].window_count;
        if (!plan.functions[i].sled_count)
            code->states[i] = LIVE_REFUSED;
        else if (!is_as_planned(file, &plan.functions[i]))
            live_refuse(code, i, "its code differs from the file's, as under a breakpoint");
    }
    return NULL;
}

struct code_pages detours_file(const struct detours *detours)
{
    return detours->file;
}

void detours_close(struct detours *detours)
{
    if (detours->frames)
        stub_frames_hide(detours->frames);
    if (detours->memory)
        munmap(detours->memory, detours->memory_size);
    free(detours->windows);
    free(detours->first_windows);
    free(detours->window_counts);
    free(detours);
}

/* With one store, unless the window crosses a cache line. It calls nothing meanwhile, as the
 * window may be in the C library. Leaves alone what someone else has changed. */
static void replace(const struct detours *detours, const struct plan_window *window,
                    const uint8_t *from, const uint8_t *to)
{
    uintptr_t address = detours->file.base + window->address;
    uintptr_t line_end = (address | (CACHE_LINE_SIZE - 1)) + 1;
    uintptr_t word = address - address % sizeof(uint64_t);
    if (!holds(detours, window, from))
        return;
    if (address + window->size > line_end) {
        for (size_t i = 0; i < window->size; i++)
            ((volatile uint8_t *)address)[i] = to[i];
        return;
    }
    if (address + window->size > word + sizeof(uint64_t))
        word = MIN(address, line_end - sizeof(uint64_t));
    uint64_t bytes;
    memcpy(&bytes, (void *)word, sizeof bytes);
    memcpy((uint8_t *)&bytes + (address - word), to, window->size);
    *(volatile any_word *)word = bytes;
    __builtin___clear_cache((char *)address, (char *)address + window->size);
}

static bool can_go_in(const struct detours *detours, uint32_t function, bool is_alone)
{
    struct windows windows = windows_of(detours, function);
    for (const struct plan_window *window = windows.first; window < windows.end; window++)
        if (!holds(detours, window, window->jump) &&
            !(holds(detours, window, window->original) &&
              (is_alone || !(window->flags & WINDOW_SPLITS))))
            return false;
    return true;
}

bool detours_can_return(const struct live_code *code, uint32_t function)
{
    struct windows windows = windows_of(code->detours, function);
    for (const struct plan_window *window = windows.first; window < windows.end; window++)
        if ((window->flags & (WINDOW_SPLITS | WINDOW_STAYS)) == WINDOW_SPLITS)
            return false;
    return true;
}

static void widen(struct span *span, const struct detours *detours, uint32_t function)
{
    struct windows windows = windows_of(detours, function);
    for (const struct plan_window *window = windows.first; window < windows.end; window++) {
        span->start = MIN(span->start, detours->file.base + window->address);
        span->end = MAX(span->end, detours->file.base + window->address + window->size);
    }
}

static bool is_going_in(const struct live_code *code, const uint8_t *wanted, uint32_t function)
{
    return wanted[function] &&
           !(code->states[function] & (LIVE_DETOURED | LIVE_REFUSED | LIVE_STUCK));
}

/* An island goes in before the short jump that leads to it, and comes out after it. */
static void add_edits(struct edits *edits, const struct detours *detours, uint32_t function,
                      bool goes_in)
{
    struct windows windows = windows_of(detours, function);
    for (const struct plan_window *window = windows.first; window < windows.end; window++) {
        bool stays = window->flags & WINDOW_STAYS;
        if (holds(detours, window, goes_in ? window->original : window->jump))
            edits_add(edits, function, detours->file.base + window->address,
                      goes_in ? window->jump : window->original, window->size,
                      (stays == goes_in ? EDIT_FIRST : 0) | (stays ? EDIT_NOT_AT_START : 0));
    }
}

/* Even a thread that runs alone is not, if `luge attach` has taken it from the middle of its code.
 */
static void ask_for_stop(struct live_code *code, const uint8_t *wanted, uint32_t first,
                         uint32_t end)
{
    struct edits edits = {0};
    code->is_alone = false;
    for (uint32_t function = first; function < end; function++)
        if (wanted[function] && !(code->states[function] & (LIVE_DETOURED | LIVE_REFUSED)) &&
            !can_go_in(code->detours, function, false) && can_go_in(code->detours, function, true))
            add_edits(&edits, code->detours, function, true);
    edits_ask(&edits);
}

static bool has_jump(const struct detours *detours, uint32_t function)
{
    struct windows windows = windows_of(detours, function);
    for (const struct plan_window *window = windows.first; window < windows.end; window++)
        if (holds(detours, window, window->jump))
            return true;
    return false;
}

uint32_t detours_undo(struct live_code *code)
{
    struct edits edits = {0};
    uint32_t left = 0;
    for (uint32_t function = 0; function < code->map->function_count; function++)
        if (!(code->states[function] & (LIVE_DETOURED | LIVE_REFUSED)))
            add_edits(&edits, code->detours, function, false);
    edits_ask(&edits);
    for (uint32_t function = 0; function < code->map->function_count; function++)
        left += !(code->states[function] & LIVE_REFUSED) && has_jump(code->detours, function);
    return left;
}

uintptr_t detours_file_base(const struct detours *detours)
{
    return detours->file.base;
}

const char *detours_put_in(struct live_code *code, const uint8_t *wanted, uint32_t first,
                           uint32_t end)
{
    const struct detours *detours = code->detours;
    if (edits_are_possible)
        ask_for_stop(code, wanted, first, end);
    struct span span = {UINTPTR_MAX, 0};
    for (uint32_t function = first; function < end; function++) {
        bool was_stuck = code->states[function] & LIVE_STUCK;
        code->states[function] &= (uint8_t)~LIVE_STUCK;
        if (!is_going_in(code, wanted, function))
            continue;
        if (can_go_in(detours, function, code->is_alone)) {
            widen(&span, detours, function);
        } else if (wanted[function] & LIVE_ALL) {
            code->states[function] |= LIVE_STUCK;
            code->stuck += !was_stuck;
        }
    }
    if (span.start > span.end)
        return NULL;
    bool writable = code_protect(detours->file, span, true);
    int error = errno;
    /* Islands first: once every CPU has seen them, a short jump may lead there. */
    for (int stays = WINDOW_STAYS; writable && stays >= 0; stays -= WINDOW_STAYS) {
        for (uint32_t function = first; function < end; function++) {
            if (!is_going_in(code, wanted, function) ||
                !can_go_in(detours, function, code->is_alone))
                continue;
            struct windows windows = windows_of(detours, function);
            for (const struct plan_window *window = windows.first; window < windows.end; window++)
                if ((window->flags & WINDOW_STAYS) == stays)
                    replace(detours, window, window->original, window->jump);
            code->states[function] |= stays ? 0 : LIVE_DETOURED;
        }
        if (!code->is_alone)
            live_synchronize();
    }
    code_protect(detours->file, span, false);
    return writable ? NULL : code_failure(error);
}

static bool is_going_out(const struct live_code *code, const uint8_t *wanted, uint32_t function)
{
    return !wanted[function] &&
           (code->states[function] & (LIVE_DETOURED | LIVE_ALL)) == LIVE_DETOURED;
}

const char *detours_take_out(struct live_code *code, const uint8_t *wanted, uint32_t first,
                             uint32_t end)
{
    const struct detours *detours = code->detours;
    struct span span = {UINTPTR_MAX, 0};
    for (uint32_t function = first; function < end; function++)
        if (is_going_out(code, wanted, function))
            widen(&span, detours, function);
    if (span.start > span.end)
        return NULL;
    /* No CPU may still see a sled on that a loop's next turn will now pass. */
    live_synchronize();
    bool writable = code_protect(detours->file, span, true);
    int error = errno;
    for (uint32_t function = first; writable && function < end; function++) {
        if (!is_going_out(code, wanted, function))
            continue;
        struct windows windows = windows_of(detours, function);
        for (const struct plan_window *window = windows.first; window < windows.end; window++)
            if (!(window->flags & WINDOW_STAYS))
                replace(detours, window, window->jump, window->original);
        code->states[function] &= (uint8_t)~LIVE_DETOURED;
    }
    code_protect(detours->file, span, false);
    return writable ? NULL : code_failure(error);
}

bool detours_were_reloaded(const struct live_code *code)
{
    for (uint32_t function = 0; code->states && function < code->map->function_count; function++) {
        if (code->states[function] & LIVE_DETOURED) {
            const struct plan_window *window = windows_of(code->detours, function).first;
            return holds(code->detours, window, window->original);
        }
    }
    return false;
}
