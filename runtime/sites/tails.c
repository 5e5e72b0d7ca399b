#include "runtime/sites/tails.h"

#include "fdr/base/scratch.h"
#include "runtime/event/targets.h"
#include "runtime/os/imports.h"
#include "runtime/os/memory.h"
#include "runtime/sites/ids.h"

enum { LEAST_PLACES = 128, AHEAD = 16 };
enum { TARGET_UNKNOWN = 2 * ID_LIMIT }; /* As an id it is 0. Saves asking about a slot again. */
enum { TAILS_REACHED = 32 };

bool tails_have_roots;

/* While only the executable is traced, its slots are of no interest. */
static bool may_jump_to_library;

static void put(struct targets *table, uintptr_t address, uint32_t id, uint32_t owner)
{
    struct target *place = targets_place(table, address);
    table->used += !PEEK(place->address);
    place->owner = owner;
    POKE(place->id, id);
    atomic_store_explicit(&place->address, address, memory_order_release);
}

/* Without memory, tail calls end unseen. */
static struct targets *table_with_room(size_t count)
{
    struct targets *old = PEEK(process.targets);
    size_t needed = (count + (old ? old->used : 0)) * 3 / 2 + 1, size = LEAST_PLACES;
    if (old && needed <= old->mask)
        return old;
    while (size <= needed)
        size *= 2;
    size_t bytes = sizeof *old + size * sizeof *old->places;
    struct targets *table = map_zeros(bytes);
    if (!table)
        return NULL;
    /* Every page will be used, and a read before the first write would cost each a second fault. */
    madvise(table, bytes, MADV_HUGEPAGE);
    madvise(table, bytes, MADV_POPULATE_WRITE);
    table->mask = size - 1;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (PEEK(old->places[i].id))
            put(table, PEEK(old->places[i].address), PEEK(old->places[i].id), old->places[i].owner);
    atomic_store_explicit(&process.targets, table, memory_order_release);
    return table;
}

static void list_functions(struct module *module)
{
    const struct sled_map *map = &module->map;
    struct targets *table = module->has_targets ? NULL : table_with_room(map->function_count);
    if (!table)
        return;
    module->has_targets = true;
    may_jump_to_library |= live_file(&module->code).segments != all_modules->code.segments;
    uint32_t first_id = module->library->first_id;
    uintptr_t base = live_file(&module->code).base;
    for (uint32_t i = 0; i < map->function_count; i++) {
        const struct sled_function *function = &map->functions[i];
        if (i + AHEAD < map->function_count)
            __builtin_prefetch(
                &table->places[targets_start(base + function[AHEAD].address) & table->mask], 1);
        if (!function->sled_count)
            continue;
        bool takes_argument = map->sleds[function->first_sled].kind == SLED_ENTRY_WITH_ARGUMENT;
        put(table, base + function->address,
            (first_id + i) | (takes_argument ? TARGET_TAKES_ARGUMENT : 0), first_id);
    }
}

void tails_list_functions(void)
{
    FOR_EACH_MODULE(module)
        list_functions(module);
}

void tails_forget(const struct module *module)
{
    struct targets *table = PEEK(process.targets);
    uint32_t first_id = module->library->first_id;
    for (size_t i = 0; table && module->has_targets && i <= table->mask; i++) {
        struct target *place = &table->places[i];
        if (place->owner == first_id ||
            PEEK(place->id) % ID_LIMIT - first_id < module->map.function_count)
            POKE(place->id, 0);
    }
}

/* The function that the loader will bind a slot to on its first use, or 0. Only the executable is
 * sure to come before another file that has the same name. */
static uintptr_t foresee_binding(const struct module *module, uintptr_t slot, bool *is_sure)
{
    const char *name = imports_name_of_slot(live_file(&module->code), slot);
    uintptr_t first = 0, address;
    uint32_t count = 0;
    for (const struct module *each = all_modules; name && each && count < 2; each = each->next) {
        if (each->code.detours)
            continue;
        address = 0;
        count += imports_find_function(live_file(&each->code), name, &address);
        first = first ? first : address;
        if (count && each == all_modules)
            break;
    }
    *is_sure = count == 1;
    return first;
}

