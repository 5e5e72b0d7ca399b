/* Finds the places in code that are reached without a direct jump. */
#include "fdr/base/search.h"
#include "tools/base/array.h"
#include "tools/code/findings.h"

#include <gelf.h>
#include <linux/rseq.h>
#include <stdlib.h>

static void mark_symbols(struct survey *survey, Elf_Scn *section, const Elf64_Shdr *header)
{
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF || type == STT_TLS)
            continue;
        if (header->sh_type == SHT_DYNSYM)
            survey_add(survey, symbol.st_value, MARK_ANCHOR);
        if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
            continue;
        const char *name = elf_strptr(survey->image->elf, header->sh_link, symbol.st_name);
        bool is_part = name && (strstr(name, ".cold") || strstr(name, ".__part."));
        uint32_t part =
            is_part && symbol.st_size ? survey_part_at(survey, symbol.st_value) : NO_PART;
        if (part != NO_PART)
            survey->parts[part].is_named_cold = true;
        else if (!is_part && type != STT_NOTYPE)
            survey_add(survey, symbol.st_value, MARK_CALLED | MARK_ANCHOR);
    }
}

static void mark_indirect(struct survey *survey, struct findings *findings, uint32_t from,
                          uint64_t to, uint8_t marks)
{
    survey_add(survey, to, MARK_ANCHOR | marks);
    if (to < survey->parts[from].start || to >= survey->parts[from].end)
        ARRAY_ADD(findings->jumps, findings->jump_count) = (struct link){to, from, LINK_BRANCH};
}

/* Where an entry of the table leads, or 0 if that is no instruction. */
static uint64_t table_entry(const struct survey *survey, const struct link *table, uint64_t at)
{
    struct bytes bytes = image_bytes(survey->image, at);
    uint64_t to = 0;
    int32_t distance;
    if (table->kind == LINK_ADDRESS && bytes.size >= sizeof distance) {
        memcpy(&distance, bytes.start, sizeof distance);
        to = distance ? table->to + (uint64_t)distance : 0;
    } else if (table->kind != LINK_ADDRESS && bytes.size >= sizeof to) {
        memcpy(&to, bytes.start, sizeof to);
    }
    return survey_has(survey, to, MARK_START) ? to : 0;
}

static int compare_links(const void *a, const void *b)
{
    const struct link *left = a, *right = b;
    return left->to != right->to       ? ORDER(left->to, right->to)
           : left->from != right->from ? ORDER(left->from, right->from)
                                       : ORDER(left->kind, right->kind);
}

/* A table's size is not known. It ends at the next table, or with an entry that leads nowhere. */
static void walk_table(struct survey *survey, struct findings *findings, const struct link *table,
                       uint64_t end)
{
    size_t size = table->kind == LINK_ADDRESS ? sizeof(int32_t) : sizeof(uint64_t);
    bool has_case = false;
    for (uint64_t at = table->to, to; at < end && (to = table_entry(survey, table, at));
         at += size) {
        const struct part *part = &survey->parts[table->from];
        uint32_t other =
            to > part->start && to < part->end ? table->from : survey_part_at(survey, to);
        /* A table of functions is no jump table. */
        if (other != NO_PART && to == survey->parts[other].start && size == sizeof to &&
            survey->parts[other].starts_frameless && !has_case)
            continue;
        has_case |= other != NO_PART && to != survey->parts[other].start;
        mark_indirect(survey, findings, table->from, to,
                      table->kind == LINK_CONSTANT ? MARK_LABEL : MARK_CASE);
    }
    survey->parts[table->from].tables += has_case && table->kind == LINK_ADDRESS;
}

static void mark_tables(struct survey *survey, struct findings *findings)
{
    enum { USERS_MAX = 16 };
    struct link *tables = NULL;
    size_t count = 0;
    for (size_t i = 0; i < findings->reference_count; i++) {
        const struct link *link = &findings->references[i];
        if ((link->kind == LINK_ADDRESS || link->kind == LINK_CONSTANT ||
             link->kind == LINK_JUMP_TABLE) &&
            link->from != NO_PART && survey->parts[link->from].has_indirect_jump &&
            table_entry(survey, link, link->to))
            ARRAY_ADD(tables, count) = *link;
    }
    if (tables)
        qsort(tables, count, sizeof *tables, compare_links);
    for (size_t i = 0, next = 0, users = 0; i < count; i++) {
        for (users *= next > i; next < count && tables[next].to == tables[i].to;)
            next++;
        if ((!i || compare_links(&tables[i - 1], &tables[i])) && users++ < USERS_MAX)
            walk_table(survey, findings, &tables[i], next < count ? tables[next].to : UINT64_MAX);
    }
    free(tables);
}

static void mark_reference(struct survey *survey, const struct link *link)
{
    if (!survey_mark(survey, link->to) ||
        (link->kind >= LINK_CONSTANT && !survey_has(survey, link->to, MARK_START)))
        return;
    if (link->kind != LINK_FLAGS)
        survey_add(survey, link->to,
                   MARK_ANCHOR | (link->kind == LINK_BRANCH ? MARK_CASE : MARK_LABEL));
    uint32_t index = survey_part_at(survey, link->to);
    if (index == NO_PART || link->from == NO_PART)
        return;
    struct part *part = &survey->parts[index];
    if (link->kind == LINK_FLAGS)
        part->may_return_flags = true;
    else if (link->kind == LINK_MEMORY)
        part->refusal = "its code is read as data";
    else if (link->kind == LINK_ADDRESS && link->to != part->start)
        part->has_label_taken = true;
}

