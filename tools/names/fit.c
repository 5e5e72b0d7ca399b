/* A name is split into words: those of its scopes, its base name, and those of its tail, which is
 * its template arguments, parameters and suffix. Names with one base name are compared from there
 * outwards, and each word at which they part is needed. The others may give way to "...". If that
 * is not enough, only the base name stays, with a number if others share it. */
#include "tools/names/fit.h"

#include "tools/base/array.h"
#include "tools/base/table.h"

#include <ctype.h>
#include <stdlib.h>

enum { WORDS_MAX = 64 }; /* The last one takes all the rest. */

struct split {
    const char *name;
    uint32_t starts[WORDS_MAX + 1]; /* A word includes the punctuation behind it. */
    uint8_t count, base;
    uint8_t inner_scope; /* The first word of the scope next to the base name. */
    uint64_t scope_ends; /* A bit for each word that is the last of a scope. */
    uint64_t needed;
};

struct fitted_names {
    struct table by_hash; /* To an index plus 1. */
    struct fit {
        uint64_t needed;
        uint32_t number; /* Among the names with its base name, from 1; 0 if it is alone. */
    } *fits;
};

static bool is_letter(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

static int bracket_step(char c)
{
    return (c == '(' || c == '<' || c == '[' || c == '{') -
           (c == ')' || c == '>' || c == ']' || c == '}');
}

/* The end of the letters of the word at `at`, and of an operator's signs. */
static const char *past_letters(const char *at, int *depth)
{
    for (; *at && !is_letter(*at); at++)
        *depth += bracket_step(*at);
    const char *start = at;
    while (is_letter(*at))
        at++;
    if (at - start == sizeof "operator" - 1 && !strncmp(start, "operator", (size_t)(at - start)))
        at += !strncmp(at, "()", 2) || !strncmp(at, "[]", 2) ? 2 : strspn(at, "<>=-+*/%^&|!~,");
    return at;
}

static void split_name(struct split *split, const char *name)
{
    *split = (struct split){.name = name};
    const char *at = name;
    for (int depth = 0; *at && split->count < WORDS_MAX;) {
        split->starts[split->count++] = (uint32_t)(at - name);
        for (at = past_letters(at, &depth); *at && !is_letter(*at); depth += bracket_step(*at++)) {
            if (depth > 0 || at[0] != ':' || at[1] != ':' || !at[2] || split->count == WORDS_MAX)
                continue;
            at += 2;
            split->scope_ends |= 1ULL << (split->count - 1);
            split->inner_scope = split->base;
            split->base = split->count;
            break;
        }
    }
    split->starts[split->count] = (uint32_t)strlen(name);
}

static struct bytes word_of(const struct split *split, size_t word)
{
    return (struct bytes){split->name + split->starts[word],
                          split->starts[word + 1] - split->starts[word]};
}

/* Which word is compared at this step: the base name, the scopes backwards, none, and the tail. */
static int word_at_step(const struct split *split, size_t step)
{
    if (step <= split->base)
        return split->count ? (int)(split->base - step) : -1;
    return step > split->base + 1U && step - 1 < split->count ? (int)step - 1 : -1;
}

static int compare_at_step(const struct split *a, const struct split *b, size_t step)
{
    struct bytes words[2] = {{"", 0}, {"", 0}};
    for (int i = 0; i < 2; i++) {
        int word = word_at_step(i ? b : a, step);
        if (word >= 0)
            words[i] = word_of(i ? b : a, (size_t)word);
        if (word >= 0 && !step)
            words[i].size = (size_t)(past_letters(words[i].start, &(int){0}) - words[i].start);
    }
    return words[0].size != words[1].size ? ORDER(words[0].size, words[1].size)
                                          : memcmp(words[0].start, words[1].start, words[0].size);
}

static int from_the_base_outwards(const void *left, const void *right, void *all)
{
    const struct split *splits = all, *a = &splits[*(const uint32_t *)left],
                       *b = &splits[*(const uint32_t *)right];
    int order = 0;
    for (size_t step = 0; !order && (step <= a->count || step <= b->count); step++)
        order = compare_at_step(a, b, step);
    return order;
}

/* The names are sorted, and alike before `step`. */
static void mark_needed(struct split *splits, const uint32_t *sorted, size_t count, size_t step)
{
    if (count < 2 || step > WORDS_MAX)
        return;
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1;
             end < count && !compare_at_step(&splits[sorted[start]], &splits[sorted[end]], step);)
            end++;
        for (size_t i = start; i < end && end - start < count; i++) {
            int word = word_at_step(&splits[sorted[i]], step);
            splits[sorted[i]].needed |= word >= 0 ? 1ULL << word : 0;
        }
        mark_needed(splits, sorted + start, end - start, step + 1);
    }
}