/* Until its first use, a slot points into its own file's linkage table. */
static bool is_unbound(const struct module *module, struct live_jump jump)
{
    return jump.slot && !targets_find(jump.target) &&
           code_available(live_file(&module->code), jump.target);
}

void tails_prepare(struct module *module, uint32_t function)
{
    if (!module->has_targets)
        tails_list_functions();
    const struct sled_function *entry = &module->map.functions[function];
    for (uint32_t i = 0; may_jump_to_library && i < entry->sled_count; i++) {
        struct live_jump jump = live_tail_jump(&module->code, entry->first_sled + i);
        if (!is_unbound(module, jump) || targets_find(jump.slot))
            continue;
        bool is_sure;
        uint32_t id = targets_find(foresee_binding(module, jump.slot, &is_sure));
        struct targets *table = table_with_room(1);
        if (table)
            put(table, jump.slot, is_sure && id ? id : TARGET_UNKNOWN, module->library->first_id);
    }
}

static struct module *module_of(uint32_t id)
{
    FOR_EACH_MODULE(module)
        if (id - module->library->first_id < module->map.function_count)
            return module;
    return NULL;
}

/* `barred` are the marks that keep a target out. */
static void reach_from(uint32_t root, uint8_t barred, struct scratch *pending)
{
    size_t count = 0;
    for (uint32_t id = root; id; id = count ? ((uint32_t *)pending->bytes)[--count] : 0) {
        const struct module *module = module_of(id);
        const struct sled_function *entry = &module->map.functions[id - module->library->first_id];
        for (uint32_t i = 0; i < entry->sled_count; i++) {
            struct live_jump jump = live_tail_jump(&module->code, entry->first_sled + i);
            if (is_unbound(module, jump))
                jump.target = foresee_binding(module, jump.slot, &(bool){false});
            uint32_t target = targets_find(jump.target) % ID_LIMIT;
            uint8_t *marks = &id_tables->tails[target];
            if (!target || *marks & (barred | TAILS_REACHED) ||
                !scratch_reserve(pending, (count + 1) * sizeof target))
                continue;
            *marks = (*marks & ~TAILS_SWITCHED_OFF) | TAILS_REACHED;
            ((uint32_t *)pending->bytes)[count++] = target;
        }
    }
}

static void reach_from_all(uint8_t wanted, uint8_t barred)
{
    struct scratch pending = {0};
    FOR_EACH_MODULE(module) {
        for (uint32_t id = module->library->first_id, end = id + module->map.function_count;
             id < end; id++) {
            if (id_tables->tails[id] & wanted && id_tables->choices[id] & CHOICE_ON) {
                tails_list_functions();
                reach_from(id, barred, &pending);
            }
        }
    }
    scratch_free(&pending);
}

void tails_bring_targets(void)
{
    if (!tails_have_roots)
        return;
    reach_from_all(TAILS_JUST_SWITCHED_ON, TAILS_SKIPPED);
    reach_from_all(TAILS_NAMED_BY_OPTION | TAILS_SWITCHED_ON, TAILS_SKIPPED | TAILS_SWITCHED_OFF);
    FOR_EACH_MODULE(module) {
        for (uint32_t i = 0; i < module->map.function_count; i++) {
            uint32_t id = module->library->first_id + i;
            uint8_t *marks = &id_tables->tails[id], *choice = &id_tables->choices[id];
            bool is_reached = *marks & TAILS_REACHED;
            *marks &= ~(TAILS_REACHED | TAILS_JUST_SWITCHED_ON);
            if (is_reached == !!(*choice & CHOICE_BROUGHT))
                continue;
            *choice = (*choice ^ CHOICE_BROUGHT) & ~CHOICE_THROTTLED;
            module_mark_dirty(module, i, i + 1);
        }
    }
}