/* The part at `other`, if it may be the cold part of the function with this label. */
static struct part *part_beside(struct survey *survey, uint64_t label, uint64_t other)
{
    uint32_t from = survey_part_at(survey, label), to = survey_part_at(survey, other);
    if (from == NO_PART || to == NO_PART || to == from + 1)
        return NULL;
    const struct part *function = &survey->parts[from];
    return label != function->start && function->has_indirect_jump &&
                   function->entry + 1 == survey->parts[to].entry
               ? &survey->parts[to]
               : NULL;
}

static bool is_referred_to(struct findings *findings, uint64_t address)
{
    struct link *links = findings->references;
    if (!links)
        return false;
    if (!findings->are_references_sorted)
        qsort(links, findings->reference_count, sizeof *links, compare_links);
    findings->are_references_sorted = true;
    size_t at = COUNT_BEFORE(i, findings->reference_count, links[i].to < address);
    return at < findings->reference_count && links[at].to == address;
}

/* A computed goto may be the only way into a cold part. Then one array holds labels of both parts.
 * Another array starts where code refers to it, and only on x86-64 is that known. */
static void note_neighbours(struct survey *survey, struct findings *findings,
                            struct label_slot first, struct label_slot second)
{
    if (survey->image->machine != EM_X86_64 || second.address - first.address != sizeof(uint64_t) ||
        survey_has(survey, first.label, MARK_CALLED) ||
        survey_has(survey, second.label, MARK_CALLED))
        return;
    struct part *part = part_beside(survey, first.label, second.label);
    part = part ? part : part_beside(survey, second.label, first.label);
    if (part && !is_referred_to(findings, second.address))
        part->is_among_labels = true;
}

/* A file that can be loaded anywhere has its pointers in relocations, or, if those are packed, in
 * the data that they change. */
static void mark_pointers(struct survey *survey, struct findings *findings,
                          const struct section *section)
{
    bool is_data = section->type == SHT_PROGBITS && !(section->flags & SHF_EXECINSTR);
    size_t first = -section->start % sizeof(uint64_t), stride = sizeof(uint64_t);
    if (section->type == SHT_RELA) {
        first = offsetof(Elf64_Rela, r_addend);
        stride = sizeof(Elf64_Rela);
    } else if (!(section->flags & SHF_WRITE) && !(is_data && survey->image->has_fixed_address)) {
        return;
    }
    struct label_slot before = {0};
    uint64_t to;
    for (size_t at = first; at + sizeof to <= section->end - section->start; at += stride) {
        memcpy(&to, section->bytes + at, sizeof to);
        if (!survey_has(survey, to, MARK_START))
            continue;
        struct label_slot slot = {section->start + at, to};
        if (section->type == SHT_RELA)
            memcpy(&slot.address, section->bytes + at - first, sizeof slot.address);
        note_neighbours(survey, findings, before, slot);
        before = slot;
        if (survey_has(survey, to, MARK_CASE))
            continue;
        survey_add(survey, to, MARK_LABEL | MARK_ANCHOR);
        uint32_t part = survey_has(survey, to, MARK_CALLED) ? NO_PART : survey_part_at(survey, to);
        if (part != NO_PART && to != survey->parts[part].start)
            ARRAY_ADD(survey->label_slots, survey->label_slot_count) = slot;
    }
}

/* The kernel restarts a critical section only if it finds the program counter inside it. */
static void fix_restartable_sequences(struct survey *survey)
{
    const struct section *section = image_section_named(survey->image, "__rseq_cs");
    struct rseq_cs sequence;
    for (size_t at = 0; section && at + sizeof sequence <= section->end - section->start;
         at += sizeof sequence) {
        memcpy(&sequence, section->bytes + at, sizeof sequence);
        uint32_t part = survey_part_at(survey, sequence.start_ip);
        if (part != NO_PART)
            survey->parts[part].refusal = "it holds a restartable sequence";
    }
}

struct landings {
    struct survey *survey;
    struct findings *findings;
    uint32_t part;
};

static void mark_landing(void *context, struct landing landing)
{
    struct landings *landings = context;
    mark_indirect(landings->survey, landings->findings, landings->part, landing.pad, 0);
}

void mark_targets(struct survey *survey, struct findings *findings)
{
    const struct image *image = survey->image;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr copy;
        const GElf_Shdr *header = gelf_getshdr(section, &copy);
        if (header && (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM))
            mark_symbols(survey, section, header);
    }
    /* On AArch64 a detour replaces one instruction, so nothing can jump into its middle. */
    if (image->machine == EM_X86_64)
        mark_tables(survey, findings);
    for (size_t i = 0; i < findings->reference_count; i++)
        mark_reference(survey, &findings->references[i]);
    for (size_t i = 0; i < image->section_count; i++)
        mark_pointers(survey, findings, &image->sections[i]);
    fix_restartable_sequences(survey);
    for (uint32_t i = 0; i < survey->part_count; i++)
        if (!frames_for_each_landing(survey->parts[i].entry, image, mark_landing,
                                     &(struct landings){survey, findings, i}))
            survey->parts[i].refusal = "its exception table cannot be read";
}