struct fitted_names *fitted_names_new(const char *const *names, size_t count)
{
    struct split *splits = array_new(count, sizeof *splits);
    for (size_t i = 0; i < count; i++)
        split_name(&splits[i], names[i]);
    uint32_t *sorted = numbers_below(count);
    qsort_r(sorted, count, sizeof *sorted, from_the_base_outwards, splits);
    mark_needed(splits, sorted, count, 0);

    struct fitted_names *fitted = array_new(1, sizeof *fitted);
    fitted->fits = array_new(count, sizeof *fitted->fits);
    for (uint32_t i = 0, number = 0; i < count; i++) {
        const struct split *split = &splits[sorted[i]];
        number = i && !compare_at_step(split, &splits[sorted[i - 1]], 0) ? number + 1 : 1;
        bool is_alone =
            number == 1 && (i + 1 == count || compare_at_step(split, &splits[sorted[i + 1]], 0));
        fitted->fits[i] = (struct fit){split->needed, is_alone ? 0 : number};
        table_set(&fitted->by_hash, table_hash(split->name, strlen(split->name)), i + 1);
    }
    free(sorted);
    free(splits);
    return fitted;
}

/* Stands for the words from `first` to before `end`, and closes the brackets that they close. */
static void put_gap(const struct split *split, size_t first, size_t end, struct text *out)
{
    const char *start = split->name + split->starts[first],
               *stop = split->name + split->starts[end];
    size_t before = out->size;
    text_put(out, "...");
    int depth = 0;
    for (const char *at = start; at < stop; at++) {
        if ((depth += bracket_step(*at)) < 0) {
            text_add(out, at, 1);
            depth = 0;
        }
    }
    /* A bracket that opens here holds a word that stays. */
    const char *last = stop - 1;
    while (last > start && bracket_step(*last) <= 0)
        last--;
    text_add(out, last, depth > 0);
    text_put(out, split->scope_ends >> (end - 1) & 1 ? "::" : "");
    if (out->size - before >= (size_t)(stop - start)) {
        out->size = before;
        text_add(out, start, (size_t)(stop - start));
    }
}

static void put_without(const struct split *split, uint64_t dropped, struct text *out)
{
    for (size_t word = 0, end; word < split->count; word = end) {
        for (end = word; end < split->count && dropped >> end & 1;)
            end++;
        if (end > word)
            put_gap(split, word, end, out);
        else
            text_add(out, word_of(split, word).start, word_of(split, end++).size);
    }
}

/* The outer scopes go first, then the tail from its end, and last the inner scope. */
static size_t word_to_drop(const struct split *split, size_t turn)
{
    size_t tail = split->count - split->base - 1U;
    if (turn < split->inner_scope)
        return turn;
    return turn < split->inner_scope + tail ? split->count - 1 - (turn - split->inner_scope)
                                            : turn - tail;
}

/* Replaces what `out` holds from `start` on. Returns whether it fits. */
static bool shorten(const struct split *split, uint64_t needed, size_t width, struct text *out,
                    size_t start)
{
    uint64_t dropped = 0;
    for (size_t turn = 0; turn + 1 < split->count; turn++) {
        size_t word = word_to_drop(split, turn);
        dropped |= 1ULL << word % WORDS_MAX;
        if (word < split->base && !(split->scope_ends >> word & 1))
            continue;
        out->size = start;
        put_without(split, dropped & ~needed, out);
        if (out->size - start <= width)
            return true;
    }
    return false;
}

void fitted_name(const struct fitted_names *names, const char *name, size_t width, struct text *out)
{
    size_t start = out->size, size = strlen(name);
    text_add(out, name, size);
    uint32_t found = size > width ? table_get(&names->by_hash, table_hash(name, size)) : 0;
    if (!found)
        return;
    const struct fit *fit = &names->fits[found - 1];
    struct split split;
    split_name(&split, name);
    if (shorten(&split, fit->needed, width, out, start))
        return;
    size_t end = out->size;
    const char *base = word_of(&split, split.base).start;
    text_put(out, split.base ? "...::" : "");
    text_add(out, base, (size_t)(past_letters(base, &(int){0}) - base));
    if (fit->number)
        text_format(out, " #%u", fit->number);
    size_t bare_size = out->size - end;
    bool is_shorter = bare_size < end - start;
    if (is_shorter)
        memmove(out->start + start, out->start + end, bare_size);
    out->size = is_shorter ? start + bare_size : end;
}

void fitted_names_free(struct fitted_names *names)
{
    if (!names)
        return;
    table_free(&names->by_hash);
    free(names->fits);
    free(names);
}
